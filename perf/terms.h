/* Turns the terms of "pmu/terms/" into config words, by the PMU's format/ and events/ in sysfs.
 *
 * Threads: any. */
#pragma once

#include "perf/pmu.h"

/* It starts as {0}. */
typedef struct {
    uint64_t config[3];
    char *name;   /* From "name=", or NULL. */
    char *unit;   /* An alias's, or NULL. */
    double scale; /* An alias's, or 0. */
} tmk_perf_terms;

void tmk_perf_terms_clear(tmk_perf_terms *terms);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_perf_terms, tmk_perf_terms_clear)

/* `text` is such as "event=0x3c,edge" or "cas_count_read". Fails with TMK_INVALID_ARGUMENT. */
bool tmk_perf_terms_parse(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu, const char *text,
                          tmk_perf_terms *terms, GError **error);
