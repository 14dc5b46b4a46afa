#include "sdk/clock.h"
#include "sdk/tap_state.h"

#include <stdlib.h>

/* More drops than this between two drains can only be a scribble. */
#define MAX_NEW_DROPS (UINT64_C(1) << 44)

_Static_assert(sizeof((sdk_header *)0)->token == TMK_TAP_TOKEN_BYTES, "the token has a place");

/* The ticket is written first: a later tap that finds one past the tail finishes the job. */
static void give_back(tmk_tap *tap, uint16_t index)
{
    const sdk_buffer *buffer = &tap->buffer;
    SDK_STORE(buffer->marks[index].ticket, tap->tail);
    SDK_STORE(buffer->marks[index].released, 0);
    SDK_STORE(buffer->marks[index].prepared, 0);
    SDK_STORE(buffer->chunks[index].filled, 0);
    tap->queue[tap->tail % buffer->chunk_count] = index;
    SDK_STORE(buffer->queue[tap->tail % buffer->chunk_count], index);
    SDK_STORE(buffer->header->tail, ++tap->tail);
}

static int by_ticket(const void *left, const void *right)
{
    uint64_t a = ((const sdk_taken_chunk *)left)->ticket;
    uint64_t b = ((const sdk_taken_chunk *)right)->ticket;
    return (a > b) - (a < b);
}

static uint16_t as_offset(uint32_t mark)
{
    return mark <= SDK_CHUNK_ROOM && mark % 8 == 0 ? mark : SDK_CHUNK_DONE;
}

/* Learns from the tickets which chunks are taken and which wait in the queue. */
static bool find_chunks(tmk_tap *tap)
{
    const sdk_buffer *buffer = &tap->buffer;
    uint32_t count = buffer->chunk_count;
    tap->head = SDK_LOAD(buffer->header->head);
    tap->tail = SDK_LOAD(buffer->header->tail);
    for (uint32_t i = 0; i < count; i++) {
        tap->taken[i] = (sdk_taken_chunk){SDK_LOAD(buffer->marks[i].ticket), i,
                                          as_offset(SDK_LOAD(buffer->marks[i].released)),
                                          as_offset(SDK_LOAD(buffer->marks[i].prepared))};
    }
    qsort(tap->taken, count, sizeof *tap->taken, by_ticket);
    for (uint32_t i = 1; i < count; i++) {
        if (tap->taken[i].ticket == tap->taken[i - 1].ticket) {
            return false;
        }
    }
    bool half_given_back = tap->taken[count - 1].ticket == tap->tail;
    count -= half_given_back;
    if (tap->tail > INT64_MAX || tap->head > tap->tail || tap->tail - tap->head > count) {
        return false;
    }
    tap->taken_count = count - (tap->tail - tap->head);
    for (uint32_t i = tap->taken_count; i < count; i++) {
        uint64_t ticket = tap->head + (i - tap->taken_count);
        if (tap->taken[i].ticket != ticket) {
            return false;
        }
        tap->queue[ticket % buffer->chunk_count] = tap->taken[i].index;
    }
    if (half_given_back) {
        give_back(tap, tap->taken[count].index);
    }
    return true;
}

static void recover(tmk_tap *tap)
{
    const sdk_header *header = tap->buffer.header;
    uint64_t phase = SDK_LOAD(header->phase);
    memcpy(tap->token, header->token, sizeof tap->token);
    tap->in_doubt = true;
    if (phase != SDK_PHASE_PREPARED) {
        tmk_tap_settle(tap, phase == SDK_PHASE_RELEASING);
    }
}

tmk_tap *tmk_sdk_tap_open(const sdk_buffer *buffer, const char **why)
{
    *why = "there is no memory to read its buffer";
    tmk_tap *tap = calloc(1, sizeof *tap);
    if (tap == NULL) {
        return NULL;
    }
    tap->buffer = *buffer;
    tap->queue = calloc(buffer->chunk_count, sizeof *tap->queue);
    tap->taken = calloc(buffer->chunk_count, sizeof *tap->taken);
    tap->last_serials = calloc(buffer->lane_count, sizeof *tap->last_serials);
    if (tap->queue == NULL || tap->taken == NULL || tap->last_serials == NULL) {
        tmk_tap_close(tap);
        return NULL;
    }
    if (!find_chunks(tap)) {
        *why = "its buffer is damaged";
        tmk_tap_close(tap);
        return NULL;
    }
    sdk_origin origin = buffer->header->identity.origin;
    int64_t now = sdk_read_clock(CLOCK_BOOTTIME);
    origin.start_ts = origin.start_ts < now ? origin.start_ts : now;
    tmk_sdk_decoder_init(&tap->decoder, &origin);
    tap->decoder.live_texts = buffer->texts;
    recover(tap);
    *why = NULL;
    return tap;
}

tmk_tap *tmk_tap_attach(int descriptor, const char **why)
{
    sdk_buffer buffer;
    *why = tmk_sdk_buffer_map(&buffer, descriptor);
    if (*why != NULL) {
        return NULL;
    }
    tmk_tap *tap = tmk_sdk_tap_open(&buffer, why);
    if (tap == NULL) {
        tmk_sdk_buffer_unmap(&buffer);
        return NULL;
    }
    tap->owns_mapping = true;
    return tap;
}

void tmk_tap_close(tmk_tap *tap)
{
    if (tap == NULL) {
        return;
    }
    if (tap->owns_mapping) {
        tmk_sdk_buffer_unmap(&tap->buffer);
    }
    tmk_sdk_decoder_clear(&tap->decoder);
    free(tap->copy.bytes);
    free(tap->queue);
    free(tap->taken);
    free(tap->last_serials);
    free(tap);
}

int64_t tmk_tap_released_ts(const tmk_tap *tap)
{
    return SDK_LOAD(tap->buffer.header->released_ts);
}

const tmk_trace_origin *tmk_tap_origin(const tmk_tap *tap)
{
    return &tap->decoder.origin;
}

/* Draining. */

void tmk_sdk_tap_decode(tmk_tap *tap, const void *records, size_t size)
{
    if (tap->owns_mapping) { /* Our own process needs no watching, and reads the same each time. */
        tap->decoder.latest_ts = sdk_read_clock(CLOCK_BOOTTIME);
    }
    if (records == NULL || tmk_sdk_decode(&tap->decoder, records, size) != 0) {
        tap->damaged++;
    } else if (tap->on_records != NULL) {
        tap->on_records(records, size, tap->decoder.data);
    }
}

static void follow_head(tmk_tap *tap)
{
    uint64_t head = SDK_LOAD(tap->buffer.header->head);
    if (head < tap->head || head > tap->tail) {
        tap->damaged++;
        SDK_STORE(tap->buffer.header->head, tap->head);
        return;
    }
    for (; tap->head < head; tap->head++) {
        tap->taken[tap->taken_count++] = (sdk_taken_chunk){
            .ticket = tap->head, .index = tap->queue[tap->head % tap->buffer.chunk_count]};
    }
}

/* A record that fills several chunks, which were taken together. Gives the bytes read. */
static size_t drain_run(tmk_tap *tap, sdk_taken_chunk *first, size_t size)
{
    size_t count = (size + SDK_CHUNK_ROOM - 1) / SDK_CHUNK_ROOM;
    bool fits = size <= SDK_MAX_RECORD_BYTES &&
                count <= (size_t)(tap->taken + tap->taken_count - first) && count > 1;
    for (size_t i = 0; fits && i < count; i++) {
        fits = first[i].drained == 0;
    }
    first->drained = SDK_CHUNK_DONE;
    if (!fits) {
        tap->damaged++;
        return SDK_CHUNK_BYTES;
    }
    uint8_t *copy = tmk_sdk_scratch(&tap->copy, count * SDK_CHUNK_ROOM);
    for (size_t i = 0; i < count; i++) {
        if (copy != NULL) {
            memcpy(copy + i * SDK_CHUNK_ROOM, tap->buffer.chunks[first[i].index].bytes,
                   SDK_CHUNK_ROOM);
        }
        first[i].drained = SDK_CHUNK_DONE;
    }
    tmk_sdk_tap_decode(tap, copy, size);
    return size;
}

static size_t drain_stretch(tmk_tap *tap, sdk_taken_chunk *taken, uint32_t filled)
{
    size_t end = filled & SDK_CHUNK_SIZE_MASK;
    if (end > SDK_CHUNK_ROOM || end < taken->drained || end % 8 != 0) {
        tap->damaged++;
        taken->drained = SDK_CHUNK_DONE;
        return SDK_CHUNK_BYTES;
    }
    size_t size = end - taken->drained;
    if (size > 0) {
        uint64_t copy[SDK_CHUNK_ROOM / 8];
        memcpy(copy, tap->buffer.chunks[taken->index].bytes + taken->drained, size);
        __atomic_signal_fence(
            __ATOMIC_SEQ_CST); /* The compiler must not read the original again. */
        tmk_sdk_tap_decode(tap, copy, size);
    }
    taken->drained = (filled & SDK_CHUNK_SEALED) != 0 ? SDK_CHUNK_DONE : end;
    return size;
}

static size_t drain_chunk(tmk_tap *tap, sdk_taken_chunk *taken)
{
    const sdk_chunk *chunk = &tap->buffer.chunks[taken->index];
    uint32_t filled = SDK_LOAD(chunk->filled);
    tap->decoder.last_serial = 0;
    size_t size = (filled & SDK_CHUNK_LARGE) != 0
                      ? drain_run(tap, taken, filled & SDK_CHUNK_SIZE_MASK)
                      : drain_stretch(tap, taken, filled);
    if (tap->decoder.last_serial != 0) {
        tap->last_serials[SDK_LOAD(chunk->lane) % tap->buffer.lane_count] =
            tap->decoder.last_serial;
    }
    return size;
}

static void report_loss(tmk_tap *tap)
{
    uint64_t fresh[SDK_LOSS_KINDS];
    for (int kind = 0; kind < SDK_LOSS_KINDS; kind++) {
        uint64_t total = SDK_LOAD(tap->buffer.header->dropped[kind]);
        fresh[kind] = total - tap->dropped[kind];
        tap->dropped[kind] = total;
        if (fresh[kind] > MAX_NEW_DROPS) {
            fresh[kind] = 0;
            tap->damaged++;
        }
    }
    tmk_trace_loss loss = {fresh[SDK_LOST_SPAN], fresh[SDK_LOST_RECORD], fresh[SDK_LOST_FRAME],
                           tap->damaged};
    tap->damaged = 0;
    if ((loss.spans | loss.records | loss.frames | loss.damaged) != 0 &&
        tap->decoder.callbacks.on_loss != NULL) {
        tap->decoder.callbacks.on_loss(&loss, tap->decoder.data);
    }
}

/* The head is read once, before any chunk. A thread's next chunk is then read only if its previous
 * one was complete, which keeps its records in order. */
bool tmk_tap_drain(tmk_tap *tap, size_t budget_bytes, const tmk_trace_callbacks *callbacks,
                   void *data)
{
    tmk_tap_settle(tap, true);
    tmk_sdk_decoder_aim(&tap->decoder, callbacks, data);
    uint64_t flush = SDK_LOAD(tap->buffer.header->flushes_asked);
    follow_head(tap);
    if (tap->flush_asked == tap->flush_drained) {
        tap->flush_asked = flush;
        tap->flush_ticket = tap->head;
    }
    size_t left = tmk_sdk_tap_drain_cells(tap, budget_bytes > 0 ? budget_bytes : 1);
    uint32_t next = 0;
    for (; next < tap->taken_count && left > 0; next++) {
        if (tap->taken[next].drained != SDK_CHUNK_DONE) {
            size_t size = drain_chunk(tap, &tap->taken[next]);
            left -= size < left ? size : left;
        }
    }
    if (left > 0) {
        tap->flush_drained = tap->flush_asked = flush;
    } else if (next > 0 &&
               (next == tap->taken_count || tap->taken[next].ticket >= tap->flush_ticket)) {
        tap->flush_drained = tap->flush_asked;
    }
    report_loss(tap);
    return left == 0;
}

/* Releasing, in two steps. Each can be repeated by the next tap if this one dies half way. */

static void note_progress(tmk_tap *tap)
{
    for (uint32_t i = 0; i < tap->taken_count; i++) {
        sdk_taken_chunk *taken = &tap->taken[i];
        if (taken->prepared != taken->drained) {
            taken->prepared = taken->drained;
            SDK_STORE(tap->buffer.marks[taken->index].prepared, taken->prepared);
        }
    }
    for (int kind = 0; kind < SDK_LOSS_KINDS; kind++) {
        SDK_STORE(tap->buffer.header->dropped_prepared[kind], tap->dropped[kind]);
    }
    if (tap->has_drained_cells) {
        tmk_sdk_tap_move_cells(tap, SDK_CELL_DRAINED, SDK_CELL_PREPARED);
        tap->has_drained_cells = false;
        tap->has_prepared_cells = true;
    }
    tap->flush_prepared = tap->flush_drained;
}

static void commit_progress(tmk_tap *tap)
{
    sdk_header *header = tap->buffer.header;
    SDK_STORE(header->phase, SDK_PHASE_RELEASING);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < tap->taken_count; i++) {
        sdk_taken_chunk taken = tap->taken[i];
        if (taken.prepared == SDK_CHUNK_DONE) {
            give_back(tap, taken.index);
        } else {
            SDK_STORE(tap->buffer.marks[taken.index].released, taken.prepared);
            tap->taken[kept++] = taken;
        }
    }
    tap->taken_count = kept;
    for (int kind = 0; kind < SDK_LOSS_KINDS; kind++) {
        SDK_STORE(header->dropped_released[kind], SDK_LOAD(header->dropped_prepared[kind]));
    }
    if (tap->has_prepared_cells) {
        tmk_sdk_tap_move_cells(tap, SDK_CELL_PREPARED, SDK_CELL_FREE);
        tap->has_prepared_cells = false;
    }
    SDK_STORE(header->phase, SDK_PHASE_IDLE);
    tap->is_prepared = false;
}

void tmk_tap_prepare(tmk_tap *tap, const uint8_t token[TMK_TAP_TOKEN_BYTES])
{
    tmk_tap_settle(tap, true);
    SDK_STORE(tap->buffer.header->phase, SDK_PHASE_IDLE);
    note_progress(tap);
    memcpy(tap->buffer.header->token, token, TMK_TAP_TOKEN_BYTES);
    SDK_STORE(tap->buffer.header->phase, SDK_PHASE_PREPARED);
    tap->is_prepared = true;
}

void tmk_tap_release(tmk_tap *tap)
{
    tmk_tap_settle(tap, true);
    if (!tap->is_prepared) {
        note_progress(tap);
    }
    commit_progress(tap);
    SDK_STORE(tap->buffer.header->released_ts, sdk_read_clock(CLOCK_BOOTTIME));
    if (tap->flush_prepared != 0) {
        SDK_STORE(tap->buffer.header->flushes_done, tap->flush_prepared);
    }
}

bool tmk_tap_in_doubt(const tmk_tap *tap, uint8_t token[TMK_TAP_TOKEN_BYTES])
{
    if (tap->in_doubt) {
        memcpy(token, tap->token, TMK_TAP_TOKEN_BYTES);
    }
    return tap->in_doubt;
}

/* Until now each chunk's `drained` is what the last tap released, and `prepared` what it noted. */
void tmk_tap_settle(tmk_tap *tap, bool kept)
{
    if (!tap->in_doubt) {
        return;
    }
    tap->in_doubt = false;
    sdk_header *header = tap->buffer.header;
    SDK_STORE(header->phase, kept ? SDK_PHASE_RELEASING : SDK_PHASE_IDLE);
    for (uint32_t i = 0; i < tap->taken_count && kept; i++) {
        tap->taken[i].drained = tap->taken[i].prepared;
    }
    for (int kind = 0; kind < SDK_LOSS_KINDS; kind++) {
        tap->dropped[kind] = kept ? SDK_LOAD(header->dropped_prepared[kind])
                                  : SDK_LOAD(header->dropped_released[kind]);
    }
    tmk_sdk_tap_move_cells(tap, SDK_CELL_DRAINED, SDK_CELL_PARKED);
    tmk_sdk_tap_move_cells(tap, SDK_CELL_PREPARED, kept ? SDK_CELL_FREE : SDK_CELL_PARKED);
    note_progress(tap);
    commit_progress(tap);
}

size_t tmk_tap_capacity_bytes(const tmk_tap *tap)
{
    return (size_t)tap->buffer.chunk_count * SDK_CHUNK_BYTES;
}

size_t tmk_tap_used_bytes(const tmk_tap *tap)
{
    uint64_t head = SDK_LOAD(tap->buffer.header->head);
    head = head >= tap->head && head <= tap->tail ? head : tap->head;
    return (tap->taken_count + (head - tap->head)) * SDK_CHUNK_BYTES;
}
