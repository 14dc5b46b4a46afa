/* One program that has handed over its buffer: when to read it, and reading it into a parcel.
 *
 * Threads: one at a time. Nothing waits but reads of /proc. Time is passed in. */
#pragma once

#include "agent/triggers.h"
#include "agent/uplink/batcher.h"

typedef struct tmk_app tmk_app;

/* What all the programs share. It is borrowed. */
typedef struct {
    tmk_batcher *batcher;
    tmk_triggers *triggers;
    tmk_timeline *block; /* It goes to the parcel when it is full. */
    tmk_parcel *parcel;
    size_t max_series;
} tmk_app_outlet;

/* The caller still owns `buffer`, a descriptor. On refusal it gives NULL and a static `why`. */
tmk_app *tmk_app_attach(int buffer, int pid, const tmk_app_outlet *outlet, int64_t now_ns,
                        const char **why);
void tmk_app_free(tmk_app *app);

size_t tmk_app_capacity_bytes(const tmk_app *app);

/* The program is waiting for its buffer to be read. */
void tmk_app_wake(tmk_app *app);

/* The program has let go of its buffer, perhaps by dying. */
void tmk_app_hang_up(tmk_app *app, int64_t now_ns);

/* The next drains take all that it has written so far, and report its open spans and losses. */
void tmk_app_ask_for_all(tmk_app *app);

/* Whether some of that is still to come. */
bool tmk_app_owes(const tmk_app *app);

/* Whether it should be drained now. It is cheap. */
bool tmk_app_poll(tmk_app *app, int64_t now_ns);

/* Reads about `budget_bytes` of the buffer at most. With `enough`, that settles what it owes. */
void tmk_app_drain(tmk_app *app, size_t budget_bytes, bool enough, int64_t now_ns);

/* Notes in the buffer which parcel holds what was drained, for the next agent if this one dies. */
void tmk_app_prepare(tmk_app *app, tmk_parcel_name parcel);

/* Gives the program the room of what was drained. */
void tmk_app_release(tmk_app *app);

/* It has hung up, and all that it left has been drained. */
bool tmk_app_is_finished(const tmk_app *app);
