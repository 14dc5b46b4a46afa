/* Holds a store, as SQL shows it, against what its publishers sent and what was acknowledged. */
#pragma once

#include "tests/soak/crash/publisher.h"

typedef struct {
    int64_t samples, spans;                 /* That were stored. */
    int64_t samples_expired, spans_expired; /* Of those. */
} audit_totals;

/* Takes all the PUBLISHERS. Fails unless:
 * - each acknowledged batch is stored, and nothing that was never sent;
 * - each sample and span of a stored batch is there once, with its value, or is missing and
 *   arrived before what `retention` promises;
 * - each minute of `series` is that of the stored samples, whether they have expired or not;
 * - the totals of `store` agree. */
bool audit_store(const char *path, const publisher *publishers, audit_totals *totals,
                 GError **error);
