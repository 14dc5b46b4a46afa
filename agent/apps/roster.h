/* The roster holds the socket and the programs that are connected to it, within the limits on their
 * number and on their buffers.
 *
 * Threads: one at a time. Only tmk_roster_wait waits. */
#pragma once

#include "agent/apps/program.h"

typedef struct tmk_roster tmk_roster;

/* Borrows `outlet`, and `doorbell`, an eventfd that ends a wait. It does not listen yet. */
tmk_roster *tmk_roster_new(const char *socket_path, const tmk_app_outlet *outlet, int doorbell,
                           GError **error);
void tmk_roster_free(tmk_roster *roster);

/* Tries to listen if it does not, and sets the source's status. Call it now and then. */
void tmk_roster_tend(tmk_roster *roster, int64_t now_ns);

/* Takes in connections, messages and hang-ups, waiting up to `timeout_ms` (-1: for ever) for one.
 */
void tmk_roster_wait(tmk_roster *roster, int timeout_ms);

/* Takes in all of those that have happened already. */
void tmk_roster_catch_up(tmk_roster *roster);

/* Has programs follow these rules for categories, now and when they connect. It copies them. */
void tmk_roster_set_categories(tmk_roster *roster, const char *rules);

/* Removes the socket's file for good, so that no more programs come. */
void tmk_roster_stop_listening(tmk_roster *roster);

/* Of tmk_app, borrowed. The caller may change their order. */
GQueue *tmk_roster_apps(tmk_roster *roster);

/* Frees the programs that are finished. */
void tmk_roster_sweep(tmk_roster *roster);
