#include "agent/uplink/batcher.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memtrack.h"
#include "schema/limits.h"

enum {
    /* A batch's frames, or its one large block, may take most of the limit. */
    MAX_SHARED_TIMELINE_BYTES = TMK_MAX_BATCH_BYTES / 16,
    MAX_QUEUED_BYTES = 32 << 20
};

/* Readings of an unstepped clock differ by far less. */
#define WALL_STEP_NS (200 * TMK_US)

struct tmk_batcher {
    GMutex lock;
    const Telemark__V1__Origin *origin;
    Telemark__V1__HostInfo host_info; /* What it points to is borrowed. */
    int64_t wall_offset_ns;
    int64_t collector_offset_ns;
    bool measured;
    uint64_t sequence;
    unsigned repeats;
    bool finished;
    GPtrArray *statuses; /* Of Telemark__V1__SourceStatus. */

    /* The batch that is being gathered. */
    tmk_frame_writer *frames;
    GPtrArray *blocks; /* Of GBytes. */
    size_t block_bytes;
    GPtrArray *gaps;
    GPtrArray *summary;
    bool send_host_info, send_statuses;

    GQueue sealed;
    size_t sealed_bytes;
    void (*wake)(void *data);
    void *wake_data;

    uint64_t parcels, parcels_taken, parcels_spooled;
    tmk_parcel_name earlier_run;
    GCond spooled;
    bool crowded;
};

void tmk_batch_free(tmk_batch *batch)
{
    g_bytes_unref(batch->packed);
    g_bytes_unref(batch->summary);
    g_ptr_array_unref(batch->layouts);
    g_free(batch);
}

static void free_status(void *data)
{
    Telemark__V1__SourceStatus *status = data;
    g_free(status->source);
    g_free(status->state);
    g_free(status->reason);
    g_free(status);
}

tmk_batcher *tmk_batcher_new(const Telemark__V1__Origin *origin,
                             const Telemark__V1__HostInfo *host_info, int64_t wall_offset_ns)
{
    tmk_batcher *batcher = g_new(tmk_batcher, 1);
    *batcher = (tmk_batcher){
        .origin = origin,
        .host_info = *host_info,
        .wall_offset_ns = wall_offset_ns,
        .statuses = g_ptr_array_new_with_free_func(free_status),
        .frames = tmk_frame_writer_new(),
        .blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .gaps = tmk_gaps_new(),
        .summary = tmk_gaps_new(),
        .send_host_info = true,
    };
    g_mutex_init(&batcher->lock);
    g_cond_init(&batcher->spooled);
    return batcher;
}

void tmk_batcher_free(tmk_batcher *batcher)
{
    g_queue_clear_full(&batcher->sealed, (GDestroyNotify)tmk_batch_free);
    g_ptr_array_unref(batcher->summary);
    g_ptr_array_unref(batcher->gaps);
    g_ptr_array_unref(batcher->blocks);
    g_ptr_array_unref(batcher->statuses);
    tmk_frame_writer_free(batcher->frames);
    g_cond_clear(&batcher->spooled);
    g_mutex_clear(&batcher->lock);
    g_free(batcher);
}

/* Names the next batch, in `message` too. */
static tmk_batch *begin_batch(tmk_batcher *batcher, const GPtrArray *gaps, int64_t now_ns,
                              Telemark__V1__Batch *message)
{
    telemark__v1__batch__init(message);
    message->origin = (Telemark__V1__Origin *)batcher->origin;
    message->sequence = ++batcher->sequence;
    message->wall_offset = batcher->wall_offset_ns;
    message->sealed = now_ns;
    message->last = batcher->finished;
    message->n_gaps = gaps->len;
    message->gaps = (Telemark__V1__Gap **)gaps->pdata;

    tmk_batch *batch = g_new(tmk_batch, 1);
    *batch = (tmk_batch){
        .run_id = batcher->origin->run_id,
        .sequence = message->sequence,
        .sealed_wall_ns = now_ns + batcher->wall_offset_ns,
        .wall_offset_ns = batcher->wall_offset_ns,
        .parcels = batcher->parcels_taken,
        .last = batcher->finished,
        .layouts = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_layout_unref),
    };
    return batch;
}

static void attach_news(tmk_batcher *batcher, Telemark__V1__Batch *message)
{
    if (batcher->send_host_info) {
        message->host_info = &batcher->host_info;
    }
    if (batcher->send_statuses) {
        message->n_sources = batcher->statuses->len;
        message->sources = (Telemark__V1__SourceStatus **)batcher->statuses->pdata;
    }
    batcher->send_host_info = batcher->send_statuses = false;
}

static void enqueue(tmk_batcher *batcher, tmk_batch *batch, Telemark__V1__Batch *message,
                    const GPtrArray *summary)
{
    attach_news(batcher, message);
    batch->parcels = batcher->parcels;
    static const tmk_memory_owner owner = {.name = "sealed batches"};
    batch->packed = tmk_memtrack_bytes(&owner, tmk_message_pack(&message->base));
    batch->summary = tmk_gaps_pack(summary, message);
    batcher->sealed_bytes += g_bytes_get_size(batch->packed);
    g_queue_push_tail(&batcher->sealed, batch);
    if (batcher->wake != NULL) {
        batcher->wake(batcher->wake_data);
    }
}

static void seal(tmk_batcher *batcher, int64_t now_ns)
{
    Telemark__V1__Batch message;
    tmk_batch *batch = begin_batch(batcher, batcher->gaps, now_ns, &message);
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(batcher->frames, batch->layouts);
    g_autofree ProtobufCBinaryData *blocks = g_new(ProtobufCBinaryData, batcher->blocks->len);
    for (guint i = 0; i < batcher->blocks->len; i++) {
        blocks[i] = tmk_message_borrow_bytes(batcher->blocks->pdata[i]);
    }
    message.frames = tmk_message_borrow_bytes(frames);
    message.n_timeline = batcher->blocks->len;
    message.timeline = blocks;
    enqueue(batcher, batch, &message, batcher->summary);

    g_ptr_array_set_size(batcher->blocks, 0);
    g_ptr_array_set_size(batcher->gaps, 0);
    g_ptr_array_set_size(batcher->summary, 0);
    batcher->block_bytes = 0;
}

static void add_gap(tmk_batcher *batcher, tmk_gap gap)
{
    gap.start_ns += gap.boot != 0 ? gap.wall_offset_ns : batcher->wall_offset_ns;
    tmk_gaps_add(batcher->gaps, &gap);
    tmk_gaps_add(batcher->summary, &gap);
}

/* Whether the batch takes this content. It is counted either way. */
static bool admit(tmk_batcher *batcher, tmk_gap content)
{
    if (batcher->finished) {
        return false;
    }
    if (batcher->sealed_bytes > MAX_QUEUED_BYTES) {
        content.reason = "the agent could not write its spool fast enough";
        add_gap(batcher, content);
        return false;
    }
    content.reason = "";
    content.start_ns += batcher->wall_offset_ns;
    tmk_gaps_add(batcher->summary, &content);
    return true;
}

void tmk_batcher_add_frame(tmk_batcher *batcher, const char *source, const tmk_frame *frame)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    if (admit(batcher, (tmk_gap){.source = source, .start_ns = frame->ts, .count = 1})) {
        tmk_frame_writer_add(batcher->frames, frame);
        if (tmk_frame_writer_is_full(batcher->frames)) {
            seal(batcher, frame->ts);
        }
    }
}

/* The time over which the block's records happened: for a span, that is when it ended. */
static tmk_gap describe_block(const char *source, const tmk_timeline *block, int64_t now_ns)
{
    int64_t start_ns = now_ns;
    for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
        const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
        size_t rows = shape->ts >= 0 ? tmk_timeline_rows(block, table) : 0;
        if (rows == 0) {
            continue;
        }
        const int64_t *ts = tmk_timeline_column(block, table, shape->ts);
        const int64_t *dur = shape->dur >= 0 ? tmk_timeline_column(block, table, shape->dur) : NULL;
        const int64_t *state =
            table == TMK_SPANS
                ? tmk_timeline_column(block, table, TMK_COLUMN(tmk_span_record, state))
                : NULL;
        for (size_t row = 0; row < rows; row++) {
            if (state == NULL || state[row] != TMK_SPAN_OPEN) {
                start_ns = MIN(start_ns, ts[row] + (dur != NULL ? dur[row] : 0));
            }
        }
    }
    return (tmk_gap){.source = source,
                     .start_ns = start_ns,
                     .duration_ns = now_ns - start_ns,
                     .count = (int64_t)tmk_timeline_records(block)};
}

void tmk_batcher_add_timeline(tmk_batcher *batcher, const char *source, const tmk_timeline *block)
{
    if (tmk_timeline_records(block) == 0) {
        return;
    }
    int64_t now_ns = tmk_clock_boot_ns();
    tmk_gap content = describe_block(source, block, now_ns);
    g_autoptr(GBytes) bytes = tmk_timeline_encode(block);
    size_t size = g_bytes_get_size(bytes);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    bool large = batcher->block_bytes + size > MAX_SHARED_TIMELINE_BYTES;
    if (large && batcher->summary->len > 0 && batcher->sealed_bytes <= MAX_QUEUED_BYTES &&
        !batcher->finished) {
        seal(batcher, now_ns);
    }
    if (admit(batcher, content)) {
        g_ptr_array_add(batcher->blocks, g_steal_pointer(&bytes));
        batcher->block_bytes += size;
        if (batcher->block_bytes > MAX_SHARED_TIMELINE_BYTES || tmk_timeline_is_full(block)) {
            seal(batcher, now_ns);
        }
    }
}

void tmk_batcher_add_gap(tmk_batcher *batcher, const tmk_gap *gap)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    add_gap(batcher, *gap);
}

tmk_parcel_name tmk_batcher_next_parcel(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    return (tmk_parcel_name){batcher->origin->run_id, batcher->parcels + 1};
}

/* The last part carries the parcel's gaps. */
static void seal_part(tmk_batcher *batcher, const tmk_parcel *parcel, guint index, int64_t now_ns)
{
    const tmk_parcel_part *part = parcel->parts->pdata[index];
    bool last = index + 1 == parcel->parts->len;
    g_autoptr(GPtrArray) gaps = tmk_gaps_new();
    g_autoptr(GPtrArray) summary = tmk_gaps_new();
    for (guint i = 0; last && i < parcel->gaps->len; i++) {
        tmk_gap gap = tmk_gap_from_message(parcel->gaps->pdata[i]);
        gap.start_ns += batcher->wall_offset_ns;
        tmk_gaps_add(gaps, &gap);
        tmk_gaps_add(summary, &gap);
    }
    if (part->count > 0) {
        tmk_gaps_add(summary, &(tmk_gap){.source = parcel->source,
                                         .reason = "",
                                         .start_ns = parcel->since_ns + batcher->wall_offset_ns,
                                         .duration_ns = now_ns - parcel->since_ns,
                                         .count = part->count});
    }
    Telemark__V1__Batch message;
    tmk_batch *batch = begin_batch(batcher, gaps, now_ns, &message);
    for (guint i = 0; i < part->layouts->len; i++) {
        g_ptr_array_add(batch->layouts, tmk_layout_ref(part->layouts->pdata[i]));
    }
    if (part->frames != NULL) {
        message.frames = tmk_message_borrow_bytes(part->frames);
    }
    ProtobufCBinaryData block;
    if (part->block != NULL) {
        block = tmk_message_borrow_bytes(part->block);
        message.n_timeline = 1;
        message.timeline = &block;
    }
    batcher->parcels += last;
    enqueue(batcher, batch, &message, summary);
}

/* The batches are queued under one lock, and the outbox commits only when the queue is empty. */
bool tmk_batcher_spool_parcel(tmk_batcher *batcher, const tmk_parcel *parcel, int64_t now_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    if (batcher->finished) {
        return false;
    }
    for (guint i = 0; i < parcel->parts->len; i++) {
        seal_part(batcher, parcel, i, now_ns);
    }
    while (batcher->parcels_spooled < batcher->parcels) {
        g_cond_wait(&batcher->spooled, &batcher->lock);
    }
    return true;
}

void tmk_batcher_note_spooled(tmk_batcher *batcher, bool crowded)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    batcher->crowded = crowded;
    batcher->parcels_spooled = batcher->parcels_taken;
    g_cond_signal(&batcher->spooled);
}

bool tmk_batcher_is_crowded(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    return batcher->crowded;
}

void tmk_batcher_note_earlier_run(tmk_batcher *batcher, tmk_parcel_name last)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    batcher->earlier_run = last;
}

bool tmk_batcher_lost_parcel(tmk_batcher *batcher, tmk_parcel_name name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    return name.run_id == batcher->earlier_run.run_id && name.number > batcher->earlier_run.number;
}

static Telemark__V1__SourceStatus *find_status(tmk_batcher *batcher, const char *source)
{
    for (guint i = 0; i < batcher->statuses->len; i++) {
        Telemark__V1__SourceStatus *status = batcher->statuses->pdata[i];
        if (g_str_equal(status->source, source)) {
            return status;
        }
    }
    Telemark__V1__SourceStatus *status = g_new(Telemark__V1__SourceStatus, 1);
    telemark__v1__source_status__init(status);
    status->source = g_strdup(source);
    status->state = status->reason = NULL;
    g_ptr_array_add(batcher->statuses, status);
    return status;
}

void tmk_batcher_set_status(tmk_batcher *batcher, const char *source, const char *state,
                            const char *reason)
{
    g_autofree char *text = g_utf8_make_valid(reason, -1);
    g_mutex_lock(&batcher->lock);
    Telemark__V1__SourceStatus *status = find_status(batcher, source);
    bool new_state = g_strcmp0(status->state, state) != 0;
    bool routine = status->state == NULL && (g_str_equal(state, "ok") || g_str_equal(state, "off"));
    if (new_state || !g_str_equal(status->reason, text)) {
        g_free(status->state);
        g_free(status->reason);
        status->state = g_strdup(state);
        status->reason = g_strdup(text);
        batcher->send_statuses = true;
    }
    g_mutex_unlock(&batcher->lock);
    if (new_state && !routine) {
        tmk_log_info("source %s is %s%s%s", source, state, *text != '\0' ? ": " : "", text);
    }
}

void tmk_batcher_follow_wall_clock(tmk_batcher *batcher, int64_t measured_ns, int64_t now_ns)
{
    g_mutex_lock(&batcher->lock);
    if (ABS(measured_ns - batcher->wall_offset_ns) > WALL_STEP_NS && !batcher->finished) {
        seal(batcher, now_ns);
        batcher->wall_offset_ns = measured_ns;
    }
    g_mutex_unlock(&batcher->lock);
}

int64_t tmk_batcher_wall_offset(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    return batcher->wall_offset_ns;
}

int64_t tmk_batcher_collector_offset(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    return batcher->measured ? batcher->collector_offset_ns : batcher->wall_offset_ns;
}

unsigned tmk_batcher_repeats(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    return batcher->repeats;
}

void tmk_batcher_seal(tmk_batcher *batcher, int64_t now_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    if (!batcher->finished && batcher->sealed_bytes <= MAX_QUEUED_BYTES) {
        seal(batcher, now_ns);
    }
}

void tmk_batcher_finish(tmk_batcher *batcher, int64_t now_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    batcher->finished = true;
    seal(batcher, now_ns);
}

uint64_t tmk_batcher_run_id(const tmk_batcher *batcher)
{
    return batcher->origin->run_id;
}

void tmk_batcher_set_waker(tmk_batcher *batcher, void (*wake)(void *data), void *data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    batcher->wake = wake;
    batcher->wake_data = data;
}

tmk_batch *tmk_batcher_take(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    tmk_batch *batch = g_queue_pop_head(&batcher->sealed);
    if (batch != NULL) {
        batcher->sealed_bytes -= g_bytes_get_size(batch->packed);
        batcher->parcels_taken = batch->parcels;
    }
    return batch;
}

tmk_batch *tmk_batcher_report_loss(tmk_batcher *batcher, const GPtrArray *gaps, int64_t now_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    Telemark__V1__Batch message;
    tmk_batch *batch = begin_batch(batcher, gaps, now_ns, &message);
    batch->report = true;
    batch->packed = tmk_message_pack(&message.base);
    batch->summary = tmk_gaps_pack(gaps, &message);
    return batch;
}

static void repeat(tmk_batcher *batcher)
{
    batcher->send_host_info = batcher->send_statuses = true;
    batcher->repeats++;
}

void tmk_batcher_repeat(tmk_batcher *batcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    repeat(batcher);
}

void tmk_batcher_set_publish_interval(tmk_batcher *batcher, int64_t interval_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    if (batcher->host_info.publish_interval_ns != interval_ns) {
        batcher->host_info.publish_interval_ns = interval_ns;
        repeat(batcher);
    }
}

void tmk_batcher_set_cpus(tmk_batcher *batcher, uint32_t cpus)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    if (cpus != 0 && batcher->host_info.cpus != cpus) {
        batcher->host_info.cpus = cpus;
        repeat(batcher);
    }
}

void tmk_batcher_set_clock(tmk_batcher *batcher, const Telemark__V1__ClockReading *reading)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batcher->lock);
    batcher->collector_offset_ns = reading->wall_offset + reading->proposed;
    batcher->measured = true;
}

const Telemark__V1__Origin *tmk_batcher_origin(const tmk_batcher *batcher)
{
    return batcher->origin;
}
