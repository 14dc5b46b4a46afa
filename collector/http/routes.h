/* What the HTTP server serves. A route is one const struct in a file of its own, declared here and
 * listed in server.c. */
#pragma once

#include "collector/http/exchange.h"

typedef struct {
    const char *path; /* Or NULL, and then: */
    bool (*claims)(const char *path);
    bool takes_post; /* Otherwise GET and HEAD. */
    void (*serve)(tmk_exchange *exchange);
    /* Optional: for a protocol with a form of its own for what the server refuses. */
    void (*fail)(tmk_exchange *exchange, unsigned status, const GError *error);
} tmk_route;

extern const tmk_route tmk_route_health;
extern const tmk_route tmk_route_query;
extern const tmk_route tmk_route_metrics;
extern const tmk_route tmk_route_traces;
extern const tmk_route tmk_route_page;
extern const tmk_route tmk_route_connect;
