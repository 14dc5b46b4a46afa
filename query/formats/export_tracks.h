/* Puts slices and counters on tracks, a host at a time, and tells the format of both. A track is
 * made when it is first needed. A process or thread keeps its number unless that is taken. */
#pragma once

#include "query/formats/export_flows.h"

typedef struct tmk_tracks tmk_tracks;

/* Borrows its arguments. With `many_hosts`, a process's label has its host's name. */
tmk_tracks *tmk_tracks_new(const tmk_export_format *format, void *writer,
                           const tmk_export_flows *flows, bool many_hosts);
void tmk_tracks_free(tmk_tracks *tracks);

/* The other calls come between these two. */
void tmk_tracks_begin_host(tmk_tracks *tracks, const char *host);
void tmk_tracks_end_host(tmk_tracks *tracks);

/* Names a thread or, with `tid` 0, a process that has no track yet. The last name counts. */
void tmk_tracks_name(tmk_tracks *tracks, int64_t pid, int64_t tid, const char *name);

/* Spans come by start, the longer first, and so do the rows of the schedule, which have a `cpu`. */
void tmk_tracks_add_slice(tmk_tracks *tracks, const tmk_slice *slice, int64_t cpu);

/* Valid until the host ends. */
const tmk_track *tmk_tracks_add_counter(tmk_tracks *tracks, const char *space, const char *label,
                                        const char *unit);
