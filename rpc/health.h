/* The health service, grpc.health.v1.Health. Any thread may call. */
#pragma once

#include "rpc/dispatcher.h"

typedef struct tmk_rpc_health tmk_rpc_health;

tmk_rpc_health *tmk_rpc_health_new(void);

/* Once no call is open. */
void tmk_rpc_health_free(tmk_rpc_health *health);

tmk_rpc_service tmk_rpc_health_service(tmk_rpc_health *health);

/* Tells those who watch `service`, if this changes anything. */
void tmk_rpc_health_set(tmk_rpc_health *health, const char *service, bool serving);
