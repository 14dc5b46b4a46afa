/* Modules are sources that come from files. Each NAME.so in --module-dir joins the list of sources
 * as NAME, and none of its code runs until that source is opened. docs/modules.md is the user's
 * view.
 *
 * Threads: call these once, in this order, before any thread is started. */
#pragma once

#include "agent/plan.h"

extern const tmk_option tmk_module_options[];

/* A file or a folder that is of no use joins too, as a source that only says why. */
void tmk_modules_find(const tmk_options *options);

/* Bars for good the modules that the agent's first plan leaves off. A later plan may come from the
 * collector, which must not be able to make a host load anything. */
void tmk_modules_bar_unplanned(const tmk_plan *plan);
