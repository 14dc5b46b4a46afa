/* The list of captures, and the counts of triggers. What a capture keeps is in captured.h.
 *
 * The calls that write belong in a transaction, and a failure of theirs fails its commit.
 * Threads: the store's, or the connection's. */
#pragma once

#include "storage/db.h"
#include "storage/piece.h"
#include "storage/store.h"

typedef struct {
    int64_t id;
    int64_t ts, duration_ns; /* The window. */
    int64_t fired_ts;
    const char *cause;              /* A literal: "manual", or the kind of the rule. */
    char *rule, *detail, *fired_by; /* NULL for a manual one. */
    char *scope;                    /* The glob, KEY=VALUE or name that chose the hosts. */
} tmk_capture;

/* How one host fared. A negative number is unknown. */
typedef struct {
    const char *host, *outcome, *reason;
    int64_t held_ns, rows, frames, delay_ns;
} tmk_capture_outcome;

/* The greatest id that was ever given. Failures go to the connection's sticky error. */
int64_t tmk_captures_last_id(tmk_db *db);

/* From now on its window is kept on these hosts, whose outcome is "pending". */
void tmk_store_add_capture(tmk_store *store, const tmk_capture *capture, const char *const *hosts);

/* Adds the host if it is new. Does nothing if the capture has been released. */
void tmk_store_set_outcome(tmk_store *store, int64_t id, const tmk_capture_outcome *outcome);

/* Fails the hosts that are still pending: of one capture or, with 0, of all. */
void tmk_store_fail_pending(tmk_store *store, int64_t id, const char *reason);

/* Takes it off the list, and leaves its data to retention. False if there is no such capture. */
bool tmk_store_release_capture(tmk_store *store, int64_t id);

/* Adds to the counts of a host's rule. A host keeps those of its latest 64 rules. */
void tmk_store_count_firings(tmk_store *store, const char *host, const char *rule, int64_t captured,
                             int64_t suppressed);
