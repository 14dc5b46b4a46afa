/* The WriteRequest of Prometheus' remote write 1.0, written straight to bytes: protobuf-c would
 * need a struct and a pointer for each sample.
 *
 *     WriteRequest { repeated TimeSeries timeseries = 1; }
 *     TimeSeries { repeated Label labels = 1; repeated Sample samples = 2; }
 *     Label { string name = 1; string value = 2; }
 *     Sample { double value = 1; int64 timestamp = 2; } */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A series is its labels, in order of name, and then its samples, in order of time. */
void tmk_series_add_label(GString *series, const char *name, const char *value);
void tmk_series_add_sample(GString *series, int64_t ms, double value);

void tmk_write_request_add(GString *request, const GString *series);

/* The request's body, in Snappy's block format. The caller owns it. */
GBytes *tmk_write_request_compress(const GString *request);
