#include "query/formats/armnn_counters.h"

#include <string.h>

enum {
    WORD = sizeof(uint32_t),
    CATEGORY_COUNT_AT = 4 * WORD, /* After those of devices and counter sets, which go unused. */
    CLASS_DELTA = 0,
    MAX_CORES = 4096
};

typedef struct {
    uint32_t first_uid;
    double multiplier;
    tmk_frame *frame; /* One stream. */
    bool is_filling;
} counter;

struct tmk_armnn_counters {
    GPtrArray *all;
    GHashTable *by_uid;
};

static void free_counter(void *data)
{
    counter *self = data;
    tmk_frame_free(self->frame);
    g_free(self);
}

tmk_armnn_counters *tmk_armnn_counters_new(void)
{
    tmk_armnn_counters *counters = g_new(tmk_armnn_counters, 1);
    counters->all = g_ptr_array_new_with_free_func(free_counter);
    counters->by_uid = g_hash_table_new(NULL, NULL);
    return counters;
}

void tmk_armnn_counters_free(tmk_armnn_counters *counters)
{
    g_ptr_array_unref(counters->all);
    g_hash_table_unref(counters->by_uid);
    g_free(counters);
}

/* Reads the offset of one of a record's strings, and gives that string. The caller owns it. */
static char *read_text(tmk_armnn_packet *packet, size_t record)
{
    size_t offset = tmk_armnn_word(packet);
    size_t next = packet->at;
    packet->at = record + offset;
    const char *text = offset != 0 ? tmk_armnn_text(packet) : "";
    packet->at = next;
    return g_utf8_make_valid(text, -1);
}

/* Goes to the record that a table's entry points at. */
static size_t seek_record(tmk_armnn_packet *packet, size_t table, size_t index)
{
    packet->at = table + index * WORD;
    size_t record = table + tmk_armnn_word(packet);
    packet->at = record;
    return record;
}

static tmk_frame *new_frame(const char *category, const tmk_stream *stream, size_t cores,
                            GError **error)
{
    g_autoptr(tmk_space) space =
        tmk_space_new(category, "Arm NN counters", cores > 1 ? "Core" : "", stream, 1, error);
    if (space == NULL) {
        return NULL;
    }
    g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < cores; i++) {
        g_ptr_array_add(tiles, cores > 1 ? g_strdup_printf("%zu", i) : g_strdup(""));
    }
    g_autoptr(tmk_layout) layout =
        tmk_layout_new(space, (const char *const *)tiles->pdata, cores, error);
    return layout != NULL ? tmk_frame_new(layout) : NULL;
}

static void read_counter(tmk_armnn_counters *counters, tmk_armnn_packet *packet, size_t record,
                         const char *category)
{
    uint32_t uids = tmk_armnn_word(packet);
    uint32_t first_uid = uids & UINT16_MAX;
    uint32_t last_uid = MAX(uids >> 16, first_uid);
    packet->at += WORD; /* Its device and counter set. */
    uint32_t class = tmk_armnn_word(packet) >> 16;
    uint64_t multiplier_bits = tmk_armnn_number(packet, sizeof(double));
    double multiplier;
    memcpy(&multiplier, &multiplier_bits, sizeof multiplier);
    g_autofree char *name = read_text(packet, record);
    g_autofree char *help = read_text(packet, record);
    g_autofree char *unit = read_text(packet, record);
    if (last_uid - first_uid >= MAX_CORES) {
        tmk_armnn_corrupt(packet, record, "a counter has more than %d cores", MAX_CORES);
    }
    if (packet->fault != NULL) {
        return;
    }
    tmk_stream stream = {.name = name,
                         .help = help,
                         .unit = unit,
                         .kind = class == CLASS_DELTA ? TMK_DELTA : TMK_GAUGE,
                         .real = multiplier != 1};
    g_autoptr(GError) cause = NULL;
    tmk_frame *frame = new_frame(category, &stream, last_uid - first_uid + 1, &cause);
    if (frame == NULL) {
        tmk_armnn_corrupt(packet, record, "%s", cause->message);
        return;
    }
    counter *added = g_new(counter, 1);
    *added = (counter){.first_uid = first_uid, .multiplier = multiplier, .frame = frame};
    g_ptr_array_add(counters->all, added);
    for (uint32_t uid = first_uid; uid <= last_uid; uid++) {
        if (!g_hash_table_insert(counters->by_uid, GUINT_TO_POINTER(uid), added)) {
            tmk_armnn_corrupt(packet, record, "two counters have the uid %u", uid);
        }
    }
}

static void read_category(tmk_armnn_counters *counters, tmk_armnn_packet *packet, size_t record)
{
    size_t count = tmk_armnn_word(packet) >> 16;
    size_t table = record + tmk_armnn_word(packet);
    g_autofree char *name = read_text(packet, record);
    for (size_t i = 0; i < count && packet->fault == NULL; i++) {
        read_counter(counters, packet, seek_record(packet, table, i), name);
    }
}

void tmk_armnn_counters_read_directory(tmk_armnn_counters *counters, tmk_armnn_packet *packet)
{
    g_hash_table_remove_all(counters->by_uid);
    g_ptr_array_set_size(counters->all, 0);
    packet->at = CATEGORY_COUNT_AT;
    size_t count = tmk_armnn_word(packet) >> 16;
    size_t table = tmk_armnn_word(packet);
    for (size_t i = 0; i < count && packet->fault == NULL; i++) {
        read_category(counters, packet, seek_record(packet, table, i));
    }
}

static tmk_cell cell_of(const counter *owner, uint32_t value)
{
    return owner->frame->layout->space->streams[0].real
               ? (tmk_cell){.real = value * owner->multiplier}
               : (tmk_cell){.integer = value};
}

void tmk_armnn_counters_read_capture(tmk_armnn_counters *counters, tmk_armnn_packet *packet,
                                     tmk_sink *sink)
{
    int64_t ts = tmk_armnn_time(packet);
    g_autoptr(GPtrArray) filling = g_ptr_array_new();
    while (tmk_armnn_has_more(packet)) {
        uint32_t uid = (uint32_t)tmk_armnn_number(packet, sizeof(uint16_t));
        uint32_t value = tmk_armnn_word(packet);
        counter *owner = g_hash_table_lookup(counters->by_uid, GUINT_TO_POINTER(uid));
        if (owner == NULL) {
            tmk_sink_skip(sink, "samples of counters that the capture does not describe", 1);
            continue;
        }
        if (!owner->is_filling) {
            owner->is_filling = true;
            g_ptr_array_add(filling, owner);
        }
        tmk_frame_set(owner->frame, uid - owner->first_uid, 0, cell_of(owner, value));
    }
    for (size_t i = 0; i < filling->len && packet->fault == NULL; i++) {
        counter *filled = filling->pdata[i];
        filled->frame->ts = ts;
        tmk_sink_add_frame(sink, filled->frame, &packet->fault);
        tmk_frame_clear(filled->frame);
        filled->is_filling = false;
    }
}
