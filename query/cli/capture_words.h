/* The sentences around a table of a capture's hosts, which keep that table narrow. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Prints the window and a blank line. `id` is 0 if it is not listed; `cause` may be NULL. */
bool tmk_capture_print_heading(int64_t id, int64_t ts, int64_t duration_ns, const char *cause,
                               GError **error);

/* Why hosts did not save it all. Hosts with the same reason share a sentence. */
typedef GHashTable tmk_capture_reasons;

tmk_capture_reasons *tmk_capture_reasons_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_capture_reasons, g_hash_table_unref)

/* Copies both. An empty reason is none. */
void tmk_capture_reasons_add(tmk_capture_reasons *reasons, const char *host, const char *reason);
bool tmk_capture_reasons_print(tmk_capture_reasons *reasons, GError **error);
