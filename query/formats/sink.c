#include "query/formats/sink.h"

#include "schema/bytes.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_WARNINGS = 10,
    MAX_SKIPPED_KINDS = 32,
    MAX_GAPS = 4096 /* They all travel in one batch. */
};

typedef struct {
    char *what;
    uint64_t count;
} skipped_kind;

struct tmk_sink {
    tmk_sink_settings settings;
    tmk_timeline *block;
    tmk_frame_writer *frames;
    tmk_sink_totals totals;
    skipped_kind skipped[MAX_SKIPPED_KINDS];
    size_t skipped_count;
    uint64_t unsaid_warnings;
};

static void clear_gap(void *data)
{
    tmk_sink_gap *gap = data;
    g_free(gap->source);
    g_free(gap->reason);
}

tmk_sink *tmk_sink_new(const tmk_sink_settings *settings)
{
    tmk_sink *sink = g_new0(tmk_sink, 1);
    sink->settings = *settings;
    sink->block = tmk_timeline_new();
    sink->frames = tmk_frame_writer_new();
    sink->totals.gaps = g_array_new(false, false, sizeof(tmk_sink_gap));
    g_array_set_clear_func(sink->totals.gaps, clear_gap);
    sink->totals.warnings = g_ptr_array_new_with_free_func(g_free);
    return sink;
}

void tmk_sink_free(tmk_sink *sink)
{
    if (sink == NULL) {
        return;
    }
    for (size_t i = 0; i < sink->skipped_count; i++) {
        g_free(sink->skipped[i].what);
    }
    tmk_timeline_free(sink->block);
    tmk_frame_writer_free(sink->frames);
    g_array_unref(sink->totals.gaps);
    g_ptr_array_unref(sink->totals.warnings);
    g_free(sink);
}

static void cover(tmk_sink_totals *totals, int64_t ts, int64_t dur)
{
    int64_t end = tmk_saturating_add(ts, MAX(dur, 0));
    totals->earliest = totals->has_times ? MIN(totals->earliest, ts) : ts;
    totals->latest = totals->has_times ? MAX(totals->latest, end) : end;
    totals->has_times = true;
}

static void count_table(tmk_sink *sink, tmk_timeline_table table)
{
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
    size_t rows = tmk_timeline_rows(sink->block, table);
    sink->totals.rows[table] += rows;
    if (shape->ts < 0 || table == TMK_THREADS) {
        return;
    }
    const int64_t *ts = tmk_timeline_column(sink->block, table, shape->ts);
    const int64_t *dur =
        shape->dur >= 0 ? tmk_timeline_column(sink->block, table, shape->dur) : NULL;
    for (size_t row = 0; row < rows; row++) {
        cover(&sink->totals, ts[row], dur != NULL ? dur[row] : 0);
    }
}

static bool flush_block(tmk_sink *sink, GError **error)
{
    if (tmk_timeline_records(sink->block) == 0) {
        tmk_timeline_clear(sink->block);
        return true;
    }
    tmk_timeline_shift(sink->block, sink->settings.shift_ns);
    for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
        count_table(sink, table);
    }
    bool taken = sink->settings.take_block == NULL ||
                 sink->settings.take_block(sink->block, sink->settings.data, error);
    tmk_timeline_clear(sink->block);
    return taken;
}

static bool flush_frames(tmk_sink *sink, GError **error)
{
    g_autoptr(GPtrArray) layouts = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_layout_unref);
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(sink->frames, layouts);
    return g_bytes_get_size(frames) == 0 ||
           sink->settings.take_frames(frames, layouts, sink->settings.data, error);
}

tmk_timeline *tmk_sink_block(tmk_sink *sink)
{
    return sink->block;
}

bool tmk_sink_flush_if_full(tmk_sink *sink, GError **error)
{
    return !tmk_timeline_is_full(sink->block) || flush_block(sink, error);
}

bool tmk_sink_add_frame(tmk_sink *sink, const tmk_frame *frame, GError **error)
{
    tmk_frame shifted = *frame;
    shifted.ts = tmk_saturating_add(frame->ts, sink->settings.shift_ns);
    cover(&sink->totals, shifted.ts, 0);
    size_t cells = frame->layout->tile_count * frame->layout->space->stream_count;
    for (size_t i = 0; i < cells; i++) {
        sink->totals.samples += frame->present[i] != 0;
    }
    if (sink->settings.take_frames == NULL) {
        return true;
    }
    tmk_frame_writer_add(sink->frames, &shifted);
    return !tmk_frame_writer_is_full(sink->frames) || flush_frames(sink, error);
}

static bool join_gaps(tmk_sink_gap *earlier, const tmk_sink_gap *later)
{
    if (strcmp(earlier->source, later->source) != 0) {
        return false;
    }
    int64_t end = MAX(tmk_saturating_add(earlier->ts, earlier->dur),
                      tmk_saturating_add(later->ts, later->dur));
    earlier->ts = MIN(earlier->ts, later->ts);
    if (__builtin_sub_overflow(end, earlier->ts, &earlier->dur)) {
        earlier->dur = INT64_MAX;
    }
    bool known = earlier->count >= 0 && later->count >= 0;
    earlier->count = known ? tmk_saturating_add(earlier->count, later->count) : -1;
    return true;
}

void tmk_sink_add_gap(tmk_sink *sink, int64_t ts, int64_t dur, const char *source, int64_t count,
                      const char *reason)
{
    GArray *gaps = sink->totals.gaps;
    tmk_sink_gap gap = {
        .ts = tmk_saturating_add(ts, sink->settings.shift_ns),
        .dur = MAX(dur, 0),
        .count = count,
        .source = g_utf8_make_valid(source, -1),
        .reason = g_utf8_make_valid(reason, -1),
    };
    cover(&sink->totals, gap.ts, gap.dur);
    /* Past the limit the counts stay exact, and the times get coarser. */
    for (size_t i = gaps->len; gaps->len >= MAX_GAPS && i > 0; i--) {
        if (join_gaps(&g_array_index(gaps, tmk_sink_gap, i - 1), &gap)) {
            clear_gap(&gap);
            return;
        }
    }
    g_array_append_val(gaps, gap);
}

uint64_t tmk_sink_id_base(const tmk_sink *sink)
{
    return sink->settings.id_base;
}

void tmk_sink_warn(tmk_sink *sink, const char *format, ...)
{
    if (sink->totals.warnings->len >= MAX_WARNINGS) {
        sink->unsaid_warnings++;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(sink->totals.warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void tmk_sink_tell_mended(tmk_sink *sink, uint64_t strings)
{
    if (strings > 0) {
        tmk_sink_warn(sink, "replaced bytes that are not UTF-8 text in %" PRIu64 " strings",
                      strings);
    }
}

void tmk_sink_skip(tmk_sink *sink, const char *what, uint64_t count)
{
    if (count == 0) {
        return;
    }
    for (size_t i = 0; i < sink->skipped_count; i++) {
        if (i == MAX_SKIPPED_KINDS - 1 || strcmp(sink->skipped[i].what, what) == 0) {
            sink->skipped[i].count += count;
            return;
        }
    }
    bool room = sink->skipped_count < MAX_SKIPPED_KINDS - 1;
    sink->skipped[sink->skipped_count++] =
        (skipped_kind){g_strdup(room ? what : "other things"), count};
}

bool tmk_sink_finish(tmk_sink *sink, GError **error)
{
    GPtrArray *warnings = sink->totals.warnings;
    if (sink->unsaid_warnings > 0) {
        g_ptr_array_add(warnings,
                        g_strdup_printf("%" PRIu64 " more warnings", sink->unsaid_warnings));
    }
    for (size_t i = 0; i < sink->skipped_count; i++) {
        g_ptr_array_add(warnings, g_strdup_printf("skipped %" PRIu64 " %s", sink->skipped[i].count,
                                                  sink->skipped[i].what));
    }
    return flush_block(sink, error) && flush_frames(sink, error);
}

const tmk_sink_totals *tmk_sink_get_totals(const tmk_sink *sink)
{
    return &sink->totals;
}
