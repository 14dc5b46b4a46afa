/* The syntax of --triggers: docs/capture.md. Any thread may call. */
#pragma once

#include "base/error.h"
#include "telemark/v1/ingest.pb-c.h"

enum {
    TMK_MAX_TRIGGER_RULES = 32
};

typedef struct {
    char *text; /* As it was typed. */
    Telemark__V1__Cause cause;
    char *name;          /* A glob: of spans, of counters, or of the reasons that calls give. */
    char *tile;          /* A glob, for counters. */
    int64_t duration_ns; /* A span's threshold. */
    double limit;        /* A counter's. */
    bool below, per_second;
} tmk_trigger_rule;

/* Takes rules with commas between them. Gives an array of tmk_trigger_rule, which the caller owns.
 * Fails with TMK_INVALID_ARGUMENT. */
GPtrArray *tmk_trigger_rules_parse(const char *text, GError **error);

/* For the option's row. */
bool tmk_trigger_rules_check(const char *text, GError **error);
