/* The aggregate percentile(x, p), interpolated linearly between the two nearest values. */
#pragma once

#include <sqlite3.h>

void tmk_percentile_step(sqlite3_context *context, int argc, sqlite3_value **argv);
void tmk_percentile_finish(sqlite3_context *context);
