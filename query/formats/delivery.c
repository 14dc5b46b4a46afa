#include "query/formats/delivery.h"

#include "base/clock.h"
#include "schema/limits.h"
#include "schema/message.h"

#define KEEP_ALIVE_NS TMK_MINUTE

enum {
    LAYOUTS_AT_ONCE = 256
};

struct tmk_delivery {
    const tmk_destination *destination;
    Telemark__V1__Origin origin;
    uint64_t sequence;
    int64_t sent_ns;

    GThread *sender; /* While there is one, the fields below are its own. */
    GBytes *batch;
    GPtrArray *layouts; /* Packed, to go ahead of the batch. */
    bool hurry;
    bool already_imported;
    GError *failure;
};

tmk_delivery *tmk_delivery_new(const tmk_destination *destination,
                               const uint8_t hash[TMK_FILE_HASH_BYTES], const char *host)
{
    tmk_delivery *delivery = g_new0(tmk_delivery, 1);
    delivery->destination = destination;
    delivery->layouts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Telemark__V1__Origin *origin = &delivery->origin;
    telemark__v1__origin__init(origin);
    origin->agent_id = (ProtobufCBinaryData){TMK_FILE_HASH_BYTES, (uint8_t *)hash};
    origin->run_id = (uint64_t)g_random_int() << 32 | g_random_int();
    origin->host = (char *)host;
    origin->started_wall = tmk_clock_wall_ns();
    origin->kind = TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT;
    return delivery;
}

static bool await_sender(tmk_delivery *delivery, GError **error)
{
    g_clear_pointer(&delivery->sender, g_thread_join);
    g_clear_pointer(&delivery->batch, g_bytes_unref);
    g_ptr_array_set_size(delivery->layouts, 0);
    if (delivery->failure == NULL) {
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&delivery->failure));
    return false;
}

void tmk_delivery_free(tmk_delivery *delivery)
{
    await_sender(delivery, NULL);
    g_ptr_array_unref(delivery->layouts);
    g_free(delivery);
}

static bool check_outcome(tmk_delivery *delivery, Telemark__V1__Outcome outcome, GError **error)
{
    switch (outcome) {
    case TELEMARK__V1__OUTCOME__OUTCOME_STORED:
    case TELEMARK__V1__OUTCOME__OUTCOME_DUPLICATE:
        return true;
    case TELEMARK__V1__OUTCOME__OUTCOME_ALREADY_IMPORTED:
        delivery->already_imported = true;
        return tmk_fail(error, TMK_ALREADY_EXISTS, "the host has this file already");
    default:
        return tmk_fail(error, TMK_ABORTED,
                        "the store lacks the descriptions of its counters; import it again");
    }
}

/* Layouts that do not fit beside the batch go in requests before it. */
static bool publish(tmk_delivery *delivery, GError **error)
{
    const tmk_destination *destination = delivery->destination;
    ProtobufCBinaryData batch = tmk_message_borrow_bytes(delivery->batch);
    ProtobufCBinaryData layouts[LAYOUTS_AT_ONCE];
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    request.batches = &batch;
    request.layouts = layouts;
    Telemark__V1__Outcome outcome = TELEMARK__V1__OUTCOME__OUTCOME_UNSPECIFIED;
    for (size_t next = 0; request.n_batches == 0;) {
        request.n_layouts = 0;
        for (size_t bytes = 0; next < delivery->layouts->len && bytes < TMK_MAX_BATCH_BYTES &&
                               request.n_layouts < LAYOUTS_AT_ONCE;) {
            layouts[request.n_layouts] = tmk_message_borrow_bytes(delivery->layouts->pdata[next++]);
            bytes += layouts[request.n_layouts++].len;
        }
        request.n_batches = next == delivery->layouts->len;
        if (!destination->publish(&request, delivery->hurry, &outcome, destination->data, error)) {
            return false;
        }
    }
    return check_outcome(delivery, outcome, error);
}

static void *run_sender(void *data)
{
    tmk_delivery *delivery = data;
    publish(delivery, &delivery->failure);
    return NULL;
}

/* `layouts` may be NULL. */
static bool start_sending(tmk_delivery *delivery, Telemark__V1__Batch *batch,
                          const GPtrArray *layouts, GError **error)
{
    if (!await_sender(delivery, error)) {
        return false;
    }
    batch->origin = &delivery->origin;
    batch->sequence = ++delivery->sequence;
    batch->sealed = tmk_clock_wall_ns(); /* With a wall offset of 0, times stay as they are. */
    delivery->batch = tmk_message_pack(&batch->base);
    if (g_bytes_get_size(delivery->batch) > TMK_MAX_BATCH_BYTES) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "one of its records is too large to store: the limit is %d bytes, "
                        "compressed; shorten its name or arguments",
                        TMK_MAX_BATCH_BYTES);
    }
    for (size_t i = 0; layouts != NULL && i < layouts->len; i++) {
        g_ptr_array_add(delivery->layouts, tmk_layout_pack(layouts->pdata[i]));
    }
    delivery->hurry = batch->abandon;
    delivery->sent_ns = tmk_clock_boot_ns();
    delivery->sender = g_thread_try_new("import", run_sender, delivery, error);
    return delivery->sender != NULL;
}

bool tmk_delivery_begin(tmk_delivery *delivery, GError **error)
{
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    return start_sending(delivery, &batch, NULL, error) && await_sender(delivery, error);
}

bool tmk_delivery_add_block(const tmk_timeline *block, void *delivery, GError **error)
{
    g_autoptr(GBytes) encoded = tmk_timeline_encode(block);
    ProtobufCBinaryData bytes = tmk_message_borrow_bytes(encoded);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.n_timeline = 1;
    batch.timeline = &bytes;
    return start_sending(delivery, &batch, NULL, error);
}

bool tmk_delivery_add_frames(GBytes *frames, const GPtrArray *layouts, void *delivery,
                             GError **error)
{
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.frames = tmk_message_borrow_bytes(frames);
    return start_sending(delivery, &batch, layouts, error);
}

bool tmk_delivery_keep_alive(tmk_delivery *delivery, GError **error)
{
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    return tmk_clock_boot_ns() - delivery->sent_ns < KEEP_ALIVE_NS ||
           start_sending(delivery, &batch, NULL, error);
}

static Telemark__V1__Gap gap_message(const tmk_sink_gap *gap)
{
    Telemark__V1__Gap message = TELEMARK__V1__GAP__INIT;
    message.start_wall = gap->ts;
    message.duration = gap->dur;
    message.source = gap->source;
    message.reason = gap->reason;
    if (gap->count >= 0) {
        message.extent_case = TELEMARK__V1__GAP__EXTENT_COUNT;
        message.count = gap->count;
    }
    return message;
}

bool tmk_delivery_finish(tmk_delivery *delivery, const GArray *gaps, GError **error)
{
    g_autofree Telemark__V1__Gap *messages = g_new(Telemark__V1__Gap, gaps->len);
    g_autofree Telemark__V1__Gap **pointers = g_new(Telemark__V1__Gap *, gaps->len);
    for (size_t i = 0; i < gaps->len; i++) {
        messages[i] = gap_message(&g_array_index(gaps, tmk_sink_gap, i));
        pointers[i] = &messages[i];
    }
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.n_gaps = gaps->len;
    batch.gaps = pointers;
    batch.last = true;
    g_autoptr(GError) cause = NULL;
    if (!start_sending(delivery, &batch, NULL, error)) {
        return false;
    }
    if (await_sender(delivery, &cause)) {
        return true;
    }
    tmk_code code = tmk_error_code(cause);
    bool unsure = code == TMK_UNAVAILABLE || code == TMK_DEADLINE_EXCEEDED || code == TMK_CANCELLED;
    return tmk_fail(error, (int)code, "%s%s", cause->message,
                    unsure ? "; it may have gone in whole, and importing it again is safe" : "");
}

bool tmk_delivery_give_up(tmk_delivery *delivery)
{
    await_sender(delivery, NULL);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.abandon = true;
    if (!delivery->already_imported && start_sending(delivery, &batch, NULL, NULL)) {
        await_sender(delivery, NULL); /* If this fails, the store deletes it after a silence. */
    }
    return delivery->already_imported;
}
