#include "schema/frame.h"

#include <string.h>

static size_t cell_count(const tmk_layout *layout)
{
    return layout->tile_count * layout->space->stream_count;
}

size_t tmk_frame_room_bytes(const tmk_layout *layout)
{
    return cell_count(layout) * (sizeof(tmk_cell) + 1) + layout->tile_count;
}

tmk_frame tmk_frame_in(void *room, tmk_layout *layout)
{
    size_t cells = cell_count(layout);
    tmk_frame frame = {.layout = layout, .cells = memset(room, 0, tmk_frame_room_bytes(layout))};
    frame.present = (uint8_t *)(frame.cells + cells);
    frame.tile_flags = frame.present + cells;
    return frame;
}

tmk_frame *tmk_frame_new(tmk_layout *layout)
{
    tmk_frame *frame = g_malloc(sizeof *frame + tmk_frame_room_bytes(layout));
    *frame = tmk_frame_in(frame + 1, tmk_layout_ref(layout));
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
