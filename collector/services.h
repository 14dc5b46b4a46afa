/* The parts of the collector that do the work of its RPC methods, which are in methods/. */
#pragma once

#include "collector/captures.h"
#include "collector/maintenance.h"
#include "collector/orders.h"
#include "collector/queries.h"
#include "collector/writer.h"

typedef struct {
    char *store_path;
    char *_Atomic http_url; /* NULL until the HTTP server has started, and without one. */
    int64_t started_wall_ns;
    tmk_health *health;
    tmk_writer *writer;
    tmk_queries *queries;
    tmk_orders *orders;
    tmk_captures *captures;
    tmk_maintenance *maintenance;
    GPtrArray *routes; /* From tmk_services_add. Free it after the dispatcher. */
} tmk_services;

/* Adds every method. `services` must stay valid until the server has closed. */
void tmk_services_add(tmk_services *services, tmk_rpc_dispatcher *dispatcher);
