/* Has the writer keep the tables of captures and triggers.
 *
 * Threads: any, but one capture's calls come one at a time. None waits. */
#pragma once

#include "collector/writer.h"
#include "storage/captures.h"
#include "telemark/v1/admin.pb-c.h"

/* One capture, from its order until its outcomes are stored. It owns all that it points to, and
 * is counted with g_atomic_rc_box_acquire. */
typedef struct {
    tmk_capture capture;
    GHashTable *hosts;                       /* The set of names that should take part. */
    tmk_rpc_call *call;                      /* The Admin.Capture that waits for it, or NULL. */
    Telemark__V1__CaptureResult *own_result; /* Of the host that fired, if it saved by itself. */
    Telemark__V1__CaptureResponse *response; /* Once the hosts have answered. */
    _Atomic bool listed;
} tmk_capture_entry;

tmk_capture_entry *tmk_capture_entry_new(void);
void tmk_capture_entry_unref(tmk_capture_entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_capture_entry, tmk_capture_entry_unref)

/* Lists it. From now on only `response` may be set. */
void tmk_capture_log_open(tmk_writer *writer, tmk_capture_entry *entry);

/* Takes the entry: stores its outcomes, and then replies to its call. */
void tmk_capture_log_close(tmk_writer *writer, tmk_capture_entry *entry);

/* Fails the hosts whose answers an earlier collector was waiting for. */
void tmk_capture_log_recover(tmk_writer *writer);

void tmk_capture_log_count(tmk_writer *writer, const Telemark__V1__TriggerRequest *request,
                           int64_t captured, int64_t suppressed);

/* Admin.DeleteCapture. Takes the call. */
void tmk_capture_log_delete(tmk_writer *writer, tmk_rpc_call *call, int64_t id);
