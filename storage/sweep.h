/* The sweep visits each host about once an hour. It rolls up the host's frames, so that long ranges
 * are quick before anything has expired, and clears away the rows that only described data that is
 * gone. Layouts that are out of use go more often.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/writer.h"

bool tmk_sweep_is_due(const tmk_store *store, int64_t arrival);

/* In a transaction, and only if it is due. */
void tmk_sweep_step(tmk_store *store);
