/* The inside of a module's process: it loads the module, calls it as the agent asks (channel.h),
 * and leaves out the values that make no sense. */
#pragma once

#include <stdbool.h>

/* Whether main's `argv` is that of such a process. */
bool tmk_module_runner_is_asked_for(char **argv);

/* Gives the exit status. */
int tmk_module_runner_main(char **argv);
