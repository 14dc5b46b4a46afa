/* The agent's end of libtelemark, for tests: a socket, a tap, and a tally of what it hands over. */
#pragma once

#include "sdk/tap.h"
#include "tests/unit/unit.h"

enum {
    PATIENCE_MS = 60000
};

/* Zero it, and pass it with `tally_callbacks`. They check what tap.h promises of every object. */
typedef struct {
    uint64_t spans[TMK_TRACE_UNFINISHED + 1]; /* By state. */
    uint64_t records, frames, threads;
    tmk_trace_loss loss;
    tmk_trace_span last_span; /* Without its pointers. */
    char last_name[256];
} tally;

extern const tmk_trace_callbacks tally_callbacks;

typedef struct {
    char *folder, *path;
    int socket, connection, buffer; /* -1 when closed. */
    tmk_tap *tap;
} listener;

/* A cmocka fixture whose state is a listener. The teardown also stops libtelemark. */
int listener_setup(void **state);
int listener_teardown(void **state);
#define listener_test(test) cmocka_unit_test_setup_teardown(test, listener_setup, listener_teardown)

void listener_listen(listener *agent);

/* Waits for a program, and attaches `tap` in place of the last one. */
void listener_accept(listener *agent);

/* Replaces `tap` with a new one on the same buffer. */
void listener_reattach(listener *agent);

/* Closes everything, as a dying agent does. */
void listener_die(listener *agent);

/* Waits for the program to close its connection. */
void listener_await_close(const listener *agent);

/* Drains all that there is and releases it. */
tally listener_drain(const listener *agent);

int init_for(const listener *agent, uint32_t backends, uint32_t size_kb);

/* Listens, starts libtelemark with the system backend, and accepts. */
void listener_start(listener *agent, uint32_t size_kb);

int64_t boot_ns(void);
