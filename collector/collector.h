/* The collector as a whole: the order in which its parts start and stop.
 *
 * Threads: one, which runs GLib's default main context in between. */
#pragma once

#include "base/controls.h"

typedef struct tmk_collector tmk_collector;

/* It is serving when this returns. */
tmk_collector *tmk_collector_start(const tmk_options *options, tmk_controls *controls,
                                   GError **error);

/* Commits what was queued, tidies and closes the store, hangs up, and frees the collector. */
bool tmk_collector_stop(tmk_collector *collector, GError **error);
