/* An extension must call the SQLite that loaded it, which may be linked into the program and export
 * nothing. routines.c defines the sqlite3_ functions that our code uses, each passing on to that
 * one's, so the same objects serve here and in the programs. The linker says when one is missing.
 */
#pragma once

#include <sqlite3.h>

/* Before any other call. A process has one SQLite. */
void tmk_use_routines(const sqlite3_api_routines *routines);
