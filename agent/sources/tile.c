#include "agent/sources/tile.h"

struct tmk_tile_cell {
    tmk_cell raw;
    bool is_set;
    tmk_counter counter;
};

tmk_tile *tmk_tile_new(const char *name)
{
    size_t length = strlen(name);
    tmk_tile *tile = g_malloc0(sizeof *tile + length + 1);
    tile->name_length = length;
    memcpy(tile->name, name, length + 1);
    return tile;
}

void tmk_tile_free(tmk_tile *tile)
{
    g_free(tile->cells);
    g_free(tile);
}

void tmk_tile_begin(tmk_tile *tile, size_t field_count)
{
    if (tile->cells == NULL) {
        tile->cells = g_new0(tmk_tile_cell, field_count);
    }
    for (size_t i = 0; i < field_count; i++) {
        tile->cells[i].is_set = false;
    }
}

void tmk_tile_set(tmk_tile *tile, size_t field, uint64_t raw)
{
    if (tile != NULL) {
        tile->cells[field].raw.integer = (int64_t)raw;
        tile->cells[field].is_set = true;
    }
}

void tmk_tile_set_real(tmk_tile *tile, size_t field, double value)
{
    if (tile != NULL) {
        tile->cells[field].raw.real = value;
        tile->cells[field].is_set = true;
    }
}

void tmk_tile_identify(tmk_tile *tile, uint64_t identity)
{
    if (tile != NULL && tile->identity != identity) {
        tile->identity = identity;
        tile->continues = false;
    }
}

static tmk_counter_verdict convert(tmk_tile_cell *cell, const tmk_field *field, int64_t now_ns,
                                   tmk_cell *value)
{
    uint64_t raw = (uint64_t)cell->raw.integer;
    if (field->stream.real && field->stream.kind == TMK_CUMULATIVE) {
        tmk_counter_verdict verdict = tmk_counter_advance_real(&cell->counter, cell->raw.real);
        value->real = cell->counter.real_total;
        return verdict;
    }
    if (field->stream.real || field->is_signed) {
        *value = cell->raw;
        return TMK_COUNTER_GOOD;
    }
    if (field->stream.kind != TMK_CUMULATIVE) {
        return tmk_field_scale(field, raw, &value->integer) ? TMK_COUNTER_GOOD
                                                            : TMK_COUNTER_IMPOSSIBLE;
    }
    tmk_counter_verdict verdict = tmk_counter_advance(&cell->counter, field, raw, now_ns);
    value->integer = cell->counter.total;
    return verdict;
}

/* Gives false, with the row half written, on finding that the tile has been reset. */
static bool write_cells(tmk_tile *tile, const tmk_source_context *context, tmk_frame *frame)
{
    size_t first = tmk_frame_index(frame, tile->row, 0);
    for (size_t i = 0; i < context->field_count; i++) {
        tmk_cell value = {0};
        bool present = tile->cells[i].is_set;
        if (present) {
            tmk_counter_verdict verdict =
                convert(&tile->cells[i], &context->fields[i], context->now_ns, &value);
            if (verdict == TMK_COUNTER_RESET) {
                return false;
            }
            if (verdict == TMK_COUNTER_IMPOSSIBLE) {
                frame->tile_flags[tile->row] |= TMK_TILE_SUSPECT;
                present = false;
            }
        }
        frame->cells[first + i] = present ? value : (tmk_cell){0};
        frame->present[first + i] = present;
    }
    return true;
}

void tmk_tile_write(tmk_tile *tile, const tmk_source_context *context, tmk_frame *frame)
{
    frame->tile_flags[tile->row] = 0;
    if (tile->continues && write_cells(tile, context, frame)) {
        return;
    }
    /* When one counter has been reset, the thing behind the name is new: what looked like a wrap or
     * an increase in its other counters is neither. */
    for (size_t i = 0; i < context->field_count; i++) {
        tile->cells[i].counter = (tmk_counter){0};
    }
    frame->tile_flags[tile->row] = TMK_TILE_BASELINE;
    tile->continues = write_cells(tile, context, frame);
}
