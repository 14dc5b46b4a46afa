/* Gathers the charges into causes, ranks them, and tells a fault from noise. */
#pragma once

#include "query/analysis/why/blame.h"

typedef struct {
    tmk_cause cause;
    uint32_t host;     /* Where most of it was, */
    size_t host_count; /* of so many that share it. */
    uint32_t name;     /* The spans in which most of it was. */
    double extra_ns;   /* Over all slow instances. */
    double share;      /* Of all their extra time. */

    /* Of the instances for whose extra time it is a large part of the reason. */
    double count;
    double slow_ns;     /* Their mean. */
    uint32_t example;   /* The slowest, as a node. */
    tmk_range times;    /* From the first start to the last end of its steps. */
    GPtrArray *charges; /* Those of their tmk_charge that are its own. */

    bool everywhere;   /* It is on every host that runs those spans. */
    bool singled_out;  /* The same spans are well on other hosts. */
    bool is_jitter;    /* Short, usual waits on many hosts: it ranks after the others. */
    bool has_schedule; /* It shows the waits. */
    bool stands_out;

    char *subject;       /* A rival, a system call or a cgroup; or NULL. */
    char *coincidence;   /* What a counter of the host did meanwhile; or NULL. */
    GPtrArray *evidence; /* Sentences. */
} tmk_finding;

/* The findings by extra time; those that stand out first, unless the user `asked` about these very
 * instances. The caller owns the result, which borrows from `blame`. */
GPtrArray *tmk_findings_gather(const tmk_blame *blame, const tmk_instances *instances, bool asked);

void tmk_finding_add_evidence(tmk_finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
