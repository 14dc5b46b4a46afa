/* What telemark-agent can be asked to do. Each gives the exit status, or exits with it if a source
 * has left a thread stuck. */
#pragma once

#include "agent/plan.h"

/* Publishes until SIGTERM or SIGINT. Call it before any thread is started. */
int tmk_agent_publish(const tmk_options *options);

int tmk_agent_once(const tmk_options *options, const tmk_plan *plan);
int tmk_agent_doctor(const tmk_options *options, const tmk_plan *plan);
