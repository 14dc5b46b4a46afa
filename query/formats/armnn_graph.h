/* The timeline of an Arm NN capture. Threads commit their messages independently, so a message may
 * refer to any other, however far off. They are gathered in a temporary database, which keeps
 * memory flat, and resolved once all are read. */
#pragma once

#include "query/formats/armnn_bytes.h"
#include "query/formats/input.h"
#include "query/formats/sink.h"
#include "storage/db.h"

/* The caller owns the result. */
tmk_db *tmk_armnn_graph_new(GError **error);

/* Takes a packet of messages. Failures go to its fault. */
void tmk_armnn_graph_read(tmk_db *graph, tmk_armnn_packet *packet, size_t thread_id_bytes);

/* Like tmk_db_check, with a message about temporary files. */
bool tmk_armnn_graph_check(tmk_db *graph, GError **error);

/* Gives the sink every object and link, and the spans that they describe. `process_name` may be
 * empty. Call it once. It keeps the watcher of `input` told. */
bool tmk_armnn_graph_resolve(tmk_db *graph, int64_t pid, const char *process_name,
                             const tmk_input *input, tmk_sink *sink, GError **error);
