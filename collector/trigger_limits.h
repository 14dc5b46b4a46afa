/* The collector's bounds on what agents' triggers may cause. It trusts nothing in a firing.
 *
 * Threads: one at a time. Time is passed in. */
#pragma once

#include "storage/captures.h"
#include "telemark/v1/ingest.pb-c.h"

typedef struct {
    unsigned per_minute; /* Captures, over all hosts. One alone gets half. */
    int64_t window_ns;   /* On each side of the event. */
} tmk_trigger_settings;

typedef struct tmk_trigger_limits tmk_trigger_limits;

tmk_trigger_limits *tmk_trigger_limits_new(void);
void tmk_trigger_limits_free(tmk_trigger_limits *limits);

/* Sets the capture's times. A firing cannot lie in the future. */
void tmk_trigger_bound_window(tmk_trigger_settings settings, const Telemark__V1__Firing *firing,
                              int64_t now_wall_ns, tmk_capture *capture);

/* The capture that this very firing has started already, or 0. */
int64_t tmk_trigger_limits_find(const tmk_trigger_limits *limits,
                                const Telemark__V1__TriggerRequest *request);

/* Why `capture` may not start, as a literal, or NULL if it may. */
const char *tmk_trigger_limits_check(const tmk_trigger_limits *limits,
                                     tmk_trigger_settings settings, const tmk_capture *capture,
                                     const Telemark__V1__Firing *firing, int64_t now_ns);

/* Notes that it has started. */
void tmk_trigger_limits_charge(tmk_trigger_limits *limits, const tmk_capture *capture,
                               const Telemark__V1__Firing *firing, int64_t now_ns);
