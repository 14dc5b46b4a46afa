/* A parcel is data that reaches the spool whole or not at all, however many batches it takes. It is
 * for a producer that keeps its input until that is safe.
 *
 * Times are on the boot clock. Threads: one at a time. Calls encode, and never wait. */
#pragma once

#include "agent/uplink/gaps.h"
#include "schema/frame.h"
#include "schema/timeline.h"

/* Parcels count from 1 in each run. */
typedef struct {
    uint64_t run_id;
    uint64_t number;
} tmk_parcel_name;

/* One batch's worth. */
typedef struct {
    GBytes *frames, *block; /* Either may be NULL. */
    GPtrArray *layouts;     /* The tmk_layout of the frames. */
    int64_t count;          /* Frames and records, but for open spans. */
} tmk_parcel_part;

typedef struct {
    const char *source;
    int64_t since_ns; /* What it holds happened after this. The producer sets it. */
    GPtrArray *parts; /* Of tmk_parcel_part. */
    GPtrArray *gaps;  /* From tmk_gaps_new, but on the boot clock. */

    /* Private. */
    tmk_frame_writer *frames;
    int64_t frame_count;
} tmk_parcel;

/* Borrows `source`. The caller owns the result. */
tmk_parcel *tmk_parcel_new(const char *source);
void tmk_parcel_free(tmk_parcel *parcel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_parcel, tmk_parcel_free)

void tmk_parcel_add_frame(tmk_parcel *parcel, const tmk_frame *frame);

/* Call it no later than when tmk_timeline_is_full says so. */
void tmk_parcel_add_timeline(tmk_parcel *parcel, const tmk_timeline *block);

/* Puts what is left in a part. False if the parcel holds nothing. */
bool tmk_parcel_close(tmk_parcel *parcel);

/* Empties it for another use. */
void tmk_parcel_clear(tmk_parcel *parcel);
