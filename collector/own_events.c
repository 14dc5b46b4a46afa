#include "collector/own_events.h"

#include "base/log.h"
#include "schema/crash_events.h"

#include <unistd.h>

/* The batch is named after its last event, so that it counts once if it is stored again. */
static GBytes *pack_batch(const tmk_timeline *block, tmk_store_time now)
{
    tmk_event_record last;
    tmk_timeline_get(block, TMK_EVENTS, tmk_timeline_rows(block, TMK_EVENTS) - 1, &last);
    int64_t agent_id[] = {last.id, last.pid};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, (uint8_t *)agent_id};
    origin.run_id = (uint64_t)last.id;
    origin.host = (char *)g_get_host_name();
    origin.started_wall = now.wall_ns;
    origin.started = now.boot_ns;
    origin.kind = TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_TOOL;

    g_autoptr(GBytes) encoded = tmk_timeline_encode(block);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(encoded);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = 1;
    batch.wall_offset = now.wall_ns - now.boot_ns;
    batch.sealed = now.boot_ns;
    batch.n_timeline = 1;
    batch.timeline = &timeline;
    batch.last = true;
    return tmk_message_pack(&batch.base);
}

bool tmk_own_events_store(tmk_store *store, const tmk_timeline *block, tmk_store_time now,
                          GError **error)
{
    g_autoptr(GBytes) batch = pack_batch(block, now);
    g_auto(tmk_receipt) receipt = {0};
    return tmk_store_begin(store, now, error) &&
           tmk_store_add_batch(store, g_bytes_get_data(batch, NULL), g_bytes_get_size(batch),
                               &receipt, error) &&
           tmk_store_commit(store, error) &&
           (receipt.reason == NULL || tmk_fail(error, TMK_ABORTED, "%s", receipt.reason));
}

void tmk_own_crashes_store(tmk_store *store, const char *store_path, tmk_store_time now)
{
    g_autofree char *path = g_strconcat(store_path, TMK_CRASH_SUFFIX, NULL);
    g_autoptr(tmk_timeline) block = tmk_crash_events_read(path, now.wall_ns - now.boot_ns);
    if (block == NULL) {
        return;
    }
    g_autoptr(GError) error = NULL;
    if (tmk_timeline_records(block) == 0 || tmk_own_events_store(store, block, now, &error)) {
        unlink(path);
    } else {
        tmk_log_warn("cannot store that crash; the next start tries again: %s", error->message);
    }
}
