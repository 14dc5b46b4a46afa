/* What a daemon tells of itself when asked: statistics, memory by owner and its profile. It has the
 * options, and does each when its timer, its signal or the exit comes.
 *
 * Threads: the main one. */
#pragma once

#include "base/controls.h"

typedef struct tmk_monitor tmk_monitor;

extern const tmk_option tmk_monitor_options[];

/* Before any thread starts. `controls` must outlive it. A failure is the user's to mend. */
tmk_monitor *tmk_monitor_start(const tmk_options *options, tmk_controls *controls, GError **error);

/* Makes the reports that are due at exit. */
void tmk_monitor_finish(tmk_monitor *monitor);

/* Once tmk_controls_wait is no longer called. */
void tmk_monitor_free(tmk_monitor *monitor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_monitor, tmk_monitor_free)
