/* Takes layouts and batches in. A batch is decoded in full before anything of it is written, so
 * that a refusal leaves no trace and compaction meets no surprise. */
#include "storage/writer.h"

#include "schema/frame.h"
#include "schema/limits.h"
#include "storage/ledger.h"
#include "storage/open_spans.h"
#include "storage/reports.h"
#include "storage/timeline_summary.h"

enum {
    ID_BYTES = 16,
    MAX_LABELS = 256,
    MAX_SOURCES = 1024,
    MAX_BATCH_RECORDS = 1 << 20
};

typedef struct {
    GString *summary;
    tmk_range ts;
    size_t records;
    bool has_long_spans;
} checked_block;

typedef struct {
    tmk_store *store;
    const Telemark__V1__Batch *batch;
    int64_t shift_ns;
    GArray *spaces; /* Their ids. */
    tmk_range frame_ts;
    int64_t samples;
    GArray *blocks; /* Of checked_block. */
} checked_batch;

void tmk_receipt_clear(tmk_receipt *receipt)
{
    g_clear_pointer(&receipt->missing_layouts, g_array_unref);
    g_clear_pointer(&receipt->reason, g_free);
    receipt->outcome = 0;
}

static void refuse(tmk_receipt *receipt, const char *reason)
{
    tmk_receipt_clear(receipt);
    receipt->outcome = TMK_REFUSED;
    receipt->reason = g_strdup(reason);
}

bool tmk_store_add_layout(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                          GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(tmk_layout) layout = tmk_layout_unpack(data, size, &fault);
    if (layout == NULL) {
        refuse(receipt, fault->message);
    } else if (!tmk_catalog_add(store->catalog, layout)) {
        refuse(receipt, "a different layout has the same hash; rename a stream or a tile");
    } else {
        receipt->outcome = TMK_STORED;
    }
    return tmk_store_check(store, error);
}

static bool check_header(const Telemark__V1__Batch *batch, GError **fault)
{
    const Telemark__V1__Origin *origin = batch->origin;
    if (origin == NULL || origin->agent_id.len != ID_BYTES || origin->boot_id.len > ID_BYTES ||
        batch->sequence == 0 || batch->sequence >= INT64_MAX) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "a batch needs an origin with an agent id of %d bytes, and a sequence "
                        "number from 1 up",
                        ID_BYTES);
    }
    if (origin->host[0] == '\0' || strlen(origin->host) > TMK_MAX_NAME_BYTES) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "a host's name must have 1 to %d bytes; set --host", TMK_MAX_NAME_BYTES);
    }
    if (batch->n_sources > MAX_SOURCES ||
        (batch->host_info != NULL && batch->host_info->n_labels > MAX_LABELS)) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "a host may have at most %d sources and %d labels", MAX_SOURCES,
                        MAX_LABELS);
    }
    return true;
}

static void count_frame(const tmk_frame *frame, void *data)
{
    checked_batch *checked = data;
    tmk_range_widen(&checked->frame_ts, tmk_wrapping_add(frame->ts, checked->shift_ns));
    size_t cells = frame->layout->tile_count * frame->layout->space->stream_count;
    int64_t present = 0;
    for (size_t i = 0; i < cells; i++) {
        present += frame->present[i];
    }
    checked->samples += present;
}

static void note_missing(tmk_receipt *receipt, uint64_t hash)
{
    if (receipt->missing_layouts == NULL) {
        receipt->missing_layouts = g_array_new(FALSE, FALSE, sizeof hash);
    }
    g_array_append_val(receipt->missing_layouts, hash);
}

static bool check_frames(checked_batch *checked, tmk_receipt *receipt, GError **fault)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    if (!tmk_frame_block_split(checked->batch->frames.data, checked->batch->frames.len, groups,
                               fault)) {
        return false;
    }
    for (size_t i = 0, cells = 0; i < groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(groups, tmk_frame_group, i);
        int64_t space;
        tmk_layout *layout =
            tmk_catalog_layout(checked->store->catalog, group->layout_hash, &space);
        if (layout == NULL) {
            note_missing(receipt, group->layout_hash);
            continue;
        }
        cells += group->frame_count * layout->tile_count * layout->space->stream_count;
        if (cells > TMK_MAX_BATCH_CELLS) {
            return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                            "a batch may have at most %d cells; split it", TMK_MAX_BATCH_CELLS);
        }
        if (!tmk_frame_group_decode(group, layout, count_frame, checked, fault)) {
            return false;
        }
        g_array_append_val(checked->spaces, space);
    }
    return true;
}

static bool decode_block(const checked_batch *checked, size_t index, GError **fault)
{
    ProtobufCBinaryData bytes = checked->batch->timeline[index];
    tmk_timeline *block = checked->store->scratch;
    if (!tmk_timeline_decode(block, bytes.data, bytes.len, TMK_ALL_TABLES, fault)) {
        return false;
    }
    tmk_timeline_shift(block, checked->shift_ns);
    return true;
}

static checked_block describe_block(const tmk_timeline *block)
{
    checked_block described = {.summary = g_string_new(NULL),
                               .records = tmk_timeline_records(block)};
    described.ts = tmk_timeline_summarise(described.summary, block);
    const int64_t *states =
        tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, state));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        described.records -= states[row] == TMK_SPAN_OPEN;
        described.has_long_spans |= states[row] != TMK_SPAN_WHOLE;
    }
    return described;
}

static bool check_timeline(checked_batch *checked, GError **fault)
{
    const tmk_timeline *block = checked->store->scratch;
    for (size_t i = 0, records = 0, text_bytes = 0; i < checked->batch->n_timeline; i++) {
        if (!decode_block(checked, i, fault)) {
            return false;
        }
        records += tmk_timeline_records(block);
        text_bytes += tmk_timeline_text_bytes(block);
        if (records > MAX_BATCH_RECORDS || text_bytes > 4 * (size_t)TMK_MAX_BLOCK_STRING_BYTES) {
            return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                            "a batch may have at most %d timeline records and %d bytes of text; "
                            "split it",
                            MAX_BATCH_RECORDS, 4 * TMK_MAX_BLOCK_STRING_BYTES);
        }
        checked_block described = describe_block(block);
        g_array_append_val(checked->blocks, described);
    }
    return true;
}

static void journal(tmk_store *store, tmk_journal_entry *entry, ProtobufCBinaryData body)
{
    entry->id = ++store->state.journal_id;
    entry->body = tmk_reader_over(body.data, body.len);
    store->state.journal_bytes += (int64_t)body.len;
    tmk_range_join(&store->journalled_ts, entry->ts);
    tmk_journal_append(store->db, entry);
}

/* GLib hashes a pointer by its low half, so both numbers go into that. */
static void *pair_key(int64_t host, int64_t space)
{
    uint32_t mixed = (uint32_t)space ^ (uint32_t)host * 0x9e3779b1U;
    return GSIZE_TO_POINTER((uint64_t)host << 32 | mixed);
}

static void write_frames(const checked_batch *checked, tmk_journal_entry entry)
{
    tmk_store *store = checked->store;
    if (checked->spaces->len == 0) {
        return;
    }
    for (size_t i = 0; i < checked->spaces->len; i++) {
        int64_t space = g_array_index(checked->spaces, int64_t, i);
        if (g_hash_table_add(store->host_spaces, pair_key(entry.host, space))) {
            tmk_db_run(store->db, "INSERT OR IGNORE INTO tmk_host_spaces(host, space) VALUES(?, ?)",
                       TMK_INT(entry.host), TMK_INT(space));
        }
    }
    entry.kind = TMK_JOURNAL_FRAMES;
    entry.ts = checked->frame_ts;
    journal(store, &entry, checked->batch->frames);
    store->state.samples += checked->samples;
    tmk_range_join(&store->state.sample_ts, checked->frame_ts);
}

static void write_timeline(const checked_batch *checked, tmk_journal_entry entry)
{
    tmk_store *store = checked->store;
    entry.kind = TMK_JOURNAL_TIMELINE;
    for (size_t i = 0; i < checked->blocks->len; i++) {
        const checked_block *block = &g_array_index(checked->blocks, checked_block, i);
        /* A batch's only block is still in the scratch block. */
        if (block->has_long_spans &&
            (checked->blocks->len == 1 || decode_block(checked, i, NULL))) {
            tmk_open_spans_update(store->db, entry.host, checked->batch->origin->started_wall,
                                  &entry.origin, store->scratch);
        }
        if (block->records > 0) {
            entry.ts = block->ts;
            entry.summary = tmk_reader_over(block->summary->str, block->summary->len);
            journal(store, &entry, checked->batch->timeline[i]);
            store->state.records += (int64_t)block->records;
        }
    }
}

static void write_batch(const checked_batch *checked, tmk_ledger_place *place)
{
    tmk_store *store = checked->store;
    const Telemark__V1__Batch *batch = checked->batch;
    tmk_ledger_record(store->db, batch, place, checked->shift_ns, store->now.wall_ns);
    tmk_journal_entry entry = {.host = place->host,
                               .origin = {.arrival = store->state.arrival,
                                          .run = place->run,
                                          .sequence = (int64_t)batch->sequence},
                               .shift_ns = checked->shift_ns};
    write_frames(checked, entry);
    write_timeline(checked, entry);
    tmk_reports_add(store->db, place->host, store->state.arrival, checked->shift_ns, batch);
    store->state.batches++;
}

static void clear_block(void *block)
{
    g_string_free(((checked_block *)block)->summary, TRUE);
}

static bool add_batch(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                      GError **fault)
{
    if (size > TMK_MAX_BATCH_BYTES) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "a batch of %zu bytes is over the limit of %d; split it", size,
                        TMK_MAX_BATCH_BYTES);
    }
    g_autoptr(Telemark__V1__Batch) batch =
        tmk_message_unpack(&telemark__v1__batch__descriptor, data, size, fault);
    if (batch == NULL || !check_header(batch, fault)) {
        return false;
    }
    tmk_ledger_place place = tmk_ledger_find(store->db, batch);
    if (place.held) {
        receipt->outcome = TMK_DUPLICATE;
        return true;
    }
    g_autoptr(GArray) spaces = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(checked_block));
    g_array_set_clear_func(blocks, clear_block);
    checked_batch checked = {.store = store,
                             .batch = batch,
                             .shift_ns = batch->wall_offset,
                             .spaces = spaces,
                             .frame_ts = TMK_RANGE_NONE,
                             .blocks = blocks};
    if (!check_frames(&checked, receipt, fault) || !check_timeline(&checked, fault)) {
        return false;
    }
    receipt->outcome = receipt->missing_layouts != NULL ? TMK_NEEDS_LAYOUTS : TMK_STORED;
    if (receipt->outcome == TMK_STORED) {
        write_batch(&checked, &place);
    }
    return true;
}

bool tmk_store_add_batch(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                         GError **error)
{
    g_autoptr(GError) fault = NULL;
    if (!add_batch(store, data, size, receipt, &fault)) {
        refuse(receipt, fault->message);
    }
    return tmk_store_check(store, error);
}
