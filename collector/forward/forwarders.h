/* The forwarders that the options ask for.
 *
 * Threads: one. A stop waits for their threads, but for no answer from the network. */
#pragma once

#include "base/options.h"
#include "collector/writer.h"

extern const tmk_option tmk_forward_options[];

typedef struct tmk_forwarders tmk_forwarders;

/* The writer must outlast them. */
tmk_forwarders *tmk_forwarders_start(const tmk_options *options, tmk_writer *writer,
                                     GError **error);
void tmk_forwarders_stop(tmk_forwarders *forwarders);
