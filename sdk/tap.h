/* A tap is the reading end of a program's live buffer.
 *
 * It trusts nothing in the buffer: it copies before it parses, and bounds its work and memory.
 * What it hands over is well formed (ids positive, enums in range, times from 0 to now, `dur` not
 * negative, strings and frames within the limits of docs/sdk.md) but may be lies. Names may be
 * empty or repeat.
 *
 * A round is: drain, make the batch safe, release. Until the release the records stay in the
 * buffer, and the next tap on it gets them again. A program offers its buffer anew once its
 * connection closes, so release before closing that.
 *
 * Threads: one at a time for each tap. Nothing blocks. */
#pragma once

#include "sdk/include/telemark_reader.h"

enum {
    TMK_TAP_TOKEN_BYTES = 48
};

typedef struct tmk_tap tmk_tap;

/* Maps the buffer; the caller still owns `descriptor`, and may close it. On refusal it gives NULL
 * and a static text in `why`. */
tmk_tap *tmk_tap_attach(int descriptor, const char **why);
void tmk_tap_close(tmk_tap *tap);

/* When this tap or an earlier one last released, or 0. The program can write anything there. */
int64_t tmk_tap_released_ts(const tmk_tap *tap);

/* The calls below never call on_origin. */
const tmk_trace_origin *tmk_tap_origin(const tmk_tap *tap);

/* Hands over new records, then any new loss. Stops after about `budget_bytes` of the buffer (a
 * plain span has 40), and then gives true: there may be more. */
bool tmk_tap_drain(tmk_tap *tap, size_t budget_bytes, const tmk_trace_callbacks *callbacks,
                   void *data);

/* Hands over, as TMK_TRACE_OPEN and without arguments, each span that has been running for 100 ms
 * or more. Its end is then never dropped: a later drain gives it as TMK_TRACE_ENDED. */
void tmk_tap_visit_open(tmk_tap *tap, const tmk_trace_callbacks *callbacks, void *data);

/* For when the program has closed its connection, and a drain has given false: hands over every
 * span still open as TMK_TRACE_UNFINISHED. A hostile program can keep drains giving true, so stop
 * after twice tmk_tap_capacity_bytes. */
void tmk_tap_finish(tmk_tap *tap, const tmk_trace_callbacks *callbacks, void *data);

/* Optional, just before the batch is made safe: notes in the buffer that all that was drained so
 * far is in the batch that `token` names. The next release covers just that much, so draining may
 * go on meanwhile. One at a time: release before preparing again. */
void tmk_tap_prepare(tmk_tap *tap, const uint8_t token[TMK_TAP_TOKEN_BYTES]);

/* Gives the room of what was drained back to the program, and answers its tmk_flush. Call it after
 * a drain that found nothing, too. */
void tmk_tap_release(tmk_tap *tap);

/* Whether the previous tap on this buffer stopped between prepare and release; if so, fills
 * `token`. Before the first drain, say with tmk_tap_settle whether that batch was kept. Without
 * that it is taken as kept, so that nothing is ever doubled. */
bool tmk_tap_in_doubt(const tmk_tap *tap, uint8_t token[TMK_TAP_TOKEN_BYTES]);
void tmk_tap_settle(tmk_tap *tap, bool kept);

/* For choosing when to drain next. Each thread that has recorded keeps up to 2 KB in use. */
size_t tmk_tap_capacity_bytes(const tmk_tap *tap);
size_t tmk_tap_used_bytes(const tmk_tap *tap);
