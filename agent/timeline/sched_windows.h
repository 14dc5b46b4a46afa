/* Sets of times: arrays of windows that are in order and do not touch.
 *
 * Threads: one at a time for each set. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Half-open, and empty unless the end is after the start. */
typedef struct {
    int64_t start_ns, end_ns;
} tmk_window;

static inline int64_t tmk_window_length(tmk_window window)
{
    return window.end_ns > window.start_ns ? window.end_ns - window.start_ns : 0;
}

static inline tmk_window tmk_window_overlap(tmk_window one, tmk_window other)
{
    return (tmk_window){MAX(one.start_ns, other.start_ns), MIN(one.end_ns, other.end_ns)};
}

/* The caller owns the result. */
GArray *tmk_windows_new(void);
void tmk_windows_add(GArray *set, tmk_window window);

/* Removes the windows that end before `ts`. */
void tmk_windows_forget(GArray *set, int64_t ts);

/* The set of what `window` has and `set` lacks. The caller owns it. */
GArray *tmk_windows_lacking(const GArray *set, tmk_window window);

int64_t tmk_windows_length(const GArray *set);
