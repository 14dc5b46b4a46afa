/* Where a report goes: stdout, stderr, file:PATH or udp:HOST[:PORT].
 *
 * Threads: one at a time. */
#pragma once

#include "base/error.h"

typedef struct tmk_destination tmk_destination;

/* An option's check. The empty text passes. */
bool tmk_destination_check(const char *text, GError **error);

/* Creates the file or looks the host up, so that a mistake shows at the start. */
tmk_destination *tmk_destination_open(const char *text, GError **error);
void tmk_destination_close(tmk_destination *destination);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_destination, tmk_destination_close)

/* `report` is whole lines, and starts with `heading`, which is repeated in each further datagram. A
 * failure is logged when it is new. */
void tmk_destination_send(tmk_destination *destination, const char *heading, const GString *report);
