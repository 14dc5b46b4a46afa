#include "collector/own_batches.h"

#include "base/clock.h"
#include "base/log.h"
#include "schema/limits.h"
#include "stats/frames.h"

enum {
    IDLE_READINGS = 30, /* So many wait for a transaction before they get one. */
    MAX_READINGS = 360  /* No more wait while the store cannot be written. */
};

struct tmk_own_batches {
    tmk_stats_frames *frames;
    tmk_frame_writer *block;
    unsigned readings; /* In `block`. */
    uint32_t id[4];
    Telemark__V1__Origin origin;
    uint64_t sequence;
    GBytes *batch;      /* Sealed and not yet committed, or NULL. */
    GPtrArray *layouts; /* Its own. */
};

tmk_own_batches *tmk_own_batches_new(int64_t interval_ns)
{
    tmk_own_batches *own = g_new0(tmk_own_batches, 1);
    own->frames = tmk_stats_frames_new("telemark_collector", interval_ns, tmk_clock_boot_ns());
    own->block = tmk_frame_writer_new();
    own->layouts = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_layout_unref);
    telemark__v1__origin__init(&own->origin);
    own->origin.agent_id = (ProtobufCBinaryData){sizeof own->id, (uint8_t *)own->id};
    own->origin.run_id = (uint64_t)g_random_int() << 32 | g_random_int();
    own->origin.host = TMK_OWN_HOST;
    own->origin.started_wall = tmk_clock_wall_ns();
    own->origin.started = tmk_clock_boot_ns();
    own->origin.kind = TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_TOOL;
    return own;
}

void tmk_own_batches_free(tmk_own_batches *own)
{
    g_clear_pointer(&own->batch, g_bytes_unref);
    g_ptr_array_unref(own->layouts);
    tmk_frame_writer_free(own->block);
    tmk_stats_frames_free(own->frames);
    g_free(own);
}

int64_t tmk_own_batches_due_ns(const tmk_own_batches *own)
{
    return tmk_stats_frames_due_ns(own->frames, tmk_clock_wall_offset_ns());
}

static void keep_frame(const tmk_frame *frame, void *data)
{
    tmk_own_batches *own = data;
    if (own->readings < MAX_READINGS) {
        tmk_frame_writer_add(own->block, frame);
    }
}

bool tmk_own_batches_read(tmk_own_batches *own, bool last)
{
    if (!tmk_stats_frames_read(own->frames, tmk_clock_boot_ns(), tmk_clock_wall_offset_ns(), last,
                               keep_frame, own)) {
        return false;
    }
    return ++own->readings >= IDLE_READINGS || last;
}

static void seal(tmk_own_batches *own)
{
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(own->block, own->layouts);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &own->origin;
    batch.sequence = ++own->sequence;
    batch.wall_offset = tmk_clock_wall_offset_ns();
    batch.sealed = tmk_clock_boot_ns();
    batch.frames = tmk_message_borrow_bytes(frames);
    own->batch = tmk_message_pack(&batch.base);
    own->readings = 0;
}

bool tmk_own_batches_add(tmk_own_batches *own, tmk_store *store, GError **error)
{
    if (own->batch == NULL && own->readings > 0) {
        seal(own);
    }
    if (own->batch == NULL) {
        return true;
    }
    for (guint i = 0; i < own->layouts->len; i++) {
        g_autoptr(GBytes) packed = tmk_layout_pack(own->layouts->pdata[i]);
        ProtobufCBinaryData layout = tmk_message_borrow_bytes(packed);
        g_auto(tmk_receipt) receipt = {0};
        if (!tmk_store_add_layout(store, layout.data, layout.len, &receipt, error)) {
            return false;
        }
    }
    ProtobufCBinaryData batch = tmk_message_borrow_bytes(own->batch);
    g_auto(tmk_receipt) receipt = {0};
    bool added = tmk_store_add_own_batch(store, batch.data, batch.len, &receipt, error);
    if (added && receipt.outcome == TMK_REFUSED) {
        tmk_log_warn("cannot store the collector's own counters: %s", receipt.reason);
    }
    return added;
}

void tmk_own_batches_note_commit(tmk_own_batches *own)
{
    g_clear_pointer(&own->batch, g_bytes_unref);
    g_ptr_array_set_size(own->layouts, 0);
}
