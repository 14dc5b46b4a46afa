/* The interactive SQL shell. */
#pragma once

#include "query/cli/output.h"

/* Reads statements from the terminal until its end. A statement that fails or is cancelled with
 * Ctrl-C leaves the shell running. */
bool tmk_shell_run(tmk_target *target, tmk_format format, GError **error);

/* Prints one statement's result, or a hint in place of an empty table. */
bool tmk_shell_execute(tmk_target *target, const char *statement, tmk_format format,
                       GError **error);
