#include "recording/counters.h"

#include "schema/limits.h"

#include <inttypes.h>

enum {
    RECENT = 64
};

typedef struct {
    uint32_t number;
    tmk_frame *frame;
} recent_counter;

struct tmk_counters {
    char tile[24];
    tmk_name_is_reserved reserved;
    GHashTable *frames[2]; /* By name: of integers, and of doubles. */
    recent_counter recent[2][RECENT];
};

tmk_counters *tmk_counters_new(int64_t pid, tmk_name_is_reserved reserved)
{
    tmk_counters *counters = g_new0(tmk_counters, 1);
    counters->reserved = reserved;
    g_snprintf(counters->tile, sizeof counters->tile, "%" PRId64, pid);
    for (size_t i = 0; i < G_N_ELEMENTS(counters->frames); i++) {
        counters->frames[i] =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tmk_frame_free);
    }
    return counters;
}

void tmk_counters_free(tmk_counters *counters)
{
    for (size_t i = 0; i < G_N_ELEMENTS(counters->frames); i++) {
        g_hash_table_unref(counters->frames[i]);
    }
    g_free(counters);
}

static tmk_frame *make_frame(const tmk_counters *counters, const char *name, bool real)
{
    size_t dot = strcspn(name, ".");
    g_autofree char *prefix = g_strndup(name, dot);
    g_autofree char *stream_name =
        tmk_name_mend(name + dot + (name[dot] == '.'), TMK_MAX_NAME_BYTES);
    tmk_stream stream = {.name = stream_name, .kind = TMK_GAUGE, .real = real};
    g_autofree char *space_name = tmk_name_mend_space(prefix, &stream, 1, counters->reserved);
    const char *tile = counters->tile;
    g_autoptr(tmk_space) space = tmk_space_new(space_name, NULL, "pid", &stream, 1, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, &tile, 1, NULL);
    return tmk_frame_new(layout);
}

static tmk_frame *find_or_add(tmk_counters *counters, const char *name, bool real)
{
    tmk_frame *frame = g_hash_table_lookup(counters->frames[real], name);
    if (frame == NULL &&
        g_hash_table_size(counters->frames[0]) + g_hash_table_size(counters->frames[1]) <
            TMK_MAX_COUNTERS) {
        frame = make_frame(counters, name, real);
        g_hash_table_insert(counters->frames[real], g_strdup(name), frame);
    }
    return frame;
}

tmk_frame *tmk_counters_frame(tmk_counters *counters, const tmk_trace_counter *counter)
{
    uint32_t number = counter->name.number;
    recent_counter *recent = &counters->recent[counter->real][number % RECENT];
    if (number == 0 || recent->number != number) {
        *recent =
            (recent_counter){number, find_or_add(counters, counter->name.text, counter->real)};
    }
    if (recent->frame != NULL) {
        tmk_frame_set(recent->frame, 0, 0, (tmk_cell){.integer = counter->value.integer});
    }
    return recent->frame;
}
