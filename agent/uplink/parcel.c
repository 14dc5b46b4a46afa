#include "agent/uplink/parcel.h"

static void free_part(void *data)
{
    tmk_parcel_part *part = data;
    g_bytes_unref(part->frames);
    g_bytes_unref(part->block);
    g_ptr_array_unref(part->layouts);
    g_free(part);
}

tmk_parcel *tmk_parcel_new(const char *source)
{
    tmk_parcel *parcel = g_new(tmk_parcel, 1);
    *parcel = (tmk_parcel){.source = source,
                           .parts = g_ptr_array_new_with_free_func(free_part),
                           .gaps = tmk_gaps_new(),
                           .frames = tmk_frame_writer_new()};
    return parcel;
}

void tmk_parcel_free(tmk_parcel *parcel)
{
    tmk_frame_writer_free(parcel->frames);
    g_ptr_array_unref(parcel->gaps);
    g_ptr_array_unref(parcel->parts);
    g_free(parcel);
}

static tmk_parcel_part *add_part(tmk_parcel *parcel)
{
    tmk_parcel_part *part = g_new0(tmk_parcel_part, 1);
    part->layouts = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_layout_unref);
    g_ptr_array_add(parcel->parts, part);
    return part;
}

static void finish_frames(tmk_parcel *parcel, tmk_parcel_part *part)
{
    part->frames = tmk_frame_writer_finish(parcel->frames, part->layouts);
    part->count += parcel->frame_count;
    parcel->frame_count = 0;
}

void tmk_parcel_add_frame(tmk_parcel *parcel, const tmk_frame *frame)
{
    tmk_frame_writer_add(parcel->frames, frame);
    parcel->frame_count++;
    if (tmk_frame_writer_is_full(parcel->frames)) {
        finish_frames(parcel, add_part(parcel));
    }
}

void tmk_parcel_add_timeline(tmk_parcel *parcel, const tmk_timeline *block)
{
    if (tmk_timeline_records(block) == 0) {
        return;
    }
    tmk_parcel_part *part = add_part(parcel);
    part->block = tmk_timeline_encode(block);
    part->count = (int64_t)tmk_timeline_records(block);
    const int64_t *states =
        tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, state));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        part->count -= states[row] == TMK_SPAN_OPEN;
    }
}

/* Frames that have not filled their block fit in one batch with a timeline block. */
bool tmk_parcel_close(tmk_parcel *parcel)
{
    GPtrArray *parts = parcel->parts;
    tmk_parcel_part *last = parts->len > 0 ? parts->pdata[parts->len - 1] : NULL;
    if (parcel->frame_count > 0) {
        finish_frames(parcel, last != NULL && last->frames == NULL ? last : add_part(parcel));
    } else if (last == NULL && parcel->gaps->len > 0) {
        add_part(parcel);
    }
    return parts->len > 0;
}

void tmk_parcel_clear(tmk_parcel *parcel)
{
    g_ptr_array_set_size(parcel->parts, 0);
    g_ptr_array_set_size(parcel->gaps, 0);
}
