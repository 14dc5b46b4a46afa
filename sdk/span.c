/* Spans. One is written once, when it ends. Until then it is shown in a cell, if one is free. */
#include "sdk/site.h"

enum {
    SPAN_WORDS = sizeof(sdk_span) / sizeof(uint64_t),
    ASYNC_PROBES = 32,
    /* No tap shows a span younger than SDK_OPEN_AFTER_NS, so one that ends well before that need
     * not ask, which costs a fence. */
    SURELY_UNSEEN_NS = SDK_OPEN_AFTER_NS / 2
};

typedef struct {
    sdk_span record;
    uint64_t id_base; /* Of its recording; 0 if it is not running. */
    uint32_t cell, name_size;
    char name[SDK_NAME_BYTES];
} async_span;

_Static_assert(sizeof(async_span) <= sizeof(tmk_async_span), "the caller has room for it");

SDK_INLINE uint64_t serial_of(const sdk_span *span)
{
    return sdk_pair_serial(span->id_name);
}

SDK_INLINE sdk_span make_span(sdk_naming naming, uint32_t flags)
{
    sdk_thread *thread = naming.thread;
    uint64_t parent = thread->depth > 0 ? serial_of(&thread->stack[thread->depth - 1].record) : 0;
    return (sdk_span){.head = sdk_make_head(SDK_SPAN, sizeof(sdk_span), flags, thread->tid),
                      .id_name = sdk_make_pair(sdk_next_serial(thread), naming.name),
                      .parent_category = sdk_make_pair(parent, naming.category),
                      .ts = sdk_clock_now(&thread->clock)};
}

/* Cells. A span has the same one in each buffer. */

static void spell_name(sdk_cell *cell, const char *name)
{
    uint64_t words[SDK_CELL_WORDS - SPAN_WORDS] = {0};
    sdk_copy_text(words, name, sizeof words);
    for (size_t i = 0; i < SDK_CELL_WORDS - SPAN_WORDS; i++) {
        SDK_STORE(cell->record[SPAN_WORDS + i], words[i]);
    }
}

SDK_INLINE void show(sdk_cell *cell, const sdk_span *span)
{
    SDK_STORE(cell->record[0], span->head);
    SDK_STORE(cell->record[1], span->id_name);
    SDK_STORE(cell->record[2], span->parent_category);
    SDK_STORE(cell->record[3], (uint64_t)span->ts);
    SDK_STORE(cell->tag, sdk_make_tag(serial_of(span), 0, SDK_CELL_OPEN));
}

static void show_everywhere(sdk_thread *thread, uint32_t index, const sdk_span *span,
                            const char *name)
{
    for (uint32_t i = 0; i < thread->outlet_count && index != SDK_NO_CELL; i++) {
        sdk_cell *cell = &thread->outlets[i].buffer.cells[index];
        if ((uint16_t)span->id_name == 0) {
            spell_name(cell, name);
        }
        show(cell, span);
    }
}

SDK_INLINE uint32_t take_lane_cell(sdk_thread *thread)
{
    uint32_t bit = (uint32_t)__builtin_ctz(thread->free_cells);
    thread->free_cells &= thread->free_cells - 1;
    return sdk_first_cell(thread->lane) + bit;
}

/* Only the first buffer, the system's, has a tap that makes spans park. */
static void recover_parked_cells(sdk_thread *thread)
{
    const sdk_cell *cells = thread->outlets[0].buffer.cells + sdk_first_cell(thread->lane);
    for (uint32_t left = thread->parked_cells; left != 0; left &= left - 1) {
        int bit = __builtin_ctz(left);
        if (SDK_LOAD(cells[bit].tag) == SDK_CELL_FREE) {
            thread->parked_cells &= ~(1U << bit);
            thread->free_cells |= 1U << bit;
        }
    }
}

static uint32_t take_async_cell(sdk_thread *thread, uint64_t serial)
{
    sdk_cell *cells = thread->outlets[0].buffer.cells;
    for (uint32_t probe = 0; probe < ASYNC_PROBES; probe++) {
        uint32_t index = sdk_hash_step(serial, probe) % SDK_ASYNC_CELLS;
        uint64_t tag = SDK_LOAD(cells[index].tag);
        if (tag == SDK_CELL_FREE && SDK_SWAP_IF(cells[index].tag, &tag, SDK_CELL_TAKEN)) {
            return index;
        }
    }
    return SDK_NO_CELL;
}

/* Ending. The cell is closed before the clock is read: a thread that is held up between the two
 * must not go on to believe that its span was too short to be seen. */

SDK_INLINE void close_cell(const sdk_thread *thread, sdk_cell *cell, const sdk_span *span)
{
    SDK_STORE(cell->tag, sdk_make_tag(serial_of(span), thread->lane, SDK_CELL_CLOSING));
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void stamp_end(sdk_thread *thread, sdk_span *span, uint32_t index)
{
    for (uint32_t i = 0; i < thread->outlet_count && index != SDK_NO_CELL; i++) {
        close_cell(thread, &thread->outlets[i].buffer.cells[index], span);
    }
    span->end = sdk_clock_now(&thread->clock);
}

/* The tap writes `seen` and then reads the tag, so at least one side learns of the other. */
static bool was_seen(sdk_cell *cell, const sdk_span *span)
{
    if (span->end - span->ts < SURELY_UNSEEN_NS) {
        return false;
    }
    SDK_ADD(cell->tag, 0);
    return __atomic_load_n(&cell->seen, __ATOMIC_SEQ_CST) == serial_of(span);
}

static void park(const sdk_outlet *outlet, sdk_cell *cell, const sdk_span *span)
{
    SDK_STORE(cell->record[0], span->head);
    SDK_STORE(cell->record[4], (uint64_t)span->end);
    SDK_STORE(cell->tag, sdk_make_tag(serial_of(span), 0, SDK_CELL_PARKED));
    SDK_ADD(outlet->buffer.header->parkings, 1);
}

/* Gives true if the span stays parked in its cell. The first buffer's cell is freed last, because
 * that lets another thread take the same one in both. */
static bool write_span(sdk_thread *thread, const sdk_span *span, uint32_t index, const void *tail,
                       size_t tail_size)
{
    bool parked = false;
    for (uint32_t i = thread->outlet_count; i-- > 0;) {
        sdk_outlet *outlet = &thread->outlets[i];
        sdk_cell *cell = index != SDK_NO_CELL ? &outlet->buffer.cells[index] : NULL;
        bool seen = i == 0 && cell != NULL && was_seen(cell, span);
        sdk_span record = *span;
        if (seen && (sdk_head_flags(record.head) & SDK_SPAN_STATE) == TMK_TRACE_WHOLE) {
            record.head = sdk_head_with_state(record.head, TMK_TRACE_ENDED);
        }
        bool written =
            (tail_size == 0 && sdk_outlet_try(outlet, &record, sizeof record)) ||
            tmk_sdk_write_to(thread, outlet, &(sdk_parts){&record, sizeof record, tail, tail_size});
        if (!written && seen) {
            park(outlet, cell, &record);
            parked = true;
            continue;
        }
        if (!written) {
            sdk_count_drop(&outlet->buffer, SDK_LOST_SPAN);
        }
        if (cell != NULL) {
            SDK_STORE(cell->tag, SDK_CELL_FREE);
        }
    }
    return parked;
}

/* The thread's stack. */

static sdk_open_span *find(sdk_thread *thread, int64_t id)
{
    for (uint32_t depth = thread != NULL ? thread->depth : 0; depth-- > 0;) {
        if (sdk_id(thread, serial_of(&thread->stack[depth].record)) == id) {
            return &thread->stack[depth];
        }
    }
    return NULL;
}

/* The tails lie in the order of the stack, so those of inner spans move up. */
static void add_args(sdk_thread *thread, sdk_open_span *span, const tmk_arg *args, size_t count)
{
    size_t inner_size = 0;
    for (const sdk_open_span *inner = span + 1; inner < thread->stack + thread->depth; inner++) {
        inner_size += inner->tail_size;
    }
    size_t room = SDK_TAILS_BYTES - thread->tails_size;
    room = room < SDK_TAIL_BYTES - span->tail_size ? room : SDK_TAIL_BYTES - span->tail_size;
    uint8_t *end = thread->tails + thread->tails_size - inner_size;
    size_t size = tmk_sdk_encode_args(inner_size == 0 ? end : thread->scratch, room, args, count,
                                      &span->arg_count);
    if (inner_size > 0) {
        memmove(end + size, end, inner_size);
        memcpy(end, thread->scratch, size);
    }
    span->tail_size += size;
    thread->tails_size += size;
}

/* Writes the innermost span, whose end is stamped. */
static void pop(sdk_thread *thread)
{
    sdk_open_span *span = &thread->stack[--thread->depth];
    thread->tails_size -= span->tail_size;
    bool parked = write_span(thread, &span->record, span->cell, thread->tails + thread->tails_size,
                             span->tail_size);
    if (span->cell != SDK_NO_CELL) {
        *(parked ? &thread->parked_cells : &thread->free_cells) |= 1U
                                                                   << span->cell % SDK_LANE_CELLS;
    }
}

static void end_innermost(sdk_thread *thread, uint32_t state)
{
    sdk_open_span *span = &thread->stack[thread->depth - 1];
    if (span->measured != 0) {
        tmk_arg args[SDK_MEASURES];
        size_t count = tmk_sdk_meter_since(&thread->meter, span->measured,
                                           thread->measure_starts[thread->depth - 1], args);
        add_args(thread, span, args, count);
    }
    span->record.head = sdk_head_with_state(span->record.head, state);
    stamp_end(thread, &span->record, span->cell);
    pop(thread);
}

static int64_t begin(sdk_naming naming, const char *name)
{
    sdk_thread *thread = naming.thread;
    if (thread == NULL) {
        return 0;
    }
    if (thread->depth == SDK_MAX_DEPTH ||
        (naming.name == 0 && thread->tails_size > SDK_TAILS_BYTES - SDK_NAME_BYTES)) {
        tmk_sdk_count_drop(thread->recording, SDK_LOST_SPAN);
        return 0;
    }
    if (thread->free_cells == 0) {
        recover_parked_cells(thread);
    }
    sdk_open_span *span = &thread->stack[thread->depth];
    *span = (sdk_open_span){.record = make_span(naming, 0),
                            .cell = thread->free_cells != 0 ? take_lane_cell(thread) : SDK_NO_CELL};
    if (naming.name == 0) {
        span->tail_size = sdk_copy_text(thread->tails + thread->tails_size, name, SDK_NAME_BYTES);
        thread->tails_size += span->tail_size;
    }
    thread->depth++;
    show_everywhere(thread, span->cell, &span->record, name);
    return sdk_id(thread, serial_of(&span->record));
}

int64_t tmk_span_begin(const char *category, const char *name)
{
    return begin(tmk_sdk_name(category, name, SDK_LOST_SPAN), name);
}

/* The usual case of `begin` is spelt out: a literal name, one buffer and a free cell. */
int64_t tmk_site_span_begin(tmk_site *site, const char *name)
{
    sdk_naming naming;
    if (SDK_UNLIKELY(!sdk_site_is_known(site, &naming) || naming.thread->outlet_count > 1 ||
                     naming.thread->free_cells == 0 || naming.thread->depth == SDK_MAX_DEPTH)) {
        return begin(tmk_sdk_name_site(site, name, SDK_LOST_SPAN), name);
    }
    sdk_thread *thread = naming.thread;
    sdk_span record = make_span(naming, 0);
    uint32_t cell = take_lane_cell(thread);
    thread->stack[thread->depth++] = (sdk_open_span){.record = record, .cell = cell};
    show(&thread->outlets[0].buffer.cells[cell], &record);
    return sdk_id(thread, serial_of(&record));
}

static __attribute__((noinline)) void end_with_inner_spans(sdk_thread *thread, int64_t id)
{
    const sdk_open_span *span = find(thread, id);
    while (span != NULL && thread->stack + thread->depth > span) {
        end_innermost(thread, TMK_TRACE_WHOLE);
    }
}

/* Likewise: the innermost span, short and bare, into one buffer's present chunk. */
void tmk_span_end(int64_t span)
{
    sdk_thread *thread = sdk_joined_thread();
    if (SDK_UNLIKELY(thread == NULL || thread->depth == 0)) {
        return;
    }
    sdk_open_span *top = &thread->stack[thread->depth - 1];
    if (SDK_UNLIKELY(sdk_id(thread, serial_of(&top->record)) != span || thread->outlet_count > 1 ||
                     top->cell == SDK_NO_CELL || top->measured != 0)) {
        end_with_inner_spans(thread, span);
        return;
    }
    sdk_outlet *outlet = &thread->outlets[0];
    sdk_cell *cell = &outlet->buffer.cells[top->cell];
    close_cell(thread, cell, &top->record);
    int64_t end = sdk_clock_now(&thread->clock);
    if (SDK_UNLIKELY(top->tail_size != 0 || end - top->record.ts >= SURELY_UNSEEN_NS ||
                     outlet->room < sizeof(sdk_span))) {
        top->record.end = end;
        pop(thread);
        return;
    }
    sdk_span *written = (sdk_span *)(outlet->chunk->bytes + outlet->filled);
    *written = top->record;
    written->end = end;
    sdk_outlet_commit(outlet, sizeof *written);
    SDK_STORE(cell->tag, SDK_CELL_FREE);
    thread->free_cells |= 1U << top->cell % SDK_LANE_CELLS;
    thread->depth--;
}

void tmk_sdk_abandon_spans(sdk_thread *thread)
{
    while (thread->depth > 0) {
        end_innermost(thread, TMK_TRACE_UNFINISHED);
    }
}

int64_t tmk_span_current(void)
{
    const sdk_thread *thread = sdk_joined_thread();
    if (thread == NULL || thread->depth == 0) {
        return 0;
    }
    return sdk_id(thread, serial_of(&thread->stack[thread->depth - 1].record));
}

void tmk_span_add_args(int64_t span, const tmk_arg *args, size_t count)
{
    sdk_thread *thread = sdk_joined_thread();
    sdk_open_span *found = find(thread, span);
    if (found != NULL) {
        add_args(thread, found, args, count);
    }
}

uint32_t tmk_span_measure(int64_t span, uint32_t counters)
{
    sdk_thread *thread = sdk_joined_thread();
    sdk_open_span *found = find(thread, span);
    if (found == NULL) {
        return 0;
    }
    uint32_t got =
        tmk_sdk_meter_read(&thread->meter, counters, thread->measure_starts[found - thread->stack]);
    found->measured |= got;
    return got;
}

int64_t tmk_async_begin(tmk_async_span *span, const char *category, const char *name)
{
    return tmk_async_begin_in(span, tmk_span_current(), category, name);
}

int64_t tmk_async_begin_in(tmk_async_span *span, int64_t parent, const char *category,
                           const char *name)
{
    sdk_naming naming = tmk_sdk_name(category, name, SDK_LOST_SPAN);
    sdk_thread *thread = naming.thread;
    async_span state = {0};
    if (thread != NULL) {
        state.record = make_span(naming, SDK_SPAN_ASYNC);
        uint64_t serial = (uint64_t)parent - thread->id_base;
        bool is_ours = sdk_pair_serial(sdk_make_pair(serial, 0)) == serial && parent != 0;
        state.record.parent_category = sdk_make_pair(is_ours ? serial : 0, naming.category);
        state.id_base = thread->id_base;
        state.cell = take_async_cell(thread, serial_of(&state.record));
        state.name_size = naming.name == 0 ? sdk_copy_text(state.name, name, SDK_NAME_BYTES) : 0;
        show_everywhere(thread, state.cell, &state.record, name);
    }
    memcpy(span, &state, sizeof state);
    return thread != NULL ? sdk_id(thread, serial_of(&state.record)) : 0;
}

void tmk_async_end(tmk_async_span *span, const tmk_arg *args, size_t count)
{
    async_span state;
    memcpy(&state, span, sizeof state);
    memset(span, 0, offsetof(async_span, name));
    sdk_thread *thread = state.id_base != 0 ? sdk_this_thread(SDK_LOST_SPAN) : NULL;
    if (thread == NULL || thread->id_base != state.id_base) {
        return;
    }
    stamp_end(thread, &state.record, state.cell);
    memcpy(thread->scratch, state.name, state.name_size);
    uint32_t arg_count = 0;
    size_t size = state.name_size + tmk_sdk_encode_args(thread->scratch + state.name_size,
                                                        SDK_TAIL_BYTES - state.name_size, args,
                                                        count, &arg_count);
    write_span(thread, &state.record, state.cell, thread->scratch, size);
}
