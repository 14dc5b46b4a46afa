/* The aggregate histogram(x [, bins]). Its result is JSON, which the table `bins` reads. */
#pragma once

#include <sqlite3.h>

void tmk_histogram_step(sqlite3_context *context, int argc, sqlite3_value **argv);
void tmk_histogram_finish(sqlite3_context *context);
