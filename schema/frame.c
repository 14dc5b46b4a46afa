#include "schema/frame.h"

#include <string.h>

static size_t cell_count(const tmk_layout *layout)
{
    return layout->tile_count * layout->space->stream_count;
}

tmk_frame *tmk_frame_new(tmk_layout *layout)
{
    size_t cells = cell_count(layout);
    tmk_frame *frame =
        g_malloc0(sizeof *frame + cells * (sizeof(tmk_cell) + 1) + layout->tile_count);
    frame->layout = tmk_layout_ref(layout);
    frame->cells = (tmk_cell *)(frame + 1);
    frame->present = (uint8_t *)(frame->cells + cells);
    frame->tile_flags = frame->present + cells;
    return frame;
}

void tmk_frame_free(tmk_frame *frame)
{
    g_clear_pointer(&frame->note, g_bytes_unref);
    tmk_layout_unref(frame->layout);
    g_free(frame);
}

void tmk_frame_clear(tmk_frame *frame)
{
    memset(frame->present, 0, cell_count(frame->layout));
    memset(frame->tile_flags, 0, frame->layout->tile_count);
    g_clear_pointer(&frame->note, g_bytes_unref);
}
