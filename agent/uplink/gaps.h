/* A list of Gap messages that joins those which continue one another.
 *
 * Threads: one at a time for each list. */
#pragma once

#include "schema/message.h"

enum {
    TMK_UNKNOWN_COUNT = -1
};

typedef struct {
    const char *source;
    const char *reason;
    int64_t start_ns;
    int64_t duration_ns;
    int64_t count; /* Frames or records, or TMK_UNKNOWN_COUNT. */
    /* Only for one from another batch: what its time was read under, as in the Gap message. */
    uint64_t boot;
    int64_t wall_offset_ns;
    bool until_start;
} tmk_gap;

/* Of Telemark__V1__Gap, which it owns. Times in it are wall times. */
GPtrArray *tmk_gaps_new(void);

/* Joins the gap to an earlier one of the same source, reason and clock, if there is one. */
void tmk_gaps_add(GPtrArray *gaps, const tmk_gap *gap);

/* The gap exists only if the collector does not hold that batch. Its count must be known. */
void tmk_gaps_add_unless_stored(GPtrArray *gaps, const tmk_gap *gap, uint64_t run_id,
                                uint64_t sequence);

/* Borrows the message's texts. The counts of lost batches are summed. */
tmk_gap tmk_gap_from_message(const Telemark__V1__Gap *message);

/* As a packed Batch with nothing else but the boot and wall offset of `of`. The caller owns it. */
GBytes *tmk_gaps_pack(const GPtrArray *gaps, const Telemark__V1__Batch *of);

/* One gap of such a Batch, for another batch to carry. */
tmk_gap tmk_gap_from_packed(const Telemark__V1__Batch *packed, size_t index);
