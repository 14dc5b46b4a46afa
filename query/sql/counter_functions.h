/* value_at(host, name, tile, ts) and increase(host, name, tile, since, until). */
#pragma once

#include <sqlite3.h>

void tmk_call_value_at(sqlite3_context *context, int argc, sqlite3_value **argv);
void tmk_call_increase(sqlite3_context *context, int argc, sqlite3_value **argv);
