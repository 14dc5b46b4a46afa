/* The source `sdk`: a thread that takes what programs record with libtelemark from their buffers to
 * the batcher. docs/applications.md.
 *
 * Threads: any. */
#pragma once

#include "agent/triggers.h"
#include "agent/uplink/batcher.h"
#include "recording/recording.h"

#define TMK_SDK_HELP "What programs record with libtelemark"

typedef struct tmk_drainer tmk_drainer;

/* `socket_path` is --socket. Borrows the triggers, and the batcher, whose uplink must run until
 * this has stopped. That it cannot listen is no failure: that goes to the source's status, and it
 * tries again at each nudge. */
tmk_drainer *tmk_drainer_start(const char *socket_path, size_t max_series, tmk_batcher *batcher,
                               tmk_triggers *triggers, GError **error);

/* Has it tell programs these rules for categories. It copies them, and does not wait. */
void tmk_drainer_set_categories(tmk_drainer *drainer, const char *rules);

/* Has it spool what programs have recorded so far, or only a little of each while the spool is
 * crowded. It does not wait. Call it each publish interval. */
void tmk_drainer_nudge(tmk_drainer *drainer);

/* Has it spool all of that, and waits. Fails with TMK_DEADLINE_EXCEEDED. */
bool tmk_drainer_flush(tmk_drainer *drainer, int64_t timeout_ns, GError **error);

/* Flushes for the last time. False if that takes too long: then it cannot be freed, and the batcher
 * must stay. */
bool tmk_drainer_stop(tmk_drainer *drainer, int64_t timeout_ns);
void tmk_drainer_free(tmk_drainer *drainer);
