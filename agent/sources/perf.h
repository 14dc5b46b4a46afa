/* The perf source, for whoever runs it on other system calls than this machine's. */
#pragma once

#include "agent/sources/source.h"
#include "perf/events.h"

extern const tmk_source tmk_source_perf;

/* The events that these settings ask for. The caller owns the result. */
tmk_perf_events *tmk_source_perf_events(const tmk_perf_kernel *kernel,
                                        const tmk_source_settings *settings, GError **error);

/* The source's `open`, through `calls`, which are given `data`. */
bool tmk_source_perf_open(tmk_source_context *context, const tmk_perf_calls *calls, void *data,
                          GError **error);
