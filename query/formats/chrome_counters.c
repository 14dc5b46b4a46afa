/* C events as samples. They wait in a sorter, because a counter's type is known only once all its
 * values have been seen. Each series is written with a one-cell layout of its own. */
#include "query/formats/chrome_args.h"
#include "query/formats/chrome_number.h"
#include "query/formats/chrome_trace.h"
#include "schema/limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

enum {
    SERIES_BYTES = 512 /* Roughly, with what the store keeps for its layout. */
};

static const int64_t MAX_EXACT_IN_DOUBLE = INT64_C(1) << 53;

typedef struct {
    char *name, *tile;
    int64_t index;
} series;

typedef struct {
    tmk_cell cell;
    bool is_real; /* Otherwise it is whole, however it was written. */
} sample;

struct tmk_chrome_counters {
    tmk_sorter *samples;  /* By series and then by time. */
    GHashTable *by_label; /* From "TILE NAME" to its series. */
    GPtrArray *by_index;
    GHashTable *real_names; /* The counters that had a value written with a fraction or exponent. */
    GString *label, *value;
    int64_t sample_count;
    uint64_t too_large;

    /* While writing: an integer and a real frame for one series, each made when first needed. */
    const series *current;
    bool current_is_real;
    tmk_frame *frames[2];
};

static void free_series(void *data)
{
    series *one = data;
    g_free(one->name);
    g_free(one->tile);
    g_free(one);
}

tmk_chrome_counters *tmk_chrome_counters_new(size_t sorter_bytes)
{
    tmk_chrome_counters *counters = g_new(tmk_chrome_counters, 1);
    *counters = (tmk_chrome_counters){
        .samples = tmk_sorter_new(sorter_bytes),
        .by_label = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .by_index = g_ptr_array_new_with_free_func(free_series),
        .real_names = g_hash_table_new(g_str_hash, g_str_equal),
        .label = g_string_new(NULL),
        .value = g_string_new(NULL),
    };
    return counters;
}

static void drop_frames(tmk_chrome_counters *counters)
{
    g_clear_pointer(&counters->frames[0], tmk_frame_free);
    g_clear_pointer(&counters->frames[1], tmk_frame_free);
}

void tmk_chrome_counters_free(tmk_chrome_counters *counters)
{
    drop_frames(counters);
    tmk_sorter_free(counters->samples);
    g_hash_table_unref(counters->by_label);
    g_hash_table_unref(counters->real_names);
    g_ptr_array_unref(counters->by_index);
    g_string_free(counters->label, true);
    g_string_free(counters->value, true);
    g_free(counters);
}

static bool read_value(tmk_chrome_counters *counters, const char *text, sample *out)
{
    tmk_number_fit fit = tmk_chrome_number(text, 0, &out->cell.integer);
    out->is_real = fit != TMK_NUMBER_EXACT;
    if (fit == TMK_NUMBER_INVALID && strcmp(text, "NaN") != 0 &&
        strcmp(text + (text[0] == '-'), "Infinity") != 0) {
        return false;
    }
    if (out->is_real) {
        out->cell.real = g_ascii_strtod(text, NULL);
        counters->too_large +=
            fit == TMK_NUMBER_TOO_LARGE && (strpbrk(text, ".eE") == NULL || isinf(out->cell.real));
    }
    return true;
}

static series *find_series(tmk_chrome_trace *trace, size_t tile_size, GError **error)
{
    tmk_chrome_counters *counters = trace->counters;
    const GString *label = counters->label;
    series *found = g_hash_table_lookup(counters->by_label, label->str);
    if (found == NULL && tmk_chrome_hold(trace, SERIES_BYTES + 2 * label->len, "counters", error)) {
        found = g_new(series, 1);
        *found = (series){.tile = g_strndup(label->str, tile_size),
                          .name = g_strdup(label->str + tile_size + 1),
                          .index = counters->by_index->len};
        g_hash_table_insert(counters->by_label, g_strdup(label->str), found);
        g_ptr_array_add(counters->by_index, found);
    }
    return found;
}

/* An id tells apart counters of one name in one process. Some writers put a zero on every event. */
static void write_tile(const tmk_chrome_event *event, int64_t pid, GString *out)
{
    const char *id = event->fields[TMK_CHROME_ID].text;
    id = id[0] != '\0' ? id : event->fields[TMK_CHROME_LOCAL_ID].text;
    id = id[0] != '\0' ? id : event->fields[TMK_CHROME_GLOBAL_ID].text;
    g_string_printf(out, "%" PRId64, pid);
    if (id[0] != '\0' && strcmp(id, "0") != 0 && strcmp(id, "0x0") != 0) {
        g_string_append_printf(out, ":%s", id);
    }
}

static bool add_sample(tmk_chrome_trace *trace, size_t tile_size, int64_t ts, GError **error)
{
    tmk_chrome_counters *counters = trace->counters;
    sample read;
    if (!read_value(counters, counters->value->str, &read)) {
        tmk_sink_skip(trace->sink, "counter values that are not numbers", 1);
        return true;
    }
    const series *owner = find_series(trace, tile_size, error);
    if (owner == NULL) {
        return false;
    }
    if (read.is_real || strpbrk(counters->value->str, ".eE") != NULL) {
        g_hash_table_add(counters->real_names, owner->name);
    }
    tmk_sort_key key = {owner->index, ts, counters->sample_count++};
    sample *added = tmk_sorter_add(counters->samples, key, sizeof read, error);
    if (added != NULL) {
        *added = read;
    }
    return added != NULL;
}

bool tmk_chrome_take_counter(tmk_chrome_trace *trace, const tmk_chrome_event *event, int64_t ts,
                             int64_t pid, GError **error)
{
    GString *label = trace->counters->label;
    write_tile(event, pid, label);
    size_t tile_size = label->len;
    const char *name = event->fields[TMK_CHROME_NAME].text;
    g_string_append(label, name[0] == '\0' || name[0] == '.' ? "\ncounter" : "\n");
    size_t name_end = g_string_append(label, name)->len;

    const char *args = event->fields[TMK_CHROME_ARGS].text;
    for (tmk_chrome_member member; tmk_chrome_args_next(&args, &member);) {
        g_string_truncate(label, name_end);
        if (member.key.size > strlen("\"\"")) {
            tmk_chrome_args_unquote(member.key, g_string_append_c(label, '.'));
        }
        tmk_chrome_args_unquote(member.value, g_string_truncate(trace->counters->value, 0));
        if (!add_sample(trace, tile_size, ts, error)) {
            return false;
        }
    }
    return true;
}

/* A name that is too long is cut, and ends in a hash of the whole so that it stays its own. */
static char *fit_name(const char *name, size_t size)
{
    if (size <= TMK_MAX_NAME_BYTES) {
        return g_strndup(name, size);
    }
    const char *cut = g_utf8_prev_char(name + TMK_MAX_NAME_BYTES - 16);
    return g_strdup_printf("%.*s~%016" PRIx64, (int)(cut - name), name,
                           (uint64_t)XXH3_64bits(name, size));
}

static tmk_frame *make_frame(const series *owner, bool real, GError **error)
{
    size_t dot = strcspn(owner->name, ".");
    const char *rest = owner->name + dot + (owner->name[dot] == '.');
    g_autofree char *space_name = fit_name(owner->name, dot);
    g_autofree char *stream_name = fit_name(rest, strlen(rest));
    g_autofree char *tile = fit_name(owner->tile, strlen(owner->tile));
    tmk_stream stream = {.name = stream_name, .kind = TMK_GAUGE, .real = real};
    g_autoptr(tmk_space) space = tmk_space_new(space_name, NULL, "pid", &stream, 1, error);
    if (space == NULL) {
        return NULL;
    }
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){tile}, 1, error);
    return layout != NULL ? tmk_frame_new(layout) : NULL;
}

static bool write_sample(const tmk_sort_key *key, const void *record, void *data, GError **error)
{
    tmk_chrome_trace *trace = data;
    tmk_chrome_counters *counters = trace->counters;
    const series *owner = counters->by_index->pdata[key->major];
    if (owner != counters->current) {
        drop_frames(counters);
        counters->current = owner;
        counters->current_is_real = g_hash_table_contains(counters->real_names, owner->name);
    }
    /* A real counter's integers stay integers only where a double would round them. */
    sample value = *(const sample *)record;
    if (counters->current_is_real && !value.is_real && value.cell.integer >= -MAX_EXACT_IN_DOUBLE &&
        value.cell.integer <= MAX_EXACT_IN_DOUBLE) {
        value = (sample){.cell.real = (double)value.cell.integer, .is_real = true};
    }
    tmk_frame **frame = &counters->frames[value.is_real];
    *frame = *frame != NULL ? *frame : make_frame(owner, value.is_real, error);
    if (*frame == NULL) {
        return false;
    }
    (*frame)->ts = key->minor;
    tmk_frame_set(*frame, 0, 0, value.cell);
    return tmk_sink_add_frame(trace->sink, *frame, error);
}

bool tmk_chrome_write_counters(tmk_chrome_trace *trace, GError **error)
{
    if (trace->counters->too_large > 0) {
        tmk_sink_warn(trace->sink,
                      "%" PRIu64
                      " counter values do not fit in 64 bits, and were kept as the nearest double",
                      trace->counters->too_large);
    }
    return tmk_sorter_drain(trace->counters->samples, write_sample, trace, error);
}
