/* A statement as text that runs by itself. */
#pragma once

#include "query/cli/target.h"

/* Appends it with each ?N replaced by its value. No value can steer a terminal or end the
 * statement. */
void tmk_sql_append_inlined(GString *out, const tmk_sql *sql);
