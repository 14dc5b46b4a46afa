/* Turns the parts of one import into batches, and sends each while the next is being read.
 *
 * Threads: one at a time. A call waits for the batch before its own, and fails if that one did. */
#pragma once

#include "query/formats/sink.h"
#include "telemark/v1/ingest.pb-c.h"

/* A collector or a store. */
typedef struct {
    /* Makes a request of at most one batch durable, and sets *outcome if it has one; a refusal is
     * a failure. With `hurry` it tries only once, briefly. Calls come from any thread, but never
     * two at once. */
    bool (*publish)(const Telemark__V1__PublishRequest *request, bool hurry,
                    Telemark__V1__Outcome *outcome, void *data, GError **error);
    void *data;
} tmk_destination;

enum {
    TMK_FILE_HASH_BYTES = 16
};

typedef struct tmk_delivery tmk_delivery;

/* Borrows its arguments. */
tmk_delivery *tmk_delivery_new(const tmk_destination *destination,
                               const uint8_t hash[TMK_FILE_HASH_BYTES], const char *host);
void tmk_delivery_free(tmk_delivery *delivery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_delivery, tmk_delivery_free)

/* Sends an empty batch and waits, so that it fails at once if the host has this file already. */
bool tmk_delivery_begin(tmk_delivery *delivery, GError **error);

/* For tmk_sink_settings. */
bool tmk_delivery_add_block(const tmk_timeline *block, void *delivery, GError **error);
bool tmk_delivery_add_frames(GBytes *frames, const GPtrArray *layouts, void *delivery,
                             GError **error);

/* Call it often. It sends an empty batch if the store would otherwise think the import dead. */
bool tmk_delivery_keep_alive(tmk_delivery *delivery, GError **error);

/* Sends the last batch, with these tmk_sink_gap, and returns once the import shows. */
bool tmk_delivery_finish(tmk_delivery *delivery, const GArray *gaps, GError **error);

/* After any failure: tries to have what was sent deleted. Returns true if the host turns out to
 * have the whole file, from this run or another. */
bool tmk_delivery_give_up(tmk_delivery *delivery);
