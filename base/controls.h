/* What steers a running daemon: the signals to stop, reload and debug, and the one path by which
 * options change, for a reload and for tuning alike. docs/operating.md is the user's view.
 *
 * Both daemons run GLib's default main context on their main thread, so a part may add a timer or a
 * descriptor to it. It claims a signal of its own with base/signals.h.
 *
 * Threads: the main one, but any may tune, reset and ask for the options. */
#pragma once

#include "base/options.h"
#include "base/signals.h"

typedef struct tmk_controls tmk_controls;

/* A daemon lists this among its tables. */
extern const tmk_option tmk_control_options[];

/* One in a process, before any thread starts. It copies `options`, which never change. */
tmk_controls *tmk_controls_new(const tmk_options *options, GError **error);
void tmk_controls_free(tmk_controls *controls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_controls, tmk_controls_free)

/* Runs the main context until something has been handled, the options change or the time
 * is up (-1: never). False once the daemon has been told to stop; from then on nothing changes. */
bool tmk_controls_wait(tmk_controls *controls, int64_t timeout_ns);

/* `hook` is called each time the debug signal comes. */
void tmk_controls_on_debug(tmk_controls *controls, tmk_hook hook, void *data);

/* A part of the daemon that can take new values of some options while it runs. Its functions run
 * on the thread that makes the change, one change at a time, and only if one of `names` changes.
 * They must not call tmk_controls_*, nor keep `options`. */
typedef struct {
    const char *const *names; /* Ends with NULL. */
    bool rereads;             /* It has files to open again, so every reload applies it. */
    /* Refuses values that do not go together. Every check comes before any apply. Optional. */
    bool (*check)(void *data, const tmk_options *options, GError **error);
    /* On failure it has changed nothing, and the parts before it are given the old values again. */
    bool (*apply)(void *data, const tmk_options *options, GError **error);
} tmk_live_part;

/* `part` and `data` must last until tmk_controls_wait has given false. */
void tmk_controls_add_part(tmk_controls *controls, const tmk_live_part *part, void *data);

/* Sets every "name=value" of `assignments`, which ends with NULL, or none. An option that no part
 * takes fails with TMK_FAILED_PRECONDITION, as needing a restart. Gives what changed, as
 * "name: old -> new", which it logs under `origin`, such as "the tuning pipe". The values outlast a
 * reload, unless that finds the same key changed. It does not log a failure. */
GStrv tmk_controls_tune(tmk_controls *controls, const char *const *assignments, const char *origin,
                        GError **error);

/* The same for giving `names` their configured values again. With no names: every live option. */
GStrv tmk_controls_reset(tmk_controls *controls, const char *const *names, const char *origin,
                         GError **error);

/* A copy of the values in force. The caller owns it. */
tmk_options *tmk_controls_options(tmk_controls *controls);

/* The same of what the flags, the environment and the config file last said. */
tmk_options *tmk_controls_configured(tmk_controls *controls);

/* One option's change, with its values as they may be shown. */
typedef struct {
    const char *program, *origin;
    const char *name, *before, *after;
} tmk_change;

typedef void (*tmk_change_observer)(void *data, const tmk_change *change);

/* The one observer is told of each change once it is in force, on the terms of a live part. */
void tmk_controls_observe(tmk_controls *controls, tmk_change_observer observer, void *data);
