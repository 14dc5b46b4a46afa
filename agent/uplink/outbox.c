#include "agent/uplink/outbox.h"

#include "agent/stats.h"
#include "agent/uplink/refusals.h"
#include "agent/uplink/shelf.h"
#include "base/clock.h"
#include "base/log.h"
#include "sdk/include/telemark.h"

#define MIN_BACKLOG_PAUSE_NS (250 * TMK_MS)
#define MAX_BACKLOG_PAUSE_NS (30 * TMK_SECOND)

enum {
    MAX_SHIPMENTS = 4,
    SHIPMENT_BYTES = 1 << 20, /* A shipment takes batches until it has so much, */
    SHIPMENT_BATCHES = 256,   /* or so many. */
    SMALLEST_SHARE = 16,      /* A backlog starts with this fraction of both, and doubles. */
    MAX_LIVE_BYTES = 8 << 20,
    MAX_UNWRITTEN_BYTES = 8 << 20,
    MAX_LAYOUT_REQUESTS = 3
};

struct tmk_shipment {
    bool live;
    GPtrArray *shelved;               /* Oldest first. */
    GPtrArray *layouts;               /* The tmk_shelved_layout that go with them. */
    GPtrArray *bytes;                 /* Keeps the GBytes that the request points into. */
    GArray *batch_data, *layout_data; /* Of ProtobufCBinaryData. */
    size_t size;
    Telemark__V1__PublishRequest request;
};

struct tmk_outbox {
    tmk_batcher *batcher;
    tmk_shelf *shelf;
    char *refusals_path;
    size_t limit_bytes;
    GQueue live, backlog; /* Of tmk_shelved, oldest first. */
    GQueue goodbye;       /* The run's last batch and any after it, until the backlog is in. */
    GPtrArray *shipments;
    GPtrArray *losses; /* Gaps for the next report. */
    int64_t newest_id;
    int64_t repeated_after_id; /* Answers up to this batch know nothing of the last repeat. */
    int64_t next_repeat_ns, next_warning_ns;
    int64_t backlog_pause_ns, backlog_due_ns;
    unsigned backlog_share;
    bool answered;    /* Ever. */
    bool repeat_owed; /* The collector may lack what a host says only once. */
    bool renames;     /* The token may not speak for the name that an earlier run had. */
    bool offline;     /* The last shipment failed. */
};

static void free_shipment(void *data)
{
    tmk_shipment *shipment = data;
    g_ptr_array_unref(shipment->shelved);
    g_ptr_array_unref(shipment->layouts);
    g_ptr_array_unref(shipment->bytes);
    g_array_unref(shipment->batch_data);
    g_array_unref(shipment->layout_data);
    g_free(shipment);
}

tmk_outbox *tmk_outbox_open(const char *spool_path, size_t limit_bytes, tmk_batcher *batcher,
                            int64_t now_ns, GError **error)
{
    GQueue found = G_QUEUE_INIT;
    tmk_shelf *shelf = tmk_shelf_open(spool_path, batcher, now_ns, &found, error);
    if (shelf == NULL) {
        return NULL;
    }
    g_autofree char *folder = g_path_get_dirname(spool_path);
    tmk_outbox *outbox = g_new(tmk_outbox, 1);
    *outbox = (tmk_outbox){
        .batcher = batcher,
        .shelf = shelf,
        .refusals_path = g_build_filename(folder, "refused", NULL),
        .backlog_share = SMALLEST_SHARE,
        .limit_bytes = limit_bytes,
        .backlog = found,
        .shipments = g_ptr_array_new_with_free_func(free_shipment),
        .losses = tmk_gaps_new(),
    };
    return outbox;
}

void tmk_outbox_close(tmk_outbox *outbox)
{
    g_ptr_array_unref(outbox->losses);
    g_ptr_array_unref(outbox->shipments);
    g_queue_clear(&outbox->live);
    g_queue_clear(&outbox->backlog);
    g_queue_clear(&outbox->goodbye);
    tmk_shelf_close(outbox->shelf);
    g_free(outbox->refusals_path);
    g_free(outbox);
}

static int64_t id_of(const void *shelved)
{
    return ((const tmk_shelved *)shelved)->row.id;
}

static int compare_ids(const void *left, const void *right, void *data)
{
    (void)data;
    return (id_of(left) > id_of(right)) - (id_of(left) < id_of(right));
}

static void enqueue(GQueue *queue, tmk_shelved *shelved)
{
    if (queue->tail == NULL || id_of(queue->tail->data) < id_of(shelved)) {
        g_queue_push_tail(queue, shelved);
    } else {
        g_queue_insert_sorted(queue, shelved, compare_ids, NULL);
    }
}

static void shelve(tmk_outbox *outbox, const tmk_batch *batch)
{
    tmk_shelved *shelved = tmk_shelf_put(outbox->shelf, batch);
    outbox->newest_id = id_of(shelved);
    tmk_uplink_stats_add(TMK_UPLINK_BATCHES, 1);
    tmk_uplink_stats_add(TMK_UPLINK_BYTES, (int64_t)g_bytes_get_size(batch->packed));
    g_queue_push_tail(batch->last ? &outbox->goodbye : &outbox->live, shelved);
}

/* The collector may hold the batch after all, if only its receipt was lost, so the gaps name it.
 * Those of a report are summed instead, or reports of lost reports would grow without end. */
static void give_up(tmk_outbox *outbox, tmk_shelved *shelved, const char *reason, int64_t now_ns)
{
    g_autoptr(GBytes) packed = tmk_shelf_read_summary(outbox->shelf, shelved);
    g_autoptr(Telemark__V1__Batch) summary =
        packed == NULL
            ? NULL
            : tmk_message_unpack(&telemark__v1__batch__descriptor, g_bytes_get_data(packed, NULL),
                                 g_bytes_get_size(packed), NULL);
    if (summary == NULL) {
        tmk_gaps_add(outbox->losses,
                     &(tmk_gap){.source = TMK_AGENT_SOURCE,
                                .reason = reason,
                                .start_ns = now_ns + tmk_batcher_wall_offset(outbox->batcher),
                                .count = TMK_UNKNOWN_COUNT});
    }
    for (size_t i = 0; summary != NULL && i < summary->n_gaps; i++) {
        tmk_gap gap = tmk_gap_from_packed(summary, i);
        gap.reason = *gap.reason != '\0' ? gap.reason : reason;
        if (shelved->row.report || gap.count == TMK_UNKNOWN_COUNT) {
            tmk_gaps_add(outbox->losses, &gap);
        } else {
            tmk_gaps_add_unless_stored(outbox->losses, &gap, shelved->row.run_id,
                                       shelved->row.sequence);
        }
    }
    tmk_shelf_remove(outbox->shelf, shelved);
    outbox->repeat_owed = true;
    tmk_uplink_stats_add(TMK_UPLINK_LOST, 1);
}

/* Not too often: what is repeated may be just what the collector refuses. */
static void repeat_if_owed(tmk_outbox *outbox, int64_t now_ns)
{
    if (outbox->repeat_owed && !outbox->offline && now_ns >= outbox->next_repeat_ns) {
        tmk_batcher_repeat(outbox->batcher);
        outbox->repeat_owed = false;
        outbox->repeated_after_id = outbox->newest_id;
        outbox->next_repeat_ns = now_ns + TMK_MINUTE;
    }
}

/* The report of a loss reaches the spool in the same transaction as the loss. */
static void commit(tmk_outbox *outbox, int64_t now_ns)
{
    if (outbox->losses->len > 0) {
        g_autoptr(tmk_batch) report =
            tmk_batcher_report_loss(outbox->batcher, outbox->losses, now_ns);
        g_ptr_array_set_size(outbox->losses, 0);
        shelve(outbox, report);
    }
    TMK_SPAN("uplink", "spool");
    int64_t began_ns = tmk_clock_boot_ns();
    tmk_shelf_commit(outbox->shelf, now_ns);
    tmk_uplink_stats_add(TMK_UPLINK_SPOOL_TIME, tmk_clock_boot_ns() - began_ns);
    tmk_uplink_stats_set(TMK_UPLINK_SPOOL_BYTES, (int64_t)tmk_shelf_bytes(outbox->shelf));
}

/* In an outage only the newest batch is live. */
static void demote(tmk_outbox *outbox)
{
    size_t allowed = outbox->offline ? 0 : MIN(outbox->limit_bytes / 4, MAX_LIVE_BYTES);
    size_t bytes = 0;
    for (const GList *link = outbox->live.head; link != NULL; link = link->next) {
        bytes += ((const tmk_shelved *)link->data)->row.size;
    }
    while (outbox->live.length > 1 && bytes > allowed) {
        tmk_shelved *shelved = g_queue_pop_head(&outbox->live);
        bytes -= shelved->row.size;
        tmk_shelf_rest(shelved);
        enqueue(&outbox->backlog, shelved);
    }
}

/* Drops an eighth at a time, so that reports are few. They are spared while they take less than a
 * quarter of the room. */
static void drop_oldest(tmk_outbox *outbox, size_t (*measure)(const tmk_shelf *), size_t limit,
                        const char *reason, int64_t now_ns)
{
    if (measure(outbox->shelf) <= limit) {
        return;
    }
    size_t spared_bytes = 0;
    unsigned dropped = 0;
    bool unwritten_only = measure == tmk_shelf_unwritten_bytes;
    GList *next = outbox->backlog.head;
    while (next != NULL && measure(outbox->shelf) > limit - limit / 8) {
        GList *link = next;
        next = link->next;
        tmk_shelved *shelved = link->data;
        if (unwritten_only && shelved->written) {
            continue;
        }
        if (shelved->row.report && spared_bytes + shelved->row.size <= limit / 4) {
            spared_bytes += shelved->row.size;
            continue;
        }
        g_queue_delete_link(&outbox->backlog, link);
        give_up(outbox, shelved, reason, now_ns);
        if (++dropped % 16 == 0) {
            tmk_shelf_sweep(outbox->shelf);
        }
    }
    if (dropped > 0) {
        tmk_shelf_sweep(outbox->shelf);
        tmk_log_warn("dropped the oldest %u batches: %s", dropped, reason);
    }
}

void tmk_outbox_collect(tmk_outbox *outbox, int64_t now_ns)
{
    for (tmk_batch *batch; (batch = tmk_batcher_take(outbox->batcher)) != NULL;) {
        shelve(outbox, batch);
        tmk_batch_free(batch);
    }
    commit(outbox, now_ns);
    tmk_batcher_note_spooled(
        outbox->batcher, tmk_shelf_bytes(outbox->shelf) > outbox->limit_bytes / 2 ||
                             tmk_shelf_unwritten_bytes(outbox->shelf) > MAX_UNWRITTEN_BYTES / 2);
    demote(outbox);
    drop_oldest(outbox, tmk_shelf_bytes, outbox->limit_bytes,
                "the spool was full; raise --spool-size", now_ns);
    drop_oldest(outbox, tmk_shelf_unwritten_bytes, MAX_UNWRITTEN_BYTES,
                "the spool could not be written", now_ns);
    commit(outbox, now_ns);
}

static void attach(tmk_shipment *shipment, GArray *list, GBytes *bytes)
{
    ProtobufCBinaryData data = tmk_message_borrow_bytes(bytes);
    g_array_append_val(list, data);
    g_ptr_array_add(shipment->bytes, bytes);
    shipment->size += data.len;
}

/* A layout that is damaged is left out: the collector may have it. */
static void attach_layout(tmk_outbox *outbox, tmk_shipment *shipment, tmk_shelved_layout *layout)
{
    g_ptr_array_add(shipment->layouts, layout);
    GBytes *bytes = tmk_shelf_read_layout(outbox->shelf, layout);
    if (bytes != NULL) {
        attach(shipment, shipment->layout_data, bytes);
    }
}

/* Takes `packed`, and gives it with this run's host name. */
static GBytes *rename_batch(const tmk_outbox *outbox, GBytes *packed)
{
    g_autoptr(Telemark__V1__Batch) batch =
        tmk_message_unpack(&telemark__v1__batch__descriptor, g_bytes_get_data(packed, NULL),
                           g_bytes_get_size(packed), NULL);
    if (batch == NULL || batch->origin == NULL) {
        return packed;
    }
    g_bytes_unref(packed);
    Telemark__V1__Origin origin = *batch->origin;
    origin.host = tmk_batcher_origin(outbox->batcher)->host;
    Telemark__V1__Batch renamed = *batch;
    renamed.origin = &origin;
    return tmk_message_pack(&renamed.base);
}

static void load(tmk_outbox *outbox, tmk_shipment *shipment, tmk_shelved *shelved, int64_t now_ns)
{
    GBytes *batch = tmk_shelf_read_batch(outbox->shelf, shelved);
    if (batch == NULL) {
        give_up(outbox, shelved, "the spool was damaged", now_ns);
        return;
    }
    if (outbox->renames && shelved->row.run_id != tmk_batcher_run_id(outbox->batcher)) {
        batch = rename_batch(outbox, batch);
    }
    g_ptr_array_add(shipment->shelved, shelved);
    attach(shipment, shipment->batch_data, batch);
    tmk_shelved_layout *layout;
    for (size_t i = 0; (layout = tmk_shelf_next_layout(outbox->shelf, shelved, &i)) != NULL;) {
        if (!layout->delivered && !g_ptr_array_find(shipment->layouts, layout, NULL)) {
            attach_layout(outbox, shipment, layout);
        }
    }
}

static tmk_shipment *new_shipment(bool live)
{
    tmk_shipment *shipment = g_new(tmk_shipment, 1);
    *shipment = (tmk_shipment){
        .live = live,
        .shelved = g_ptr_array_new(),
        .layouts = g_ptr_array_new(),
        .bytes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .batch_data = g_array_new(false, false, sizeof(ProtobufCBinaryData)),
        .layout_data = g_array_new(false, false, sizeof(ProtobufCBinaryData)),
        .request = TELEMARK__V1__PUBLISH_REQUEST__INIT,
    };
    return shipment;
}

static void close_shipment(tmk_shipment *shipment)
{
    shipment->request.n_batches = shipment->batch_data->len;
    shipment->request.batches = (void *)shipment->batch_data->data;
    shipment->request.n_layouts = shipment->layout_data->len;
    shipment->request.layouts = (void *)shipment->layout_data->data;
}

static bool backlog_is_out(const tmk_outbox *outbox)
{
    for (guint i = 0; i < outbox->shipments->len; i++) {
        if (!((const tmk_shipment *)outbox->shipments->pdata[i])->live) {
            return true;
        }
    }
    return false;
}

static bool is_caught_up(const tmk_outbox *outbox)
{
    return outbox->backlog.length == 0 && !backlog_is_out(outbox);
}

/* The collector expects nothing more of a host that has said goodbye. One that leaves a backlog
 * behind must fall silent instead, which is a gap until the next run has delivered it. */
static void release_goodbye(tmk_outbox *outbox)
{
    while (outbox->goodbye.length > 0 && is_caught_up(outbox)) {
        enqueue(&outbox->live, g_queue_pop_head(&outbox->goodbye));
    }
}

static tmk_shipment *fill(tmk_outbox *outbox, GQueue *queue, int64_t now_ns)
{
    tmk_shipment *shipment = new_shipment(queue == &outbox->live);
    unsigned share = shipment->live ? 1 : outbox->backlog_share;
    while (queue->length > 0 && shipment->size < SHIPMENT_BYTES / share &&
           shipment->shelved->len < SHIPMENT_BATCHES / share) {
        load(outbox, shipment, g_queue_pop_head(queue), now_ns);
    }
    close_shipment(shipment);
    shipment->request.sender = tmk_batcher_run_id(outbox->batcher);
    shipment->request.backlog = !shipment->live;
    shipment->request.caught_up = is_caught_up(outbox);
    return shipment;
}

/* The first call goes alone: it tells the collector to which host the backlog belongs. */
static GQueue *choose_queue(tmk_outbox *outbox, int64_t now_ns)
{
    if (outbox->shipments->len >= (outbox->offline || !outbox->answered ? 1 : MAX_SHIPMENTS)) {
        return NULL;
    }
    release_goodbye(outbox);
    if (outbox->live.length > 0) {
        return &outbox->live;
    }
    bool may_go = now_ns >= outbox->backlog_due_ns && !backlog_is_out(outbox);
    return may_go && outbox->backlog.length > 0 ? &outbox->backlog : NULL;
}

int64_t tmk_outbox_backlog_due_ns(const tmk_outbox *outbox)
{
    return outbox->backlog_due_ns;
}

tmk_shipment *tmk_outbox_ship(tmk_outbox *outbox, int64_t now_ns)
{
    for (GQueue *queue; (queue = choose_queue(outbox, now_ns)) != NULL;) {
        tmk_shipment *shipment = fill(outbox, queue, now_ns);
        commit(outbox, now_ns);
        if (shipment->shelved->len > 0) {
            g_ptr_array_add(outbox->shipments, shipment);
            tmk_uplink_stats_add(TMK_UPLINK_SENT_BYTES, (int64_t)shipment->size);
            return shipment;
        }
        free_shipment(shipment);
    }
    return NULL;
}

const Telemark__V1__PublishRequest *tmk_shipment_request(const tmk_shipment *shipment)
{
    return &shipment->request;
}

static void put_back(tmk_outbox *outbox, const tmk_shipment *shipment, tmk_shelved *shelved)
{
    enqueue(shipment->live ? &outbox->live : &outbox->backlog, shelved);
}

static void keep_copy(tmk_outbox *outbox, tmk_shelved *shelved, const char *why)
{
    GBytes *batch = tmk_shelf_read_batch(outbox->shelf, shelved);
    if (batch == NULL) {
        return;
    }
    tmk_shipment *copy = new_shipment(false);
    attach(copy, copy->batch_data, batch);
    tmk_shelved_layout *layout;
    for (size_t i = 0; (layout = tmk_shelf_next_layout(outbox->shelf, shelved, &i)) != NULL;) {
        attach_layout(outbox, copy, layout);
    }
    close_shipment(copy);
    g_autoptr(GError) error = NULL;
    if (!tmk_refusals_keep(outbox->refusals_path, shelved->row.id, &copy->request, why, &error)) {
        tmk_log_debug("cannot set a batch aside: %s", error->message);
    }
    free_shipment(copy);
}

static void set_aside(tmk_outbox *outbox, tmk_shelved *shelved, const char *why, int64_t now_ns)
{
    g_autofree char *reason = g_strdup_printf("the collector refused a batch: %.400s", why);
    if (now_ns >= outbox->next_warning_ns) {
        tmk_log_warn("%s; the latest such batches are in %s", reason, outbox->refusals_path);
        outbox->next_warning_ns = now_ns + TMK_MINUTE;
    }
    keep_copy(outbox, shelved, why);
    tmk_uplink_stats_add(TMK_UPLINK_REFUSED, 1);
    if (shelved->row.report) { /* Another report would fare no better. */
        tmk_shelf_remove(outbox->shelf, shelved);
    } else {
        give_up(outbox, shelved, reason, now_ns);
    }
}

static void supply_layouts(tmk_outbox *outbox, const tmk_shipment *shipment, tmk_shelved *shelved,
                           const Telemark__V1__Receipt *receipt, int64_t now_ns)
{
    for (size_t i = 0; i < receipt->n_missing_layouts; i++) {
        tmk_shelved_layout *layout =
            tmk_shelf_find_layout(outbox->shelf, receipt->missing_layouts[i]);
        if (layout != NULL) {
            layout->delivered = false;
        }
    }
    /* A collector that has lost a layout may have a new store, which knows nothing of this host. */
    outbox->repeat_owed = true;
    if (++shelved->layout_requests <= MAX_LAYOUT_REQUESTS) {
        put_back(outbox, shipment, shelved);
    } else {
        set_aside(outbox, shelved, "it lacks a layout, and could not be given it", now_ns);
    }
}

static bool makes_sense(const tmk_shipment *shipment, const Telemark__V1__PublishResponse *response)
{
    bool sense = response != NULL && response->n_receipts == shipment->shelved->len;
    for (size_t i = 0; sense && i < response->n_receipts; i++) {
        sense = response->receipts[i]->outcome >= TELEMARK__V1__OUTCOME__OUTCOME_STORED &&
                response->receipts[i]->outcome <= TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED &&
                response->receipts[i]->outcome != TELEMARK__V1__OUTCOME__OUTCOME_ALREADY_IMPORTED;
    }
    return sense;
}

static bool defers(const Telemark__V1__PublishResponse *response)
{
    for (size_t i = 0; i < response->n_receipts; i++) {
        if (response->receipts[i]->outcome == TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED) {
            return true;
        }
    }
    return false;
}

/* Each deferral doubles the pause and each acceptance halves it, so that a fleet settles at what
 * the collector can take. The calls after a deferral are small, because they may be in vain. */
static void pace_backlog(tmk_outbox *outbox, bool deferred, int64_t now_ns)
{
    int64_t pause_ns = outbox->backlog_pause_ns;
    pause_ns = deferred ? CLAMP(2 * pause_ns, MIN_BACKLOG_PAUSE_NS, MAX_BACKLOG_PAUSE_NS)
               : pause_ns > MIN_BACKLOG_PAUSE_NS ? pause_ns / 2
                                                 : 0;
    outbox->backlog_pause_ns = pause_ns;
    outbox->backlog_due_ns = now_ns + (int64_t)((double)pause_ns * g_random_double_range(0.5, 1));
    outbox->backlog_share = deferred ? SMALLEST_SHARE : MAX(outbox->backlog_share / 2, 1);
}

bool tmk_outbox_settle(tmk_outbox *outbox, tmk_shipment *shipment,
                       const Telemark__V1__PublishResponse *response, int64_t now_ns)
{
    bool sense = makes_sense(shipment, response);
    bool deferred = sense && defers(response);
    outbox->offline = !sense || (deferred && shipment->live);
    outbox->answered |= !outbox->offline;
    outbox->repeat_owed |=
        sense && response->repeat && id_of(shipment->shelved->pdata[0]) > outbox->repeated_after_id;
    if (outbox->offline) {
        outbox->backlog_share = SMALLEST_SHARE;
    } else if (!shipment->live) {
        pace_backlog(outbox, deferred, now_ns);
    }
    for (guint i = 0; i < shipment->layouts->len && sense && !deferred; i++) {
        ((tmk_shelved_layout *)shipment->layouts->pdata[i])->delivered = true;
    }
    for (guint i = 0; i < shipment->shelved->len; i++) {
        tmk_shelved *shelved = shipment->shelved->pdata[i];
        const Telemark__V1__Receipt *receipt = sense ? response->receipts[i] : NULL;
        if (receipt == NULL || receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED) {
            put_back(outbox, shipment, shelved);
            tmk_uplink_stats_add(TMK_UPLINK_DEFERRED, receipt != NULL);
        } else if (receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_NEEDS_LAYOUTS) {
            supply_layouts(outbox, shipment, shelved, receipt, now_ns);
        } else if (receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_REFUSED) {
            set_aside(outbox, shelved, receipt->reason, now_ns);
        } else {
            tmk_shelf_remove(outbox->shelf, shelved);
            tmk_uplink_stats_add(TMK_UPLINK_DELIVERED, 1);
        }
    }
    g_ptr_array_remove_fast(outbox->shipments, shipment);
    if (outbox->losses->len > 0) {
        commit(outbox, now_ns);
    }
    repeat_if_owed(outbox, now_ns);
    return !outbox->offline;
}

void tmk_outbox_note_denial(tmk_outbox *outbox, const tmk_shipment *shipment)
{
    outbox->renames |= !shipment->live;
}

void tmk_outbox_note_outage(tmk_outbox *outbox)
{
    outbox->offline = true;
}

int64_t tmk_outbox_mark(const tmk_outbox *outbox)
{
    return outbox->newest_id;
}

static bool is_past(const GQueue *queue, int64_t mark)
{
    return queue->head == NULL || id_of(queue->head->data) > mark;
}

bool tmk_outbox_has_passed(const tmk_outbox *outbox, int64_t mark)
{
    bool passed = is_past(&outbox->live, mark) && is_past(&outbox->backlog, mark) &&
                  is_past(&outbox->goodbye, mark);
    for (guint i = 0; i < outbox->shipments->len; i++) {
        const tmk_shipment *shipment = outbox->shipments->pdata[i];
        passed &= id_of(shipment->shelved->pdata[0]) > mark;
    }
    return passed;
}

size_t tmk_outbox_batch_count(const tmk_outbox *outbox)
{
    size_t count = outbox->live.length + outbox->backlog.length + outbox->goodbye.length;
    for (guint i = 0; i < outbox->shipments->len; i++) {
        count += ((const tmk_shipment *)outbox->shipments->pdata[i])->shelved->len;
    }
    return count;
}
