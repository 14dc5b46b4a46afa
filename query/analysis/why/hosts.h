/* Decides whose a cause is: one host's, a few hosts', or everybody's. */
#pragma once

#include "query/analysis/why/blame.h"

typedef struct {
    GPtrArray *charges; /* Of tmk_charge, in their order. */
    bool singled_out;   /* They are one host's, and other hosts run the same spans without them. */
} tmk_host_group;

/* Divides the charges of one cause into tmk_host_group: one for each host that has well over its
 * part, and one for the rest. The caller owns the result. */
GArray *tmk_hosts_divide(const tmk_blame *blame, const tmk_instances *instances, tmk_cause cause);

/* How many hosts run spans of that name, or could if typical paths lack it. */
size_t tmk_hosts_running(const tmk_blame *blame, const tmk_instances *instances, uint32_t name);
