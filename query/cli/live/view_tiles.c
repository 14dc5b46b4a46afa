/* One counter's tiles in one frame, and the frames before it. It moves through what is stored, and
 * never holds up the program that made the frames. */
#include "query/cli/live/view.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/live/tile_drawing.h"
#include "query/cli/time_range.h"
#include "schema/bytes.h"

#define LIVE_PACE_NS (500 * TMK_MS)
#define BEFORE_ALL (INT64_MIN + 1)

enum {
    HISTORY_FRAMES = 60,
    PAGE_FRAMES = 20,
    MAX_STEPS = 1000,
    DEFAULT_SPEED = 4, /* Frames a second. */
    MAX_SPEED = 32
};

enum {
    STREAM_NAME,
    STREAM_DESCRIPTION,
    STREAM_TILE_TITLE,
    STREAM_IS_ENUM,
    STREAM_COLOUR
};

static const char streams_sql[] = "SELECT name, description, tile_title, style = 'enum', colour "
                                  "FROM presentation(json_array(?1)) "
                                  "WHERE space = ?2";

typedef enum {
    LIVE,
    PAUSED,
    REPLAYING
} play_mode;

typedef struct {
    char *host, *counter, *tile;
    int64_t at; /* The frame is the last up to this time, after so many: */
    int steps;
    unsigned turn;
    bool is_past_end;
    GPtrArray *streams, *history, *rows, *details;
} tiles_job;

typedef struct {
    tmk_view base;
    GStrv hosts;
    int host;
    char *counter;
    play_mode mode;
    int64_t at;
    int steps, speed, selected;
    unsigned turn; /* Counts the jumps, each of which outdates the job that is out. */
    tiles_job shown;
} tiles_view;

static GPtrArray *rows_of_kind(const tiles_job *job, const char *kind)
{
    GPtrArray *rows = g_ptr_array_new();
    for (size_t i = 0; job->rows != NULL && i < job->rows->len; i++) {
        if (g_str_equal(tmk_row_text(job->rows->pdata[i], TMK_TILE_KIND), kind)) {
            g_ptr_array_add(rows, job->rows->pdata[i]);
        }
    }
    return rows;
}

static void *ask(tmk_view *view)
{
    tiles_view *self = (tiles_view *)view;
    g_autoptr(GPtrArray) tiles = rows_of_kind(&self->shown, "tile");
    tiles_job *job = g_new(tiles_job, 1);
    *job = (tiles_job){.host = g_strdup(self->hosts[self->host]),
                       .counter = g_strdup(self->counter),
                       .tile =
                           self->selected < (int)tiles->len
                               ? g_strdup(tmk_row_text(tiles->pdata[self->selected], TMK_TILE_TILE))
                               : NULL,
                       .at = self->mode == LIVE ? INT64_MAX : self->at,
                       .steps = self->mode == REPLAYING ? 1 : self->steps,
                       .turn = self->turn};
    self->steps = 0;
    return job;
}

static GPtrArray *read_history(const tiles_job *job, tmk_target *target, int64_t since,
                               int64_t until, int frames, GError **error)
{
    return tmk_target_rows(target,
                           TMK_SQL("SELECT " TMK_SQL_HISTORY_COLUMNS
                                   " FROM tile_history(?1, ?2, ?3, ?4, ?5)",
                                   tmk_sql_text(job->host), tmk_sql_text(job->counter),
                                   tmk_sql_bound(since), tmk_sql_bound(until), tmk_sql_int(frames)),
                           error);
}

static bool step(tiles_job *job, tmk_target *target, GError **error)
{
    bool forwards = job->steps > 0;
    g_autoptr(GPtrArray) frames =
        read_history(job, target, forwards ? tmk_saturating_add(job->at, 1) : INT64_MIN,
                     forwards ? INT64_MAX : job->at, abs(job->steps), error);
    if (frames != NULL && frames->len > 0) {
        job->at = tmk_row_int(frames->pdata[forwards ? frames->len - 1 : 0], TMK_HISTORY_TS);
    }
    job->is_past_end = frames != NULL && frames->len == 0 && forwards;
    return frames != NULL;
}

static bool fetch(void *data, tmk_target *target, GError **error)
{
    tiles_job *job = data;
    g_autofree char *space = g_strndup(job->counter, strcspn(job->counter, "."));
    Telemark__V1__Value host = tmk_sql_text(job->host);
    job->streams = tmk_target_rows(target, TMK_SQL(streams_sql, host, tmk_sql_text(space)), error);
    if (job->streams == NULL || (job->steps != 0 && !step(job, target, error))) {
        return false;
    }
    job->history =
        read_history(job, target, INT64_MIN, tmk_saturating_add(job->at, 1), HISTORY_FRAMES, error);
    if (job->history == NULL || job->history->len == 0) {
        return job->history != NULL;
    }
    const Telemark__V1__Row *frame = job->history->pdata[job->history->len - 1];
    job->at = tmk_row_int(frame, TMK_HISTORY_TS);
    job->rows = tmk_target_rows(
        target,
        TMK_SQL("SELECT " TMK_SQL_TILE_COLUMNS " FROM tiles(?1, ?2, ?3, ?4, ?5)", host,
                tmk_sql_text(job->counter), tmk_sql_int(job->at),
                *tmk_row_value(frame, TMK_HISTORY_LOW), *tmk_row_value(frame, TMK_HISTORY_HIGH)),
        error);
    const tmk_sql *details =
        TMK_SQL("SELECT " TMK_SQL_TILE_COLUMNS " FROM tiles(?1, ?2, ?3) "
                "WHERE kind = 'tile' AND iif(?4 IS NULL, position = 0, tile = ?4)",
                host, tmk_sql_text(space), tmk_sql_int(job->at), tmk_sql_text(job->tile));
    return job->rows != NULL && (job->details = tmk_target_rows(target, details, error)) != NULL;
}

static void set_mode(tiles_view *self, play_mode mode)
{
    self->mode = mode;
    self->base.pace_ns = mode == LIVE        ? LIVE_PACE_NS
                         : mode == REPLAYING ? TMK_SECOND / self->speed
                                             : 0;
}

static void take(tmk_view *view, void *data)
{
    tiles_view *self = (tiles_view *)view;
    tiles_job *job = data;
    if (job->turn != self->turn) {
        return;
    }
    self->at = job->at;
    if (job->is_past_end && self->mode == REPLAYING) {
        set_mode(self, LIVE);
    }
    tiles_job before = self->shown;
    self->shown = *job;
    *job = before;
}

static void clear_job(tiles_job *job)
{
    g_clear_pointer(&job->streams, g_ptr_array_unref);
    g_clear_pointer(&job->history, g_ptr_array_unref);
    g_clear_pointer(&job->rows, g_ptr_array_unref);
    g_clear_pointer(&job->details, g_ptr_array_unref);
    g_free(job->host);
    g_free(job->counter);
    g_free(job->tile);
}

static void free_job(void *job)
{
    clear_job(job);
    g_free(job);
}

/* -1 if this host lacks it. */
static int stream_index(const GPtrArray *streams, const char *counter)
{
    int index = (int)streams->len - 1;
    while (index >= 0 && !g_str_equal(tmk_row_text(streams->pdata[index], STREAM_NAME), counter)) {
        index--;
    }
    return index;
}

static void draw_heading(const tiles_view *self, tmk_sheet *sheet)
{
    const tiles_job *shown = &self->shown;
    if (tmk_sheet_is_screen(sheet)) {
        static const char *const modes[] = {
            [LIVE] = "live", [PAUSED] = "paused", [REPLAYING] = "replay"};
        g_autofree char *speed = g_strdup_printf(" %d/s", self->speed);
        tmk_sheet_printf(sheet, TMK_INK_REVERSE, " %s%s ", modes[self->mode],
                         self->mode == REPLAYING ? speed : "");
        sheet->column++;
    }
    tmk_sheet_add(sheet, TMK_INK_BOLD, shown->counter);
    tmk_sheet_printf(sheet, TMK_INK_PLAIN, " on %s", shown->host);
    if (shown->history->len > 0) {
        g_autoptr(GString) when = g_string_new("  ");
        tmk_readable_time(when, shown->at);
        tmk_sheet_printf(
            sheet, TMK_INK_PLAIN, "%s  %s", when->str,
            tmk_row_text(shown->history->pdata[shown->history->len - 1], TMK_HISTORY_EVENT));
    }
    tmk_sheet_end_line(sheet);
}

static void draw(tmk_view *view, tmk_sheet *sheet)
{
    tiles_view *self = (tiles_view *)view;
    const tiles_job *shown = &self->shown;
    g_autoptr(GPtrArray) tiles = rows_of_kind(shown, "tile");
    g_autoptr(GPtrArray) legend = rows_of_kind(shown, "legend");
    g_autoptr(GPtrArray) summaries = rows_of_kind(shown, "summary");
    int index = stream_index(shown->streams, shown->counter);
    draw_heading(self, sheet);
    if (tiles->len == 0 || index < 0) {
        tmk_sheet_add(sheet, TMK_INK_PLAIN,
                      shown->at == INT64_MAX ? "No frame of it is stored."
                                             : "No frame is stored from so early.");
        return;
    }
    const Telemark__V1__Row *stream = shown->streams->pdata[index];
    tmk_sheet_printf(sheet, TMK_INK_DIM, "%u tile%s. Stream %d of %u%s%s", tiles->len,
                     tiles->len == 1 ? "" : "s", index + 1, shown->streams->len,
                     *tmk_row_text(stream, STREAM_DESCRIPTION) != '\0' ? ": " : "",
                     tmk_row_text(stream, STREAM_DESCRIPTION));
    tmk_sheet_end_line(sheet);
    self->selected = MIN(self->selected, (int)tiles->len - 1);
    tmk_tile_picture_draw(
        &(tmk_tile_picture){.counter = shown->counter,
                            .tile_title = tmk_row_text(stream, STREAM_TILE_TITLE),
                            .is_enum = tmk_row_int(stream, STREAM_IS_ENUM),
                            .ink = tmk_ink_of(tmk_row_text(stream, STREAM_COLOUR)),
                            .tiles = tiles,
                            .legend = legend,
                            .summaries = summaries,
                            .details = shown->details,
                            .history = shown->history,
                            .selected = self->selected},
        sheet);
}

static void jump(tiles_view *self, play_mode mode, int64_t at, int steps)
{
    set_mode(self, mode);
    self->at = at;
    self->steps = steps;
    self->turn++;
}

static void step_by(tiles_view *self, int steps)
{
    if (self->mode != PAUSED) {
        jump(self, PAUSED, self->at, 0);
    }
    self->steps = CLAMP(self->steps + steps, -MAX_STEPS, MAX_STEPS);
}

static void turn_stream(tiles_view *self, int by)
{
    const GPtrArray *streams = self->shown.streams;
    if (streams->len > 0) {
        int next =
            (stream_index(streams, self->counter) + by + (int)streams->len) % (int)streams->len;
        g_free(self->counter);
        self->counter = g_strdup(tmk_row_text(streams->pdata[MAX(next, 0)], STREAM_NAME));
    }
}

static bool press_for_time(tiles_view *self, gunichar key)
{
    const int steps[][2] = {{TMK_KEY_UP, -1},  {',', -1}, {TMK_KEY_PAGE_UP, -PAGE_FRAMES},
                            {TMK_KEY_DOWN, 1}, {'.', 1},  {TMK_KEY_PAGE_DOWN, PAGE_FRAMES}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        if ((gunichar)steps[i][0] == key) {
            step_by(self, steps[i][1]);
            return true;
        }
    }
    if (key == ' ') {
        jump(self, self->mode == PAUSED ? REPLAYING : PAUSED, self->at, 0);
    } else if (key == 'r' || key == TMK_KEY_HOME) {
        jump(self, key == 'r' ? REPLAYING : PAUSED, BEFORE_ALL, 1);
    } else if (key == 'l' || key == TMK_KEY_END) {
        jump(self, LIVE, self->at, 0);
    } else if (key == '+' || key == '-') {
        self->speed = CLAMP(key == '+' ? self->speed * 2 : self->speed / 2, 1, MAX_SPEED);
        set_mode(self, self->mode);
    } else {
        return false;
    }
    return true;
}

static tmk_key_result press(tmk_view *view, gunichar key)
{
    tiles_view *self = (tiles_view *)view;
    if (key == TMK_KEY_LEFT || key == TMK_KEY_RIGHT) {
        self->selected = MAX(self->selected + (key == TMK_KEY_RIGHT ? 1 : -1), 0);
    } else if (key == '\t' || key == TMK_KEY_BACK_TAB) {
        turn_stream(self, key == '\t' ? 1 : -1);
    } else if (key == '[' || key == ']') {
        int count = (int)g_strv_length(self->hosts);
        self->host = (self->host + (key == ']' ? 1 : count - 1)) % count;
    } else if (!press_for_time(self, key)) {
        return (tmk_key_result){0};
    }
    return (tmk_key_result){.taken = true, .refetch = true};
}

static void release(tmk_view *view)
{
    tiles_view *self = (tiles_view *)view;
    clear_job(&self->shown);
    g_strfreev(self->hosts);
    g_free(self->counter);
    g_free(self);
}

static const tmk_view_type tiles_type = {ask, fetch, take, free_job, draw, press, release};

#define KEYS "Space pause  Up Down step  r replay  l live  Tab stream"

tmk_view *tmk_tiles_view_new(const tmk_tiles_request *request)
{
    tiles_view *self = g_new(tiles_view, 1);
    *self = (tiles_view){
        .base = {&tiles_type, 0,
                 request->hosts[1] != NULL ? KEYS "  [ ] host" : KEYS "  Left Right tile"},
        .hosts = g_strdupv((char **)request->hosts),
        .counter = g_strdup(request->counter),
        .at = request->replay && request->at == INT64_MAX ? BEFORE_ALL : request->at,
        .speed = DEFAULT_SPEED};
    set_mode(self, request->replay ? REPLAYING : request->at == INT64_MAX ? LIVE : PAUSED);
    return &self->base;
}
