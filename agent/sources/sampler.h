/* A sampler is one running source. It turns readings into frames, retries after failures, and knows
 * how the source is doing. While the tiles stay the same it allocates nothing.
 *
 * Threads: one at a time, the same as for its tmk_host. A read waits for the source. */
#pragma once

#include "agent/sources/source.h"
#include "schema/frame.h"
#include "schema/timeline.h"

typedef enum {
    TMK_SOURCE_OK,
    TMK_SOURCE_PARTIAL,     /* It gives frames, but something is missing from them. */
    TMK_SOURCE_UNAVAILABLE, /* This host, or this user, does not have it. */
    TMK_SOURCE_FAILING,     /* It should work, and the last read did not. */
    TMK_SOURCE_STUCK,       /* A call has not returned. */
    TMK_SOURCE_OFF,         /* Not asked for, not yet read, or without hardware. */
} tmk_source_state;

/* As SourceStatus spells it: "ok", "partial", ... */
const char *tmk_source_state_name(tmk_source_state state);

typedef struct {
    tmk_source_state state;
    const char *reason;    /* The cause and the mend, in valid UTF-8. Empty when ok. */
    size_t refused_series; /* Left out of the last frame by the cap. */
    uint64_t changes;      /* Grows whenever the state or the reason changes. */
} tmk_source_status;

typedef struct tmk_sampler tmk_sampler;

/* Copies the settings, which may be NULL, and borrows the host. The samplers of one thread should
 * share a host. The source is opened by the first read. The caller owns the result. */
tmk_sampler *tmk_sampler_new(const tmk_source *source, tmk_host *host,
                             const tmk_source_settings *settings);
void tmk_sampler_free(tmk_sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sampler, tmk_sampler_free)

/* Has it use another host with the same root, so that another thread can take it over. */
void tmk_sampler_move(tmk_sampler *sampler, tmk_host *host);

/* Takes one reading. The frame is borrowed until the next, and its `ts`, which is `now_ns`, may be
 * changed. Gives NULL if the source failed, is waiting to be retried, or has no tiles.
 *
 * `now_ns` is on the boot clock. Give the samplers of a host the same value in one round, and a
 * file that several of them need is read once. */
tmk_frame *tmk_sampler_read(tmk_sampler *sampler, int64_t now_ns);

/* What the source has put on the timeline, or NULL. The caller takes it by clearing the block. */
tmk_timeline *tmk_sampler_events(const tmk_sampler *sampler);

/* Borrowed until the next read. */
const tmk_source_status *tmk_sampler_status(const tmk_sampler *sampler);
