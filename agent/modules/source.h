/* A module as a source. Opening it starts its process, and each reading is a round trip. */
#pragma once

#include "agent/sources/source.h"
#include "base/log.h"

typedef struct {
    tmk_source source; /* First, so that a context's source is one of these. */
    char *path;
    const char *refusal; /* Why it is never loaded, and the mend; or NULL. */
    tmk_log_level log_level;
    int64_t timeout_ns; /* --source-timeout */
} tmk_module_source;

/* Copies the strings. The caller fills in the other members, and owns the result. */
tmk_module_source *tmk_module_source_new(const char *name, const char *path);
