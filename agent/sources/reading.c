#include "agent/sources/reading.h"

#include "agent/sources/tile.h"
#include "schema/limits.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <xxhash.h>

struct tmk_reading {
    const tmk_source_context *context;
    tmk_space *space;
    const char *const *exclude;
    size_t max_tiles;
    bool may_be_empty;

    GHashTable *tiles; /* Owns every tile, kept or not, by name. */
    GPtrArray *order;  /* The tiles of this reading, then the rest of the previous one's. */
    size_t kept;       /* How many tiles have cells. */
    tmk_frame *frame;  /* NULL when the kept tiles have changed. */

    uint64_t number; /* Of this reading, from 1. */
    size_t seen;
    size_t refused;
    tmk_source_state state;
    GString *reason;
};

static bool is_empty(const char *const *list)
{
    return list == NULL || list[0] == NULL;
}

static tmk_space *new_space(const tmk_source *source, const tmk_source_context *context,
                            GError **error)
{
    g_autofree tmk_stream *streams = g_new(tmk_stream, context->field_count);
    for (size_t i = 0; i < context->field_count; i++) {
        streams[i] = context->fields[i].stream;
    }
    return tmk_space_new(source->space != NULL ? source->space : source->name, context->help,
                         context->tile_title, streams, context->field_count, error);
}

tmk_reading *tmk_reading_new(const tmk_source *source, const tmk_source_context *context,
                             GError **error)
{
    tmk_space *space = new_space(source, context, error);
    if (space == NULL) {
        return NULL;
    }
    const tmk_source_settings *settings = context->settings;
    bool chosen = settings->exclude != NULL || !is_empty(settings->include);
    size_t max_series = settings->max_series != 0 ? settings->max_series : TMK_DEFAULT_MAX_SERIES;
    size_t max_tiles = MIN(max_series, TMK_MAX_FRAME_CELLS) / space->stream_count;
    tmk_reading *reading = g_new(tmk_reading, 1);
    *reading = (tmk_reading){
        .context = context,
        .space = space,
        .exclude = chosen ? settings->exclude : source->exclude,
        .max_tiles = MIN(max_tiles, TMK_MAX_TILES),
        .may_be_empty = source->may_be_empty,
        .tiles =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)tmk_tile_free),
        .order = g_ptr_array_new(),
        .reason = g_string_new(NULL),
    };
    return reading;
}

void tmk_reading_free(tmk_reading *reading)
{
    g_clear_pointer(&reading->frame, tmk_frame_free);
    g_string_free(reading->reason, TRUE);
    g_ptr_array_unref(reading->order);
    g_hash_table_unref(reading->tiles);
    tmk_space_unref(reading->space);
    g_free(reading);
}

void tmk_reading_begin(tmk_reading *reading)
{
    reading->number++;
    reading->seen = 0;
    reading->refused = 0;
    reading->state = TMK_SOURCE_OK;
    g_string_truncate(reading->reason, 0);
}

static bool matches_any(const char *const *globs, const char *name)
{
    for (; !is_empty(globs); globs++) {
        if (fnmatch(*globs, name, 0) == 0) {
            return true;
        }
    }
    return false;
}

bool tmk_reading_excludes(const tmk_reading *reading, const char *name)
{
    const char *const *include = reading->context->settings->include;
    return name[0] != '\0' && (matches_any(reading->exclude, name) ||
                               (!is_empty(include) && !matches_any(include, name)));
}

/* A name that is too long ends with a hash of the whole, so that it stays distinct. */
static void copy_name(char copy[TMK_MAX_NAME_BYTES + 1], const char *name, size_t length)
{
    enum {
        SUFFIX_BYTES = 17
    };
    size_t kept = MIN(length, TMK_MAX_NAME_BYTES);
    memcpy(copy, name, kept);
    copy[kept] = '\0';
    if (kept < length) {
        g_snprintf(copy + kept - SUFFIX_BYTES, SUFFIX_BYTES + 1, "~%016" PRIx64,
                   (uint64_t)XXH3_64bits(name, length));
    }
}

static tmk_tile *find_or_add(tmk_reading *reading, const char *name, size_t length)
{
    if (reading->seen < reading->order->len) {
        tmk_tile *expected = reading->order->pdata[reading->seen];
        if (expected->name_length == length && memcmp(expected->name, name, length) == 0) {
            return expected;
        }
    }
    char copy[TMK_MAX_NAME_BYTES + 1];
    copy_name(copy, name, length);
    tmk_tile *tile = g_hash_table_lookup(reading->tiles, copy);
    if (tile == NULL) {
        tile = tmk_tile_new(copy);
        tile->excluded = tmk_reading_excludes(reading, copy);
        g_hash_table_insert(reading->tiles, tile->name, tile);
    }
    return tile;
}

static void note_seen(tmk_reading *reading, tmk_tile *tile)
{
    tile->seen_in = reading->number;
    if (reading->seen == reading->order->len) {
        g_ptr_array_add(reading->order, tile);
    }
    reading->order->pdata[reading->seen++] = tile;
}

tmk_tile *tmk_reading_tile(tmk_reading *reading, const char *name, size_t length)
{
    tmk_tile *tile = find_or_add(reading, name, length);
    if (tile->seen_in == reading->number) {
        return NULL;
    }
    note_seen(reading, tile);
    if (tile->excluded) {
        return NULL;
    }
    if (tile->cells == NULL) {
        /* Those already kept keep their places, so churn cannot break their series. */
        if (reading->kept == reading->max_tiles) {
            reading->refused++;
            return NULL;
        }
        reading->kept++;
        g_clear_pointer(&reading->frame, tmk_frame_free);
    }
    tmk_tile_begin(tile, reading->space->stream_count);
    return tile;
}

tmk_tile *tmk_reading_numbered_tile(tmk_reading *reading, unsigned number)
{
    char digits[sizeof "4294967295"];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    return tmk_reading_tile(reading, digits + start, sizeof digits - start);
}

G_GNUC_PRINTF(3, 0)
static void add_reason(tmk_reading *reading, tmk_source_state state, const char *format,
                       va_list arguments)
{
    reading->state = MAX(reading->state, state);
    if (reading->reason->len > 0) {
        g_string_append(reading->reason, ". ");
    }
    g_string_append_vprintf(reading->reason, format, arguments);
}

void tmk_reading_partial(tmk_reading *reading, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_reason(reading, TMK_SOURCE_PARTIAL, format, arguments);
    va_end(arguments);
}

void tmk_reading_stuck(tmk_reading *reading, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_reason(reading, TMK_SOURCE_STUCK, format, arguments);
    va_end(arguments);
}

void tmk_reading_absent(tmk_reading *reading, const char *what)
{
    reading->state = TMK_SOURCE_OFF;
    g_string_printf(reading->reason, "this host has no %s", what);
}

static gboolean has_gone(G_GNUC_UNUSED void *name, void *value, void *data)
{
    const tmk_tile *tile = value;
    tmk_reading *reading = data;
    if (tile->seen_in == reading->number) {
        return FALSE;
    }
    if (tile->cells != NULL) {
        reading->kept--;
        g_clear_pointer(&reading->frame, tmk_frame_free);
    }
    return TRUE;
}

static tmk_frame *new_frame(tmk_reading *reading)
{
    g_autofree const char **names = g_new(const char *, reading->kept);
    size_t count = 0;
    for (size_t i = 0; i < reading->seen; i++) {
        tmk_tile *tile = reading->order->pdata[i];
        if (tile->cells != NULL) {
            tile->row = count;
            names[count++] = tile->name;
        }
    }
    g_autoptr(tmk_layout) layout = tmk_layout_new(reading->space, names, count, NULL);
    g_assert(layout != NULL); /* The names are distinct, and they and their number are in bounds. */
    return tmk_frame_new(layout);
}

static tmk_frame *write_frame(tmk_reading *reading)
{
    if (reading->frame == NULL) {
        reading->frame = new_frame(reading);
    }
    reading->frame->ts = reading->context->now_ns;
    for (size_t i = 0; i < reading->seen; i++) {
        tmk_tile *tile = reading->order->pdata[i];
        if (tile->cells != NULL) {
            tmk_tile_write(tile, reading->context, reading->frame);
        }
    }
    return reading->frame;
}

static void explain_emptiness(tmk_reading *reading)
{
    if (reading->seen == 0) {
        tmk_reading_partial(reading, "the kernel lists nothing to measure");
        return;
    }
    const tmk_tile *first = reading->order->pdata[0];
    tmk_reading_partial(reading,
                        "every tile is excluded, such as '%s'; check --include and --exclude",
                        first->name);
}

tmk_frame *tmk_reading_finish(tmk_reading *reading, tmk_source_status *status)
{
    g_ptr_array_set_size(reading->order, (int)reading->seen);
    if (g_hash_table_size(reading->tiles) > reading->seen) {
        g_hash_table_foreach_remove(reading->tiles, has_gone, reading);
    }
    status->refused_series = reading->refused * reading->space->stream_count;
    if (reading->refused > 0) {
        tmk_reading_partial(reading,
                            "%zu series are over the cap and left out; exclude some tiles or raise "
                            "--max-series",
                            status->refused_series);
    } else if (reading->kept == 0 && reading->state == TMK_SOURCE_OK && !reading->may_be_empty) {
        explain_emptiness(reading);
    }
    status->state = reading->state;
    status->reason = reading->reason->str;
    return reading->kept > 0 ? write_frame(reading) : NULL;
}
