/* Forwarders send the store's data on to other systems (docs/forwarding.md). Each is one
 * tmk_forwarder_kind, listed in forwarders.c, and has a thread with a connection of its own. It
 * holds no snapshot while it waits for the network, so it can slow neither ingest nor retention.
 *
 * This is the thread as a kind sees it. Threads: that one. */
#pragma once

#include "collector/writer.h"
#include "remote/endpoint.h"
#include "storage/catalog.h"
#include "storage/forwarding.h"

typedef struct tmk_forwarder tmk_forwarder;

typedef struct {
    int64_t id;
    const char *name;
} tmk_forward_host;

/* One round of one forwarder. */
typedef struct {
    tmk_forwarder *forwarder;
    const tmk_options *options;
    tmk_endpoint *endpoint;
    tmk_catalog *catalog;
    tmk_db *db;
    tmk_forward_round round;
    bool is_thorough;  /* Now and then: for what can change without a new arrival number. */
    unsigned halvings; /* See tmk_forward_halve. */
    GArray *hosts;     /* Of tmk_forward_host. */
    tmk_forward_counts counts;
} tmk_forward_job;

typedef struct {
    const char *name; /* Also that of the option which holds its URL. */
    bool takes_timeline;
    /* Optional: what tells destinations at one URL apart. */
    const char *place_option;
    /* Sends all of the round. False if the forwarder is stopping, the store's error is set, or
     * requests are to be halved. */
    bool (*send)(tmk_forward_job *job);
} tmk_forwarder_kind;

extern const tmk_forwarder_kind tmk_forward_remote_write;
extern const tmk_forwarder_kind tmk_forward_clickhouse;

/* A job reads in a snapshot, which ends with this call and then begins anew; so no statement or
 * scan may be open. `attempt` is repeated, with pauses, until it succeeds. Meanwhile its error
 * shows in `forwarders`: as "retrying" for TMK_UNAVAILABLE, and otherwise as "blocked". */
typedef bool (*tmk_forward_attempt)(tmk_forward_job *job, void *data, tmk_reply *reply,
                                    GError **error);
bool tmk_forward_insist(tmk_forward_job *job, tmk_forward_attempt attempt, void *data);

/* For a request that was too large. Raises `halvings` for this round, which the kind then gives up
 * and is given again, and for later ones. False if they are as small as they get. */
bool tmk_forward_halve(tmk_forward_job *job);

/* Lets go of the snapshot and takes a new one. False if the job should end. */
bool tmk_forward_breathe(tmk_forward_job *job);

/* With a time limit, and cancelled by a stop. */
tmk_post tmk_forward_post(const tmk_forward_job *job, const void *body, size_t size);

/* For forwarders.c. The thread has its own copy of the options. */
tmk_forwarder *tmk_forwarder_start(const tmk_forwarder_kind *kind, const tmk_options *options,
                                   tmk_writer *writer, GError **error);
void tmk_forwarder_stop(tmk_forwarder *forwarder);
