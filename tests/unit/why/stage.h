/* Plays requests on three made-up hosts, `a`, `b` and `c`, into a store with their schedule. */
#pragma once

#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"

typedef enum {
    RUNS,
    PREEMPTED_BY, /* `what` is the rival, or NULL for an idle CPU. */
    BLOCKS_ON,    /* `what` is as in sched.blocked_on. */
    WAKES_BEHIND  /* It is woken at once, and waits for the CPU that `what` has. */
} activity;

/* A child of the request. It runs for a microsecond before and after any wait. */
typedef struct {
    const char *span; /* NULL ends the list. */
    double ms;
    activity does;
    const char *what;
    const char *call; /* The system call that it blocks in. */
    int64_t faults;
    const char *args;
    char host; /* Unless 0, it runs there, and the request's own thread blocks. */
} phase;

typedef struct {
    scratch_store *store;
    tmk_timeline *blocks[3];
    tmk_engine *engine;
    int64_t now, last_id;
    bool has_schedule, has_faults; /* For the next requests. */
    const char *name;              /* Likewise. */
} stage;

stage *stage_new(void);
void stage_free(stage *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stage, stage_free)

/* Plays one request, and gives its id. */
#define PLAY(scene, host, ...) stage_play(scene, host, (const phase[]){__VA_ARGS__, {0}})
int64_t stage_play(stage *scene, char host, const phase *phases);

/* Stores what has been played. The engine is the stage's. */
tmk_engine *stage_engine(stage *scene);

/* Fails the test unless the query's answer holds `part`. */
void assert_says(stage *scene, const char *sql, const char *part);
