/* One reading of each planned source, for --once and --doctor. Each is read on a thread of its own,
 * so one that hangs costs the plan's timeout and no more. */
#pragma once

#include "agent/plan.h"
#include "agent/sources/sampler.h"

typedef struct {
    const tmk_source *source;
    tmk_source_state state;
    const char *reason;
    const tmk_frame *frame; /* NULL if it gave none. */
} tmk_probe_result;

typedef struct tmk_probe tmk_probe;

/* Borrows the plan. The caller owns the result. */
tmk_probe *tmk_probe_run(const tmk_plan *plan);

/* For the plan's source of that index. Borrowed from the probe. */
tmk_probe_result tmk_probe_result_of(const tmk_probe *probe, size_t index);

/* Frees the probe and gives `status`. If a source is stuck, it exits with `status` instead. */
int tmk_probe_finish(tmk_probe *probe, int status);
