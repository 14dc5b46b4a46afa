/* `tiles(host, names [, at, low, high])` and `tile_history(host, name [, since, until,
 * frames])`: frames as they are drawn. */
#include "query/sql/rows_table.h"

#include "base/json.h"
#include "base/protobuf.h"
#include "query/view/presentation.h"

#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__FrameNote, tmk_message_free)

#define ARGUMENT(its_name, its_type)                                                               \
    {                                                                                              \
        .name = (its_name), .type = (its_type), .use = TMK_AS_ARGUMENT                             \
    }

enum {
    DEFAULT_FRAMES = 60,
    MAX_FRAMES = 1000
};

/* Both tables start with these. */
enum {
    HOST,
    COUNTER,
    SHARED_COLUMNS
};

enum {
    AT = SHARED_COLUMNS,
    LOW,
    HIGH,
    KIND,
    TS,
    EVENT,
    NAME,
    POSITION,
    TILE,
    STATE,
    VALUE,
    SHADE,
    COLOUR,
    SEPARATOR,
    LINK,
    LABEL,
    TEXT
};

static const tmk_column tile_columns[] = {
    [HOST] = ARGUMENT("host", TMK_SQL_TEXT),
    [COUNTER] = ARGUMENT("names", TMK_SQL_TEXT),
    [AT] = ARGUMENT("at", TMK_SQL_TIMESTAMP),
    [LOW] = ARGUMENT("low", "REAL"),
    [HIGH] = ARGUMENT("high", "REAL"),
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [EVENT] = {.name = "event", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [POSITION] = {.name = "position", .type = TMK_SQL_INT},
    [TILE] = {.name = "tile", .type = TMK_SQL_TEXT},
    [STATE] = {.name = "state", .type = TMK_SQL_TEXT},
    [VALUE] = {.name = "value", .type = "NUMERIC"},
    [SHADE] = {.name = "shade", .type = "REAL"},
    [COLOUR] = {.name = "colour", .type = TMK_SQL_TEXT},
    [SEPARATOR] = {.name = "separator", .type = TMK_SQL_INT},
    [LINK] = {.name = "link", .type = TMK_SQL_INT},
    [LABEL] = {.name = "label", .type = TMK_SQL_TEXT},
    [TEXT] = {.name = "text", .type = TMK_SQL_TEXT},
};

enum {
    SINCE = SHARED_COLUMNS,
    UNTIL,
    FRAMES,
    FRAME_TS,
    FRAME_EVENT,
    FRAME_LOW,
    FRAME_HIGH,
    FRAME_SHADES,
    FRAME_TILES
};

static const tmk_column history_columns[] = {
    [HOST] = ARGUMENT("host", TMK_SQL_TEXT),
    [COUNTER] = ARGUMENT("name", TMK_SQL_TEXT),
    [SINCE] = ARGUMENT("since", TMK_SQL_TIMESTAMP),
    [UNTIL] = ARGUMENT("until", TMK_SQL_TIMESTAMP),
    [FRAMES] = ARGUMENT("frames", TMK_SQL_INT),
    [FRAME_TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [FRAME_EVENT] = {.name = "event", .type = TMK_SQL_TEXT},
    [FRAME_LOW] = {.name = "low", .type = "REAL"},
    [FRAME_HIGH] = {.name = "high", .type = "REAL"},
    [FRAME_SHADES] = {.name = "shades", .type = TMK_SQL_TEXT},
    [FRAME_TILES] = {.name = "tiles", .type = TMK_SQL_TEXT},
};

/* Fills in the request's host, space and stream. With `may_be_space`, a space's name stands for all
 * its streams. The caller owns request->space. */
static bool aim(const tmk_arguments *arguments, bool may_be_space, tmk_reel_request *request,
                GError **error)
{
    if (!tmk_argument_require(arguments, HOST, error) ||
        !tmk_argument_require(arguments, COUNTER, error)) {
        return false;
    }
    tmk_session *session = arguments->session;
    const char *host = tmk_argument_text(arguments, HOST);
    const char *counter = tmk_argument_text(arguments, COUNTER);
    request->host =
        tmk_db_run(session->db, "SELECT id FROM tmk_hosts WHERE name = ?", TMK_TEXT(host));
    g_autoptr(GArray) spaces = tmk_session_counter_spaces(session, counter);
    bool is_space =
        may_be_space &&
        tmk_db_run(session->db, "SELECT 1 FROM tmk_spaces WHERE name = ?", TMK_TEXT(counter));
    if (request->host == 0 || (spaces->len == 0 && !is_space)) {
        g_autofree char *reason = request->host == 0
                                      ? tmk_session_unknown_host(session, host)
                                      : tmk_session_unknown_counter(session, counter);
        return tmk_fail(error, TMK_NOT_FOUND, "%s", reason);
    }
    size_t length = strcspn(counter, ".");
    request->space = g_strndup(counter, length);
    request->stream = is_space ? NULL : counter + length + (counter[length] == '.');
    return true;
}

static tmk_reel *load(const tmk_arguments *arguments, tmk_reel_request *request, GError **error)
{
    if (!aim(arguments, request->all_streams, request, error)) {
        return NULL;
    }
    g_autofree char *space = (char *)request->space;
    return tmk_reel_load(arguments->session->catalog, request, error);
}

/* NULL if there is none, or it is damaged. */
static Telemark__V1__FrameNote *note_of(const tmk_reel_frame *frame)
{
    return frame->note != NULL ? tmk_message_unpack(&telemark__v1__frame_note__descriptor,
                                                    g_bytes_get_data(frame->note, NULL),
                                                    g_bytes_get_size(frame->note), NULL)
                               : NULL;
}

static const char *event_of(const Telemark__V1__FrameNote *note)
{
    return note != NULL && *note->event != '\0' ? note->event : NULL;
}

typedef struct {
    tmk_table_rows *rows;
    const tmk_reel *reel;
    const tmk_reel_frame *frame;
    const Telemark__V1__FrameNote *note;
    const char *counter;
    tmk_look look;
} shown_stream;

static void add_row(const shown_stream *shown, const char *kind)
{
    tmk_table_rows_add(shown->rows);
    tmk_table_rows_text(shown->rows, KIND, kind);
    tmk_table_rows_int(shown->rows, TS, shown->frame->ts);
    tmk_table_rows_text(shown->rows, EVENT, event_of(shown->note));
    tmk_table_rows_text(shown->rows, NAME, shown->counter);
}

static void set_paint(const shown_stream *shown, const tmk_paint *paint, size_t position)
{
    tmk_table_rows *rows = shown->rows;
    tmk_table_rows_int(rows, POSITION, (int64_t)position);
    tmk_table_rows_text(rows, STATE, tmk_paint_state_names[paint->state]);
    tmk_table_rows_real(rows, SHADE, paint->shade);
    if (!isnan(paint->shade) && shown->look.colour != 0) {
        tmk_table_rows_printf(rows, COLOUR, "#%06x", paint->colour);
    }
}

static void add_tiles(const shown_stream *shown)
{
    tmk_table_rows *rows = shown->rows;
    for (size_t tile = 0, position = 0; tile < shown->frame->tile_count; tile++) {
        if (!tmk_reel_has_tile(shown->frame, tile)) {
            continue;
        }
        tmk_paint paint = tmk_paint_tile(&shown->look, shown->frame, tile);
        g_autofree char *label = tmk_paint_label(&shown->look, &paint);
        g_autofree char *text = tmk_paint_text(&shown->look, &paint);
        add_row(shown, "tile");
        set_paint(shown, &paint, position++);
        tmk_table_rows_text(rows, TILE, shown->reel->tiles->pdata[tile]);
        if (paint.is_integer) {
            tmk_table_rows_int(rows, VALUE, paint.integer);
        } else {
            tmk_table_rows_real(rows, VALUE, paint.value);
        }
        tmk_table_rows_int(rows, SEPARATOR, (shown->frame->flags[tile] & TMK_TILE_SEPARATOR) != 0);
        tmk_table_rows_int(rows, LINK, (shown->frame->flags[tile] & TMK_TILE_LINK) != 0);
        tmk_table_rows_text(rows, LABEL, label);
        tmk_table_rows_text(rows, TEXT, text);
    }
}

static void add_legend(const shown_stream *shown)
{
    g_autoptr(GArray) legend = tmk_look_legend(&shown->look, shown->frame);
    for (size_t i = 0; i < legend->len; i++) {
        const tmk_legend_entry *entry = &g_array_index(legend, tmk_legend_entry, i);
        add_row(shown, "legend");
        set_paint(shown, &entry->paint, i);
        tmk_table_rows_text(shown->rows, LABEL, entry->label);
    }
}

static void add_summary(const shown_stream *shown, size_t stream)
{
    const Telemark__V1__Summary *given = NULL;
    for (size_t i = 0; shown->note != NULL && i < shown->note->n_summaries; i++) {
        given = shown->note->summaries[i]->stream == stream ? shown->note->summaries[i] : given;
    }
    g_autofree char *text = tmk_look_summary(&shown->look, shown->frame, given);
    if (text != NULL) {
        add_row(shown, "summary");
        tmk_table_rows_text(shown->rows, TEXT, text);
    }
}

static bool fill_tiles(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_reel_request request = {.all_streams = true, .ts = TMK_RANGE_ALL, .count = 1};
    double low = NAN;
    double high = NAN;
    if (!tmk_argument_time(arguments, AT, &request.ts.last, error) ||
        !tmk_argument_real(arguments, LOW, &low, error) ||
        !tmk_argument_real(arguments, HIGH, &high, error)) {
        return false;
    }
    g_autoptr(tmk_reel) reel = load(arguments, &request, error);
    if (reel == NULL || reel->frames->len == 0) {
        return reel != NULL;
    }
    const tmk_reel_frame *frame = reel->frames->pdata[0];
    g_autoptr(Telemark__V1__FrameNote) note = note_of(frame);
    size_t count = frame->space->stream_count;
    for (size_t i = 0; i < 2 * count; i++) { /* The summaries come last. */
        size_t index = i < count ? i : i - count;
        const tmk_stream *stream = &frame->space->streams[index];
        g_autofree char *counter = tmk_space_counter_name(frame->space, index);
        shown_stream shown = {rows, reel, frame, note, counter, tmk_look_of(reel, frame, stream)};
        if (shown.look.floats) {
            shown.look.min = fmin(shown.look.min, low);
            shown.look.max = fmax(shown.look.max, high);
        }
        if (i >= count) {
            add_summary(&shown, i - count);
        } else if (request.stream == NULL || strcmp(request.stream, stream->name) == 0) {
            add_tiles(&shown);
            add_legend(&shown);
        }
    }
    return true;
}

/* The indexes of the tiles that some frame of the reel has. */
static GArray *list_tiles(const tmk_reel *reel)
{
    GArray *tiles = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t tile = 0; tile < reel->tiles->len; tile++) {
        size_t i = 0;
        while (i < reel->frames->len && !tmk_reel_has_tile(reel->frames->pdata[i], tile)) {
            i++;
        }
        if (i < reel->frames->len) {
            g_array_append_val(tiles, tile);
        }
    }
    return tiles;
}

static void set_shades(tmk_table_rows *rows, const tmk_look *look, const tmk_reel_frame *frame,
                       const GArray *tiles)
{
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_json_writer json = {.out = text};
    tmk_json_begin_array(&json);
    for (size_t i = 0; i < tiles->len; i++) {
        tmk_paint paint = tmk_paint_tile(look, frame, g_array_index(tiles, size_t, i));
        if (paint.state == TMK_PAINT_USED) {
            tmk_json_double(&json, round(paint.shade * 1000) / 1000);
        } else {
            tmk_json_string(&json, tmk_paint_state_names[paint.state]);
        }
    }
    tmk_json_end_array(&json);
    tmk_table_rows_text(rows, FRAME_SHADES, text->str);
}

static void set_tile_names(tmk_table_rows *rows, const tmk_reel *reel, const GArray *tiles)
{
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_json_writer json = {.out = text};
    tmk_json_begin_array(&json);
    for (size_t i = 0; i < tiles->len; i++) {
        tmk_json_string(&json, reel->tiles->pdata[g_array_index(tiles, size_t, i)]);
    }
    tmk_json_end_array(&json);
    tmk_table_rows_text(rows, FRAME_TILES, text->str);
}

/* One for each frame. Those that float share a range, so that their rows can be compared. */
static tmk_look *looks_of(const tmk_reel *reel)
{
    tmk_look *looks = g_new(tmk_look, reel->frames->len);
    double low = NAN;
    double high = NAN;
    for (size_t i = 0; i < reel->frames->len; i++) {
        const tmk_reel_frame *frame = reel->frames->pdata[i];
        looks[i] = tmk_look_of(reel, frame, tmk_space_stream(frame->space, reel->streams[0]));
        low = looks[i].floats ? fmin(low, looks[i].min) : low;
        high = looks[i].floats ? fmax(high, looks[i].max) : high;
    }
    for (size_t i = 0; i < reel->frames->len; i++) {
        looks[i].min = looks[i].floats ? low : looks[i].min;
        looks[i].max = looks[i].floats ? high : looks[i].max;
    }
    return looks;
}

static bool fill_history(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_reel_request request = {.earliest = tmk_argument(arguments, SINCE) != NULL &&
                                            tmk_argument(arguments, UNTIL) == NULL};
    int64_t count = DEFAULT_FRAMES;
    if (!tmk_argument_range(arguments, SINCE, UNTIL, &request.ts, error) ||
        !tmk_argument_int(arguments, FRAMES, &count, error)) {
        return false;
    }
    if (count < 1 || count > MAX_FRAMES) {
        return tmk_argument_fail(arguments, error, "ask for 1 to %d frames", MAX_FRAMES);
    }
    request.count = (size_t)count;
    g_autoptr(tmk_reel) reel = load(arguments, &request, error);
    if (reel == NULL) {
        return false;
    }
    g_autoptr(GArray) tiles = list_tiles(reel);
    g_autofree tmk_look *looks = looks_of(reel);
    for (size_t i = 0; i < reel->frames->len; i++) {
        const tmk_reel_frame *frame = reel->frames->pdata[i];
        g_autoptr(Telemark__V1__FrameNote) note = note_of(frame);
        tmk_table_rows_add(rows);
        tmk_table_rows_int(rows, FRAME_TS, frame->ts);
        tmk_table_rows_text(rows, FRAME_EVENT, event_of(note));
        tmk_table_rows_real(rows, FRAME_LOW, looks[i].min);
        tmk_table_rows_real(rows, FRAME_HIGH, looks[i].max_column < 0 ? looks[i].max : NAN);
        set_shades(rows, &looks[i], frame, tiles);
        if (i == 0) {
            set_tile_names(rows, reel, tiles);
        }
    }
    return true;
}

const tmk_table tmk_table_tiles = {.name = "tiles",
                                   .example = "tiles('web-1', 'cpu.user')",
                                   TMK_ROWS_TABLE(tile_columns, fill_tiles)};

const tmk_table tmk_table_tile_history = {.name = "tile_history",
                                          .example = "tile_history('web-1', 'cpu.user')",
                                          TMK_ROWS_TABLE(history_columns, fill_history)};
