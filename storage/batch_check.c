#include "storage/batch_check.h"

#include "schema/frame.h"
#include "schema/limits.h"
#include "storage/imports.h"
#include "storage/timeline_summary.h"

enum {
    ID_BYTES = 16,
    USUAL_SPACES = 32,
    MAX_LABELS = 256,
    MAX_SOURCES = 1024,
    MAX_BATCH_RECORDS = 1 << 20
};

bool tmk_batch_check_header(const Telemark__V1__Batch *batch, GError **fault)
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
    tmk_checked_batch *checked = data;
    int64_t shift_ns = tmk_clock_map_shift(checked->clock, frame->ts);
    checked->frames_bend |= shift_ns != checked->clock->shift_ns;
    tmk_range_widen(&checked->frame_ts, tmk_wrapping_add(frame->ts, shift_ns));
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

/* An import goes in whole or not at all. */
static bool leave_out(tmk_checked_batch *checked, const tmk_frame_group *group, tmk_layout *layout,
                      const char *reason, GError **fault)
{
    if (tmk_is_import(checked->batch)) {
        return tmk_fail(fault, TMK_RESOURCE_EXHAUSTED, "%s", reason);
    }
    tmk_checked_batch apart = *checked;
    apart.frame_ts = TMK_RANGE_NONE;
    if (!tmk_frame_group_decode(group, layout, count_frame, &apart, fault)) {
        return false;
    }
    if (checked->excess == NULL) {
        ProtobufCBinaryData block = checked->batch->frames;
        checked->excess = tmk_excess_new(tmk_reader_over(block.data, block.len));
    }
    tmk_excess_cut(checked->excess, group, layout->space->name, apart.frame_ts, reason);
    return true;
}

static bool check_group(tmk_checked_batch *checked, const tmk_frame_group *group,
                        tmk_layout *layout, int64_t space, GError **fault)
{
    int64_t arrival = checked->store->state.arrival;
    tmk_catalog_use(checked->store->catalog, group->layout_hash, arrival);
    const char *refusal = checked->allowance != NULL
                              ? tmk_allowance_admit(checked->allowance, layout, arrival)
                              : NULL;
    if (refusal != NULL) {
        return leave_out(checked, group, layout, refusal, fault);
    }
    g_array_append_val(checked->spaces, space);
    return tmk_frame_group_decode(group, layout, count_frame, checked, fault);
}

typedef struct {
    tmk_clock_map *clock;
    tmk_frame_writer *writer;
} frame_bender;

static void bend_frame(const tmk_frame *frame, void *data)
{
    frame_bender *bender = data;
    tmk_frame bent = *frame;
    bent.ts = tmk_wrapping_add(frame->ts, tmk_clock_map_bend(bender->clock, frame->ts));
    tmk_frame_writer_add(bender->writer, &bent);
}

static tmk_reader admitted_frames(const tmk_checked_batch *checked)
{
    ProtobufCBinaryData sent = checked->batch->frames;
    return checked->excess != NULL ? tmk_excess_rest(checked->excess)
                                   : tmk_reader_over(sent.data, sent.len);
}

/* The frames have been checked. */
static GBytes *bend_frames(const tmk_checked_batch *checked)
{
    tmk_reader block = admitted_frames(checked);
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    tmk_frame_block_split(block.at, block.left, groups, NULL);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    for (size_t i = 0; i < groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(groups, tmk_frame_group, i);
        int64_t space;
        tmk_layout *layout =
            tmk_catalog_layout(checked->store->catalog, group->layout_hash, &space);
        if (layout != NULL) {
            tmk_frame_group_decode(group, layout, bend_frame,
                                   &(frame_bender){checked->clock, writer}, NULL);
        }
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static bool check_frames(tmk_checked_batch *checked, tmk_receipt *receipt, GError **fault)
{
    g_autoptr(GArray) groups =
        g_array_sized_new(FALSE, FALSE, sizeof(tmk_frame_group), USUAL_SPACES);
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
        if (!check_group(checked, group, layout, space, fault)) {
            return false;
        }
    }
    if (checked->frames_bend) {
        checked->bent_frames = bend_frames(checked);
    }
    return true;
}

static bool decode(const tmk_checked_batch *checked, size_t index, bool *bends, GError **fault)
{
    ProtobufCBinaryData bytes = checked->batch->timeline[index];
    tmk_timeline *block = checked->store->scratch;
    if (!tmk_timeline_decode(block, bytes.data, bytes.len, TMK_ALL_TABLES, fault)) {
        return false;
    }
    *bends = tmk_clock_map_bend_timeline(checked->clock, block);
    return true;
}

bool tmk_checked_batch_decode(const tmk_checked_batch *checked, size_t index, GError **fault)
{
    bool bends;
    if (!decode(checked, index, &bends, fault)) {
        return false;
    }
    tmk_timeline_shift(checked->store->scratch, checked->clock->shift_ns);
    return true;
}

static tmk_checked_block describe_block(const tmk_timeline *block)
{
    tmk_checked_block described = {.summary = g_string_new(NULL),
                                   .records = tmk_timeline_records(block)};
    described.part = tmk_timeline_part_of(block, (tmk_origin){0});
    described.ts = tmk_timeline_summarise(described.summary, block);
    const int64_t *states =
        tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, state));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        described.records -= states[row] == TMK_SPAN_OPEN;
        described.has_open_spans |= states[row] == TMK_SPAN_OPEN;
        described.has_ended_spans |= states[row] == TMK_SPAN_ENDED;
    }
    return described;
}

static bool check_timeline(tmk_checked_batch *checked, GError **fault)
{
    tmk_timeline *block = checked->store->scratch;
    for (size_t i = 0, records = 0, text_bytes = 0; i < checked->batch->n_timeline; i++) {
        bool bends;
        if (!decode(checked, i, &bends, fault)) {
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
        /* What was not checked is not kept, or an upgrade would bring it to light. */
        ProtobufCBinaryData sent = checked->batch->timeline[i];
        bool is_newer = tmk_timeline_has_unknown(sent.data, sent.len, &checked->unknown_records);
        GBytes *rewritten = bends || is_newer ? tmk_timeline_encode(block) : NULL;
        tmk_timeline_shift(block, checked->clock->shift_ns);
        tmk_checked_block described = describe_block(block);
        described.rewritten = rewritten;
        g_array_append_val(checked->blocks, described);
    }
    return true;
}

static void clear_block(void *block)
{
    g_string_free(((tmk_checked_block *)block)->summary, TRUE);
    g_bytes_unref(((tmk_checked_block *)block)->rewritten);
}

bool tmk_batch_check(tmk_checked_batch *checked, tmk_receipt *receipt, GError **fault)
{
    checked->spaces = g_array_sized_new(FALSE, FALSE, sizeof(int64_t), USUAL_SPACES);
    checked->frame_ts = TMK_RANGE_NONE;
    checked->blocks = g_array_new(FALSE, FALSE, sizeof(tmk_checked_block));
    g_array_set_clear_func(checked->blocks, clear_block);
    return check_frames(checked, receipt, fault) && check_timeline(checked, fault);
}

void tmk_checked_batch_clear(tmk_checked_batch *checked)
{
    g_clear_pointer(&checked->spaces, g_array_unref);
    g_clear_pointer(&checked->excess, tmk_excess_free);
    g_clear_pointer(&checked->blocks, g_array_unref);
    g_clear_pointer(&checked->bent_frames, g_bytes_unref);
}

static tmk_reader body_of(tmk_reader sent, GBytes *bent)
{
    return bent != NULL ? tmk_reader_over(g_bytes_get_data(bent, NULL), g_bytes_get_size(bent))
                        : sent;
}

tmk_journal_entry tmk_checked_batch_entry(const tmk_checked_batch *checked,
                                          const tmk_ledger_place *place, size_t block)
{
    const Telemark__V1__Batch *batch = checked->batch;
    tmk_journal_entry entry = {.host = place->host,
                               .kind = TMK_JOURNAL_FRAMES,
                               .origin = {.arrival = checked->store->state.arrival,
                                          .run = place->run,
                                          .sequence = (int64_t)batch->sequence},
                               .shift_ns = checked->clock->shift_ns,
                               .ts = checked->frame_ts,
                               .body = body_of(admitted_frames(checked), checked->bent_frames)};
    if (block != TMK_FRAME_BLOCK) {
        const tmk_checked_block *described =
            &g_array_index(checked->blocks, tmk_checked_block, block);
        entry.kind = TMK_JOURNAL_TIMELINE;
        entry.ts = described->ts;
        entry.summary = tmk_reader_over(described->summary->str, described->summary->len);
        ProtobufCBinaryData sent = batch->timeline[block];
        entry.body = body_of(tmk_reader_over(sent.data, sent.len), described->rewritten);
    }
    return entry;
}
