/* The hosts and the names that a question is about, and where their data lies.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/catalog.h"
#include "storage/piece.h"

typedef struct {
    int64_t id;
    const char *name;
    const char *hardware; /* Its CPU model and count. */
    tmk_range samples;    /* From its first to its last, */
    tmk_range recorded;   /* and the same with its timeline. */
} tmk_scope_host;

typedef struct {
    tmk_catalog *catalog;
    tmk_db *db;
    const char *glob;
    GArray *hosts; /* Of tmk_scope_host, by name. */
    int64_t now_ns;
    GHashTable *span_names; /* The set of those that were tracked, processes aside. */

    /* Private. */
    GStringChunk *texts;
    GHashTable *offered;
    bool matched;
} tmk_scope;

/* The glob may be NULL, for all. `host_ids` is a set. The caller owns the result. */
tmk_scope *tmk_scope_new(tmk_catalog *catalog, const char *glob, GHashTable *host_ids,
                         int64_t now_ns);
void tmk_scope_free(tmk_scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_scope, tmk_scope_free)

static inline const tmk_scope_host *tmk_scope_host_at(const tmk_scope *scope, size_t index)
{
    return &g_array_index(scope->hosts, tmk_scope_host, index);
}

/* A copy that lasts as long as the scope, and is the same pointer for the same text. */
const char *tmk_scope_keep(tmk_scope *scope, const char *text);

/* Whether a glob takes a counter's or a span's name. A word takes the names that begin with it
 * and a dot. */
bool tmk_names_match(const char *glob, const char *name);

/* The same for the scope's glob, which remembers what it was offered. */
bool tmk_scope_takes(tmk_scope *scope, const char *name);

/* Fails, with the nearest name, if the scope was offered names and has taken none. */
bool tmk_scope_check_glob(const tmk_scope *scope, GError **error);

/* The value of a host's label, kept as above, or NULL. */
const char *tmk_scope_label(tmk_scope *scope, const tmk_scope_host *host, const char *key);

/* Fails, with the nearest key, unless one of the hosts has the label. */
bool tmk_scope_check_label(tmk_scope *scope, const char *key, GError **error);

/* From the first data of some hosts (tmk_scope_host) to the last; empty if there is none. Hosts
 * whose data ends in the future, as by a wrong clock, have no say in the end unless all do. */
tmk_range tmk_scope_extent(const tmk_scope *scope, const GArray *hosts);

/* The same for their samples alone, if they have any. */
tmk_range tmk_scope_sampled(const tmk_scope *scope, const GArray *hosts);
