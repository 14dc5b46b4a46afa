#include "schema/timeline.h"

#include "schema/bytes.h"
#include "schema/limits.h"
#include "schema/timeline_texts.h"

#include <xxhash.h>

#define COUNT(record) ((int)(sizeof(record) / sizeof(int64_t)))
#define BIT(record, field) (1U << TMK_COLUMN(record, field))
#define NAMED_SHAPE                                                                                \
    {                                                                                              \
        .column_count = COUNT(tmk_named_record), .id = TMK_COLUMN(tmk_named_record, id), .ts = -1, \
        .dur = -1, .name = TMK_COLUMN(tmk_named_record, name),                                     \
        .texts = BIT(tmk_named_record, name)                                                       \
    }

const tmk_timeline_shape tmk_timeline_shapes[TMK_TIMELINE_TABLES] = {
    [TMK_SPANS] = {.column_count = COUNT(tmk_span_record),
                   .id = TMK_COLUMN(tmk_span_record, id),
                   .ts = TMK_COLUMN(tmk_span_record, ts),
                   .dur = TMK_COLUMN(tmk_span_record, dur),
                   .name = TMK_COLUMN(tmk_span_record, name),
                   .texts = BIT(tmk_span_record, category) | BIT(tmk_span_record, name) |
                            BIT(tmk_span_record, args)},
    [TMK_EVENTS] = {.column_count = COUNT(tmk_event_record),
                    .id = TMK_COLUMN(tmk_event_record, id),
                    .ts = TMK_COLUMN(tmk_event_record, ts),
                    .dur = -1,
                    .name = TMK_COLUMN(tmk_event_record, name),
                    .texts = BIT(tmk_event_record, class_name) | BIT(tmk_event_record, name) |
                             BIT(tmk_event_record, args)},
    [TMK_ENTITIES] = NAMED_SHAPE,
    [TMK_LABELS] = NAMED_SHAPE,
    [TMK_EVENT_CLASSES] = NAMED_SHAPE,
    [TMK_LINKS] = {.column_count = COUNT(tmk_link_record),
                   .id = TMK_COLUMN(tmk_link_record, id),
                   .ts = -1,
                   .dur = -1,
                   .name = -1},
    [TMK_FLOWS] = {.column_count = COUNT(tmk_flow_record),
                   .id = -1,
                   .ts = TMK_COLUMN(tmk_flow_record, ts),
                   .dur = -1,
                   .name = -1},
    [TMK_SCHED] = {.column_count = COUNT(tmk_sched_record),
                   .id = -1,
                   .ts = TMK_COLUMN(tmk_sched_record, ts),
                   .dur = TMK_COLUMN(tmk_sched_record, dur),
                   .name = -1,
                   .texts = BIT(tmk_sched_record, comm) | BIT(tmk_sched_record, blocked_in) |
                            BIT(tmk_sched_record, blocked_on)},
    [TMK_THREADS] = {.column_count = COUNT(tmk_thread_record),
                     .id = -1,
                     .ts = TMK_COLUMN(tmk_thread_record, ts),
                     .dur = -1,
                     .name = TMK_COLUMN(tmk_thread_record, name),
                     .texts = BIT(tmk_thread_record, name)},
};

/* A block that is full by these still encodes to well under a batch's limit, whatever it holds. */
enum {
    FULL_RECORDS = 16384,
    FULL_TEXT_BYTES = 512 << 10
};

typedef struct {
    int64_t *columns[TMK_TIMELINE_MAX_COLUMNS];
    size_t rows;
    size_t capacity;
} table_data;

/* Not a GHashTable, which hashes a new text twice and regrows from nothing for each block: with
 * arguments, nearly every span brings a new text. */
typedef struct {
    uint32_t hash;
    uint32_t text; /* 0 if the slot is free. */
} text_slot;

struct tmk_timeline {
    table_data tables[TMK_TIMELINE_TABLES];
    size_t records;
    GPtrArray *texts;
    GStringChunk *text_storage;
    size_t text_bytes;
    text_slot *slots;  /* They cover the first `indexed` texts: decoding leaves them behind. */
    size_t slot_count; /* 0 or a power of two. At most half are in use. */
    size_t indexed;
};

tmk_timeline *tmk_timeline_new(void)
{
    tmk_timeline *block = g_new0(tmk_timeline, 1);
    block->texts = g_ptr_array_new();
    block->text_storage = g_string_chunk_new(4096);
    tmk_timeline_clear(block);
    return block;
}

void tmk_timeline_free(tmk_timeline *block)
{
    for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
        for (int column = 0; column < TMK_TIMELINE_MAX_COLUMNS; column++) {
            g_free(block->tables[table].columns[column]);
        }
    }
    g_ptr_array_unref(block->texts);
    g_string_chunk_free(block->text_storage);
    g_free(block->slots);
    g_free(block);
}

void tmk_timeline_clear(tmk_timeline *block)
{
    for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
        block->tables[table].rows = 0;
    }
    block->records = 0;
    if (block->indexed > 1) {
        memset(block->slots, 0, block->slot_count * sizeof *block->slots);
    }
    g_string_chunk_clear(block->text_storage);
    g_ptr_array_set_size(block->texts, 0);
    g_ptr_array_add(block->texts, "");
    block->text_bytes = 0;
    block->indexed = 1;
}

/* The slot that has the text, or else the free one for it. */
static text_slot *find_slot(tmk_timeline *block, const char *text, size_t size)
{
    /* The address is a seed that whoever chooses the texts does not know. */
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(text, size, (uintptr_t)block);
    for (size_t at = hash;; at++) {
        text_slot *slot = &block->slots[at & (block->slot_count - 1)];
        if (slot->text == 0 ||
            (slot->hash == hash && strcmp(block->texts->pdata[slot->text], text) == 0)) {
            slot->hash = hash;
            return slot;
        }
    }
}

/* Leaves room for one more. */
static void index_texts(tmk_timeline *block)
{
    if (block->slot_count < 2 * (size_t)block->texts->len) {
        block->slot_count = (size_t)2 << g_bit_storage(block->texts->len);
        g_free(block->slots);
        block->slots = g_new0(text_slot, block->slot_count);
        block->indexed = 1;
    }
    for (; block->indexed < block->texts->len; block->indexed++) {
        const char *text = block->texts->pdata[block->indexed];
        find_slot(block, text, strlen(text))->text = (uint32_t)block->indexed;
    }
}

int64_t tmk_timeline_intern(tmk_timeline *block, const char *text)
{
    if (text == NULL || text[0] == '\0') {
        return 0;
    }
    index_texts(block);
    size_t size = strlen(text);
    text_slot *slot = find_slot(block, text, size);
    if (slot->text == 0) {
        slot->text = (uint32_t)block->indexed++;
        g_ptr_array_add(block->texts,
                        g_string_chunk_insert_len(block->text_storage, text, (gssize)size));
        block->text_bytes += size + 1;
    }
    return slot->text;
}

void tmk_timeline_add_texts(tmk_timeline *block, const char *texts, size_t size)
{
    char *copy = g_string_chunk_insert_len(block->text_storage, texts, (gssize)size);
    for (size_t at = 0; at < size; at += strlen(copy + at) + 1) {
        g_ptr_array_add(block->texts, copy + at);
    }
    block->text_bytes += size;
}

const char *tmk_timeline_text(const tmk_timeline *block, int64_t index)
{
    return block->texts->pdata[index];
}

size_t tmk_timeline_text_count(const tmk_timeline *block)
{
    return block->texts->len;
}

size_t tmk_timeline_text_bytes(const tmk_timeline *block)
{
    return block->text_bytes;
}

void tmk_timeline_grow(tmk_timeline *block, tmk_timeline_table table, size_t count)
{
    table_data *data = &block->tables[table];
    data->rows += count;
    block->records += count;
    if (data->rows > data->capacity) {
        /* Not a power of two, so that a row's columns do not compete for one cache set. */
        data->capacity = MAX(data->rows, 2 * data->capacity) + 24;
        for (int column = 0; column < tmk_timeline_shapes[table].column_count; column++) {
            data->columns[column] = g_renew(int64_t, data->columns[column], data->capacity);
        }
    }
}

void tmk_timeline_add(tmk_timeline *block, tmk_timeline_table table, const void *record)
{
    table_data *data = &block->tables[table];
    size_t row = data->rows;
    tmk_timeline_grow(block, table, 1);
    for (int column = 0; column < tmk_timeline_shapes[table].column_count; column++) {
        memcpy(&data->columns[column][row], (const int64_t *)record + column, sizeof(int64_t));
    }
}

void tmk_timeline_get(const tmk_timeline *block, tmk_timeline_table table, size_t row, void *record)
{
    const table_data *data = &block->tables[table];
    for (int column = 0; column < tmk_timeline_shapes[table].column_count; column++) {
        memcpy((int64_t *)record + column, &data->columns[column][row], sizeof(int64_t));
    }
}

size_t tmk_timeline_rows(const tmk_timeline *block, tmk_timeline_table table)
{
    return block->tables[table].rows;
}

size_t tmk_timeline_records(const tmk_timeline *block)
{
    return block->records;
}

int64_t *tmk_timeline_column(const tmk_timeline *block, tmk_timeline_table table, int column)
{
    return block->tables[table].columns[column];
}

bool tmk_timeline_is_full(const tmk_timeline *block)
{
    return block->records >= FULL_RECORDS || block->text_bytes >= FULL_TEXT_BYTES;
}

void tmk_timeline_shift(tmk_timeline *block, int64_t shift_ns)
{
    for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
        int column = tmk_timeline_shapes[table].ts;
        table_data *data = &block->tables[table];
        for (size_t row = 0; column >= 0 && row < data->rows; row++) {
            data->columns[column][row] = tmk_wrapping_add(data->columns[column][row], shift_ns);
        }
    }
}

/* `texts` maps the texts of `from` to those of `to`, and is 0 for those not yet copied. */
static void copy_rows(tmk_timeline *to, const tmk_timeline *from, tmk_timeline_table table,
                      size_t first, size_t count, int64_t *texts)
{
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
    size_t end = to->tables[table].rows;
    tmk_timeline_grow(to, table, count);
    for (int column = 0; column < shape->column_count && count > 0; column++) {
        const int64_t *in = from->tables[table].columns[column] + first;
        int64_t *out = to->tables[table].columns[column] + end;
        if (!(shape->texts >> column & 1)) {
            memcpy(out, in, count * sizeof *out);
            continue;
        }
        for (size_t row = 0; row < count; row++) {
            if (in[row] != 0 && texts[in[row]] == 0) {
                texts[in[row]] = tmk_timeline_intern(to, tmk_timeline_text(from, in[row]));
            }
            out[row] = texts[in[row]];
        }
    }
}

void tmk_timeline_append_closed(tmk_timeline *to, const tmk_timeline *from)
{
    g_autofree int64_t *texts = g_new0(int64_t, from->texts->len);
    const int64_t *states =
        tmk_timeline_column(from, TMK_SPANS, TMK_COLUMN(tmk_span_record, state));
    size_t spans = tmk_timeline_rows(from, TMK_SPANS);
    for (size_t first = 0, end = 0; first < spans; first = ++end) {
        while (end < spans && states[end] != TMK_SPAN_OPEN) {
            end++;
        }
        copy_rows(to, from, TMK_SPANS, first, end - first, texts);
    }
    for (tmk_timeline_table table = TMK_SPANS + 1; table < TMK_TIMELINE_TABLES; table++) {
        copy_rows(to, from, table, 0, tmk_timeline_rows(from, table), texts);
    }
}
