/* A view is one screenful of `top` or `tiles`. It never waits: it hands a job to the screen, which
 * has another thread do the queries, and takes the job back when they are done.
 *
 * Threads: the main one, but for `fetch`, which may touch only its job. */
#pragma once

#include "query/cli/live/sheet.h"
#include "query/cli/target.h"

/* Other keys are their characters. */
enum {
    TMK_KEY_UP = 0x110000,
    TMK_KEY_DOWN,
    TMK_KEY_LEFT,
    TMK_KEY_RIGHT,
    TMK_KEY_PAGE_UP,
    TMK_KEY_PAGE_DOWN,
    TMK_KEY_HOME,
    TMK_KEY_END,
    TMK_KEY_BACK_TAB,
    TMK_KEY_BACKSPACE,
    TMK_KEY_ENTER = '\n',
    TMK_KEY_ESCAPE = 27,
};

typedef struct tmk_view tmk_view;

typedef struct {
    bool taken;     /* Otherwise q quits, and Escape goes back. */
    bool refetch;   /* As soon as may be. */
    tmk_view *next; /* To be shown until the user goes back. The screen takes it. */
} tmk_key_result;

typedef struct {
    void *(*ask)(tmk_view *view);
    bool (*fetch)(void *job, tmk_target *target, GError **error);
    void (*take)(tmk_view *view, void *job); /* Only if it succeeded. */
    void (*free_job)(void *job);

    void (*draw)(tmk_view *view, tmk_sheet *sheet);
    tmk_key_result (*press)(tmk_view *view, gunichar key);
    void (*release)(tmk_view *view);
} tmk_view_type;

/* A view's own struct starts with this. */
struct tmk_view {
    const tmk_view_type *type;
    int64_t pace_ns;  /* Between fetches. 0: only when a key asks. */
    const char *keys; /* A line of help. */
};

typedef struct {
    const char *host_glob;
    const char *const *counters; /* Globs. With none, a usual few. */
    const char *sort;            /* "host", "state", a counter, or "" for the first counter. */
    int64_t step_ns;
} tmk_fleet_request;

/* These ask the target what there is, and fail if a name matches nothing. */
tmk_view *tmk_fleet_view_new(tmk_target *target, const tmk_fleet_request *request, GError **error);

/* The same as a result, with a column for each counter. */
bool tmk_fleet_view_print(tmk_view *view, const tmk_options *options, GError **error);

tmk_view *tmk_host_view_new(const char *host, int64_t step_ns);

typedef struct {
    const char *const *hosts; /* That have the space. The first is shown. */
    const char *counter;
    int64_t at;  /* Starts paused at the last frame up to this time. INT64_MAX: the newest, live. */
    bool replay; /* Or plays on from there; with no time, from the first frame. */
} tmk_tiles_request;

tmk_view *tmk_tiles_view_new(const tmk_tiles_request *request);
