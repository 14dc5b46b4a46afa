/* Settles the causes that one instance alone cannot show, from the other slow instances. */
#pragma once

#include "query/analysis/why/blame.h"

/* A charge is the main story of its instance if it has this much of the extra time. */
#define TMK_LARGE_PART (1.0 / 3)

void tmk_infer_causes(tmk_blame *blame, const tmk_instances *instances);
