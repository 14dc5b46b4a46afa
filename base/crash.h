/* What a daemon does when it crashes: it logs why, keeps a record for its next start, sends mail,
 * waits or runs a debugger as its options say, and then dies of the signal. docs/operating.md is
 * the user's view, and schema/crash_events.h reads the record.
 *
 * Threads: the main one calls these. A crash is handled on any. */
#pragma once

#include "base/controls.h"

/* Begins each crash in a record, followed by " WALL_NS PID TID PROGRAM VERSION SIGNAL". The next
 * line is the message, and any others are the backtrace. */
#define TMK_CRASH_HEADER "telemark-crash 1"

enum {
    TMK_CRASH_RECORD_BYTES = 256 << 10 /* A record of this size takes no more crashes. */
};

extern const tmk_option tmk_crash_options[];

/* Once, before any thread starts. It lasts until the process ends. Mail names `host`, or the
 * kernel's host name for "". Each crash is appended to the file `record_path`. */
bool tmk_crash_watch(tmk_controls *controls, const char *program, const char *host,
                     const char *record_path, GError **error);
