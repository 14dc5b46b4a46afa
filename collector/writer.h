/* The one thread that writes the store. It commits the waiting Publish calls together, answers
 * them afterwards, and compacts between commits.
 *
 * Threads: one thread starts, stops and frees it; any may call the rest, which never wait. */
#pragma once

#include "collector/health.h"
#include "collector/queries.h"
#include "schema/timeline.h"
#include "storage/store.h"
#include "telemark/v1/ingest.pb-c.h"

typedef struct tmk_writer tmk_writer;

typedef struct {
    tmk_store_settings store;
    uint64_t queue_bytes; /* For the calls that wait. Connections share it evenly. */
    tmk_queries *queries; /* Held back, or ended, when the WAL must be emptied. */
    int64_t stats_interval_ns;
} tmk_writer_settings;

/* Opens the store. `health` must outlive the result. */
tmk_writer *tmk_writer_start(const char *path, const tmk_writer_settings *settings,
                             tmk_health *health, GError **error);

/* Takes the call. */
void tmk_writer_publish(tmk_writer *writer, tmk_rpc_call *call,
                        const Telemark__V1__PublishRequest *request);

/* See tmk_store_set_limits. They hold from the next transaction. */
void tmk_writer_set_limits(tmk_writer *writer, const tmk_store_settings *settings);

/* Takes a block of the collector's own events. If it cannot be stored, that is logged. */
void tmk_writer_add_events(tmk_writer *writer, tmk_timeline *block);

/* A small change of the store, made in a transaction on the writer's thread. */
typedef struct {
    void (*write)(tmk_store *store, void *data);
    /* Always called, once: after the commit, or with why there was none. It must not wait. */
    void (*done)(const GError *failure, void *data);
    void *data;
} tmk_errand;

/* Errands are run in the order given. */
void tmk_writer_run(tmk_writer *writer, tmk_errand errand);

/* See tmk_store_suspect. */
void tmk_writer_suspect(tmk_writer *writer, tmk_chunk_id chunk);

typedef struct {
    uint64_t stored;
    uint64_t duplicate;
    uint64_t refused;
    uint64_t commits;
} tmk_writer_counts;

tmk_writer_counts tmk_writer_count(tmk_writer *writer);

/* Refuses new calls, commits the waiting ones, tidies for up to `tidy_ns` and closes the store.
 * If the tidying fails, nothing is lost. */
bool tmk_writer_stop(tmk_writer *writer, int64_t tidy_ns, GError **error);

/* After tmk_writer_stop, once no more calls can come. */
void tmk_writer_free(tmk_writer *writer);
