/* The order to tune, and what the collector may touch with it. docs/tuning.md is the user's view.
 *
 * Threads: any. */
#pragma once

#include "agent/recorders.h"
#include "telemark/v1/ingest.pb-c.h"

/* Waits a little for the change to take effect. Free the result with tmk_message_free. */
Telemark__V1__TuneResult *tmk_tuning_obey(tmk_controls *controls, tmk_recorders *recorders,
                                          const Telemark__V1__Tune *order, GError **error);
