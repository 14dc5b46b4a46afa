/* The perf source, for whoever runs it on other system calls than this machine's. */
#pragma once

#include "agent/sources/source.h"
#include "perf/kernel.h"

extern const tmk_source tmk_source_perf;

/* The source's `open`, through `calls`, which are given `data`. */
bool tmk_source_perf_open(tmk_source_context *context, const tmk_perf_calls *calls, void *data,
                          GError **error);
