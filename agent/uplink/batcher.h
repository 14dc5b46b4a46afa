/* The batcher is where every producer hands over what it has read. It gathers that into batches
 * within schema/limits.h, numbers them, and queues them for the uplink.
 *
 * Times are on the boot clock. Threads: any. Only tmk_batcher_spool_parcel waits. */
#pragma once

#include "agent/uplink/parcel.h"

/* The source of gaps that belong to no one source. */
#define TMK_AGENT_SOURCE "agent"

/* A sealed batch. */
typedef struct {
    uint64_t run_id;
    uint64_t sequence;
    int64_t sealed_wall_ns, wall_offset_ns;
    uint64_t parcels; /* How many of its run end in this batch or an earlier one. */
    bool last;
    bool report;        /* It holds nothing but the gaps of lost batches. */
    GBytes *packed;     /* The Batch message. */
    GPtrArray *layouts; /* The tmk_layout of its frames. */
    /* The gaps that it leaves if it is lost, from tmk_gaps_pack. Those without a reason are its own
     * frames and records; the others are gaps that it carries. */
    GBytes *summary;
} tmk_batch;

void tmk_batch_free(tmk_batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_batch, tmk_batch_free)

typedef struct tmk_batcher tmk_batcher;

/* Borrows `origin` and `host_info` for its life. The caller owns the result. */
tmk_batcher *tmk_batcher_new(const Telemark__V1__Origin *origin,
                             const Telemark__V1__HostInfo *host_info, int64_t wall_offset_ns);
void tmk_batcher_free(tmk_batcher *batcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_batcher, tmk_batcher_free)

/* For producers. These copy what they are given, and seal a batch that is full. If the uplink is
 * too far behind, the frame or block becomes a gap. */
void tmk_batcher_add_frame(tmk_batcher *batcher, const char *source, const tmk_frame *frame);

/* Encodes on the caller's thread. Call it no later than when tmk_timeline_is_full says so. */
void tmk_batcher_add_timeline(tmk_batcher *batcher, const char *source, const tmk_timeline *block);

void tmk_batcher_add_gap(tmk_batcher *batcher, const tmk_gap *gap);

/* Parcels come from one thread. This gives the name that its next one will have. */
tmk_parcel_name tmk_batcher_next_parcel(tmk_batcher *batcher);

/* Seals a closed parcel into batches of its own, and waits until they are in the spool. False if
 * the run has ended. */
bool tmk_batcher_spool_parcel(tmk_batcher *batcher, const tmk_parcel *parcel, int64_t now_ns);

/* Whether the run before this one is known to have ended before that parcel reached its spool. */
bool tmk_batcher_lost_parcel(tmk_batcher *batcher, tmk_parcel_name name);

/* Whether so much waits for the collector that more may push out what is there. */
bool tmk_batcher_is_crowded(tmk_batcher *batcher);

/* Logs a change of state, and has the next batch carry any change. */
void tmk_batcher_set_status(tmk_batcher *batcher, const char *source, const char *state,
                            const char *reason);

/* Given a fresh tmk_clock_wall_offset_ns, keeps the offset that batches carry. That stays the same
 * until the wall clock is stepped, which seals the batch that was read before the step. */
void tmk_batcher_follow_wall_clock(tmk_batcher *batcher, int64_t measured_ns, int64_t now_ns);
int64_t tmk_batcher_wall_offset(tmk_batcher *batcher);

/* The collector's wall clock minus the boot clock. The host's own wall clock stands for the
 * collector's unless they were measured to differ. Sources are read on its grid. */
int64_t tmk_batcher_collector_offset(tmk_batcher *batcher);

/* Grows with each tmk_batcher_repeat. A producer then reports its open spans again. */
unsigned tmk_batcher_repeats(tmk_batcher *batcher);

/* Seals a batch, even an empty one: it says that the host is alive. */
void tmk_batcher_seal(tmk_batcher *batcher, int64_t now_ns);

/* Seals the run's last batch. Whatever is added later is ignored. */
void tmk_batcher_finish(tmk_batcher *batcher, int64_t now_ns);

uint64_t tmk_batcher_run_id(const tmk_batcher *batcher);

/* For the uplink. `wake` is called after each seal, and must not call the batcher. */
void tmk_batcher_set_waker(tmk_batcher *batcher, void (*wake)(void *data), void *data);

/* The oldest sealed batch, which the caller owns, or NULL. */
tmk_batch *tmk_batcher_take(tmk_batcher *batcher);

/* Every batch that has been taken is in the spool now, or in memory if that cannot be written. */
void tmk_batcher_note_spooled(tmk_batcher *batcher, bool crowded);

/* The last parcel in the spool from the run before this one. */
void tmk_batcher_note_earlier_run(tmk_batcher *batcher, tmk_parcel_name last);

/* A batch of just these gaps. It is not queued: the caller owns it. */
tmk_batch *tmk_batcher_report_loss(tmk_batcher *batcher, const GPtrArray *gaps, int64_t now_ns);

/* Has the host say again what it says only once, because the collector may lack it. */
void tmk_batcher_repeat(tmk_batcher *batcher);

/* The parts of the host's description that can change. The collector is told if they have. */
void tmk_batcher_set_publish_interval(tmk_batcher *batcher, int64_t interval_ns);
void tmk_batcher_set_cpus(tmk_batcher *batcher, uint32_t cpus);

void tmk_batcher_set_clock(tmk_batcher *batcher, const Telemark__V1__ClockReading *reading);

const Telemark__V1__Origin *tmk_batcher_origin(const tmk_batcher *batcher);
