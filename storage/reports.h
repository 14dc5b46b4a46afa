/* What a batch says beside its data: the host's description, its sources and gaps. These
 * are plain rows, written at once.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/message.h"
#include "storage/db.h"

void tmk_reports_add(tmk_db *db, int64_t host, int64_t arrival, const Telemark__V1__Batch *batch);

typedef struct {
    int64_t host, arrival;
    int64_t ts, duration_ns;
    const char *source, *reason;
    int64_t count; /* Negative: unknown. */
} tmk_gap;

void tmk_reports_add_gap(tmk_db *db, const tmk_gap *gap);
