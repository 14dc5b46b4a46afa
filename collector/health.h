/* Whether the collector can store, as the health service, /healthz and Admin.Status tell it.
 *
 * Threads: any. */
#pragma once

#include "rpc/dispatcher.h"

typedef struct tmk_health tmk_health;

/* Starts healthy. `dispatcher` must outlive it. */
tmk_health *tmk_health_new(tmk_rpc_dispatcher *dispatcher);
void tmk_health_free(tmk_health *health);

/* `problem` is copied; NULL means healthy. Says whether that is news. */
bool tmk_health_report(tmk_health *health, const char *problem);

/* NULL if healthy. The caller owns the result. */
char *tmk_health_problem(tmk_health *health);
