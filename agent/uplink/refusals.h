/* The folder in which batches that can never be stored are set aside, for a person to look at. It
 * is bounded, and keeps the newest. docs/delivery.md has its format.
 *
 * Threads: one at a time. Calls wait for the disk. */
#pragma once

#include "telemark/v1/ingest.pb-c.h"

#include <glib.h>
#include <stdbool.h>

enum {
    TMK_MAX_REFUSALS = 32,
    TMK_MAX_REFUSAL_BYTES = 32 << 20
};

/* `id` is the batch's place in the order of spooling, and `request` holds it and its layouts. */
bool tmk_refusals_keep(const char *folder, int64_t id, const Telemark__V1__PublishRequest *request,
                       const char *reason, GError **error);
