/* The latest value of every series, in Prometheus' text format 0.0.4.
 *
 * Threads: the connection's. One read transaction must last as long as the call. */
#pragma once

#include "storage/catalog.h"
#include "telemark/v1/query.pb-c.h"

typedef bool (*tmk_text_sink)(const GString *text, void *data, GError **error);

bool tmk_expose_metrics(tmk_catalog *catalog, const Telemark__V1__MetricsRequest *request,
                        int64_t now_ns, tmk_text_sink sink, void *data, GError **error);
