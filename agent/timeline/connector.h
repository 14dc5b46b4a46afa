/* The kernel's process connector: a socket that tells of every fork, exec and exit.
 *
 * Threads: one at a time. No call waits. */
#pragma once

#include "base/error.h"

typedef struct tmk_connector tmk_connector;

/* Fails, with the cause and the mend, unless events really arrive. The caller owns the result. */
tmk_connector *tmk_connector_open(GError **error);
void tmk_connector_close(tmk_connector *connector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_connector, tmk_connector_close)

/* Readable when there are events. */
int tmk_connector_fd(const tmk_connector *connector);

/* Whether its buffer holds thousands of events, so that reading them can wait a little. */
bool tmk_connector_is_roomy(const tmk_connector *connector);

/* Appends tmk_process_event to `events`. False if the kernel has dropped some. */
bool tmk_connector_read(tmk_connector *connector, GArray *events);
