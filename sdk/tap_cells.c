/* The tap's reading of cells: the spans that are running, and those that ended with no room. */
#include "sdk/clock.h"
#include "sdk/tap_state.h"

typedef union {
    sdk_span span;
    uint64_t words[SDK_CELL_WORDS];
} cell_copy;

static uint32_t cells_in_use(const tmk_tap *tap)
{
    uint64_t lanes = SDK_LOAD(tap->buffer.header->lanes_used);
    return sdk_first_cell(lanes < tap->buffer.lane_count ? lanes : tap->buffer.lane_count);
}

static uint32_t state_of(uint64_t tag)
{
    return tag & SDK_CELL_STATE;
}

static uint64_t with_state(uint64_t tag, uint32_t state)
{
    return state == SDK_CELL_FREE ? 0 : (tag & ~(uint64_t)SDK_CELL_STATE) | state;
}

/* Gives false if the cell changed meanwhile. */
static bool copy_cell(const sdk_cell *cell, uint64_t tag, cell_copy *copy)
{
    for (size_t i = 0; i < SDK_CELL_WORDS; i++) {
        copy->words[i] = SDK_LOAD(cell->record[i]);
    }
    return __atomic_load_n(&cell->tag, __ATOMIC_SEQ_CST) == tag;
}

static void hand_over(tmk_tap *tap, cell_copy *copy, uint32_t state)
{
    sdk_head head = copy->span.head;
    size_t size = (uint16_t)copy->span.id_name == 0 ? sizeof *copy : sizeof copy->span;
    copy->span.head = sdk_make_head(SDK_SPAN, size, (sdk_head_flags(head) & SDK_SPAN_ASYNC) | state,
                                    sdk_head_tid(head));
    tmk_sdk_tap_decode(tap, copy, size);
}

static void drain_parked(tmk_tap *tap, sdk_cell *cell, uint64_t tag)
{
    cell_copy copy;
    if (copy_cell(cell, tag, &copy)) {
        bool unfinished = (sdk_head_flags(copy.span.head) & SDK_SPAN_STATE) == TMK_TRACE_UNFINISHED;
        hand_over(tap, &copy, unfinished ? TMK_TRACE_UNFINISHED : TMK_TRACE_ENDED);
        SDK_STORE(cell->tag, with_state(tag, SDK_CELL_DRAINED));
        tap->has_drained_cells = true;
    }
}

size_t tmk_sdk_tap_drain_cells(tmk_tap *tap, size_t budget_bytes)
{
    uint64_t parkings = SDK_LOAD(tap->buffer.header->parkings);
    if (parkings == tap->parkings) {
        return budget_bytes;
    }
    for (uint32_t i = 0, count = cells_in_use(tap); i < count; i++) {
        uint64_t tag = SDK_LOAD(tap->buffer.cells[i].tag);
        if (state_of(tag) == SDK_CELL_PARKED) {
            drain_parked(tap, &tap->buffer.cells[i], tag);
            if (budget_bytes <= sizeof(sdk_span)) {
                return 0;
            }
            budget_bytes -= sizeof(sdk_span);
        }
    }
    tap->parkings = parkings;
    return budget_bytes;
}

void tmk_sdk_tap_move_cells(tmk_tap *tap, uint32_t from, uint32_t to)
{
    for (uint32_t i = 0, count = cells_in_use(tap); i < count; i++) {
        uint64_t tag = SDK_LOAD(tap->buffer.cells[i].tag);
        if (state_of(tag) == from) {
            SDK_STORE(tap->buffer.cells[i].tag, with_state(tag, to));
        }
    }
}

/* Tells the writer first, and then makes sure that it had not yet begun to end the span. */
static bool mark_seen(sdk_cell *cell, uint64_t tag)
{
    __atomic_store_n(&cell->seen, tag >> 16, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&cell->tag, __ATOMIC_SEQ_CST) == tag;
}

void tmk_tap_visit_open(tmk_tap *tap, const tmk_trace_callbacks *callbacks, void *data)
{
    tmk_sdk_decoder_aim(&tap->decoder, callbacks, data);
    int64_t begun_by = sdk_read_clock(CLOCK_BOOTTIME) - SDK_OPEN_AFTER_NS;
    for (uint32_t i = 0, count = cells_in_use(tap); i < count; i++) {
        sdk_cell *cell = &tap->buffer.cells[i];
        uint64_t tag = SDK_LOAD(cell->tag);
        cell_copy copy;
        if (state_of(tag) == SDK_CELL_OPEN && copy_cell(cell, tag, &copy) &&
            copy.span.ts <= begun_by && mark_seen(cell, tag)) {
            hand_over(tap, &copy, TMK_TRACE_OPEN);
        }
    }
}

void tmk_sdk_tap_peek_open(tmk_tap *tap)
{
    for (uint32_t i = 0, count = cells_in_use(tap); i < count; i++) {
        uint64_t tag = SDK_LOAD(tap->buffer.cells[i].tag);
        cell_copy copy;
        if (state_of(tag) == SDK_CELL_OPEN && copy_cell(&tap->buffer.cells[i], tag, &copy)) {
            hand_over(tap, &copy, TMK_TRACE_OPEN);
        }
    }
}

/* A thread that was killed while it ended a span may or may not have written the record. */
static bool never_ended(const tmk_tap *tap, uint64_t tag)
{
    uint32_t lane = ((uint16_t)tag >> 3) % tap->buffer.lane_count;
    return state_of(tag) == SDK_CELL_OPEN ||
           (state_of(tag) == SDK_CELL_CLOSING && tap->last_serials[lane] != tag >> 16);
}

void tmk_tap_finish(tmk_tap *tap, const tmk_trace_callbacks *callbacks, void *data)
{
    tmk_tap_settle(tap, true);
    tmk_sdk_decoder_aim(&tap->decoder, callbacks, data);
    for (uint32_t i = 0, count = cells_in_use(tap); i < count; i++) {
        sdk_cell *cell = &tap->buffer.cells[i];
        uint64_t tag = SDK_LOAD(cell->tag);
        cell_copy copy;
        if (state_of(tag) == SDK_CELL_PARKED) {
            drain_parked(tap, cell, tag);
        } else if (never_ended(tap, tag) && copy_cell(cell, tag, &copy)) {
            hand_over(tap, &copy, TMK_TRACE_UNFINISHED);
        }
    }
}
