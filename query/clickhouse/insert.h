/* The body of one INSERT: rows in ClickHouse's RowBinary format, gzipped as they come.
 *
 * Threads: one at a time. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct tmk_insert tmk_insert;

tmk_insert *tmk_insert_new(void);
void tmk_insert_free(tmk_insert *insert);

/* Begins a row, whose values the caller appends to the result. */
GString *tmk_insert_add_row(tmk_insert *insert);

size_t tmk_insert_rows(const tmk_insert *insert);
size_t tmk_insert_plain_bytes(const tmk_insert *insert);

/* No row may follow. The caller owns the result. */
GBytes *tmk_insert_finish(tmk_insert *insert);
