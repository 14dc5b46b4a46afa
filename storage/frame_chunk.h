/* Frame chunks: the frames of one host and space, by column (docs/file-format.md). Streams lie in
 * segments that are read, checked and decompressed on their own.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/db.h"
#include "storage/frame_table.h"

/* Stores a sorted table that has rows, and a column for each of the space's streams. A chunk that
 * is not `final` is expected to be joined with later rows. */
void tmk_frame_chunk_write(tmk_db *db, tmk_owner owner, int64_t space_id, const tmk_space *space,
                           const tmk_frame_table *table, bool final);

/* Appends a chunk's rows to `table`; `column_of` is as for tmk_frame_table_add_group. False, with
 * nothing appended, if the chunk is damaged. */
bool tmk_frame_chunk_read(tmk_db *db, int64_t id, const tmk_space *space, const int *column_of,
                          tmk_frame_table *table);
