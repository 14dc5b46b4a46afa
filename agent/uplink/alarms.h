/* Acts on the triggers' firings. It tells the collector by a call of its own, so that the news
 * waits for no batch. If the collector is away, it has the host save its own seconds, and tells of
 * that later.
 *
 * Threads: the main one makes, tends and frees it. Any may call the rest, which never wait. */
#pragma once

#include "agent/timeline/sched_windows.h"
#include "agent/triggers.h"
#include "agent/uplink/batcher.h"
#include "rpc/client.h"

typedef struct tmk_alarms tmk_alarms;

typedef struct {
    const char *label;
    int64_t before_ns, after_ns, pause_ns;
} tmk_alarm_settings;

/* Saves a window of the boot clock, and may wait for its end. The caller frees `sched_problem`. */
typedef bool (*tmk_alarm_saver)(void *data, tmk_window window, Telemark__V1__CaptureResult *result,
                                GError **error);

/* Borrows the client and the batcher. */
tmk_alarms *tmk_alarms_new(tmk_rpc_client *client, tmk_batcher *batcher, tmk_alarm_saver save,
                           void *data);

/* Copies them. */
void tmk_alarms_configure(tmk_alarms *alarms, const tmk_alarm_settings *settings);

/* A tmk_firing_sink, whose data is the tmk_alarms. */
void tmk_alarms_raise(const tmk_firing *firing, void *data);

/* Starts to tell what is untold. Call it about once a second. */
void tmk_alarms_tend(tmk_alarms *alarms);

/* Cancel the client and end the saver's waits first. Waits for its threads. */
void tmk_alarms_free(tmk_alarms *alarms);
