/* Starts captures, for people and for agents' triggers: chooses the hosts, orders them, and has the
 * outcome listed. It has a thread and a reading connection of its own, so that no order waits for a
 * commit.
 *
 * Threads: one makes, stops and frees it. Any may call the rest, which never wait. */
#pragma once

#include "collector/orders.h"
#include "collector/trigger_limits.h"
#include "collector/writer.h"

typedef struct tmk_captures tmk_captures;

/* Borrows the writer, which has opened the store, and the orders. */
tmk_captures *tmk_captures_new(const char *store_path, tmk_writer *writer, tmk_orders *orders,
                               tmk_trigger_settings settings, GError **error);

void tmk_captures_set_limits(tmk_captures *captures, tmk_trigger_settings settings);

/* Admin.Capture and Ingest.Trigger. They take the call. */
void tmk_captures_start(tmk_captures *captures, tmk_rpc_call *call,
                        const Telemark__V1__CaptureRequest *request);
void tmk_captures_trigger(tmk_captures *captures, tmk_rpc_call *call,
                          const Telemark__V1__TriggerRequest *request);

/* Before the writer stops. From now on it refuses calls. */
void tmk_captures_stop(tmk_captures *captures);

/* After the orders are freed, and before the writer is. */
void tmk_captures_free(tmk_captures *captures);
