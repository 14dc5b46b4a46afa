/* A real server of the Toy service, and a client of it. */
#pragma once

#include "base/clock.h"
#include "rpc/client.h"
#include "rpc/server.h"
#include "test/toy.pb-c.h"
#include "tests/unit/unit.h"

#include <stdatomic.h>

/* For what must happen, however loaded the machine is. */
#define LONG_NS (60 * TMK_SECOND)

#define assert_eventually(condition)                                                               \
    for (int64_t due_ns = tmk_clock_boot_ns() + LONG_NS; !(condition); g_usleep(1000)) {           \
        if (tmk_clock_boot_ns() > due_ns) {                                                        \
            fail_msg("never true: %s", #condition);                                                \
        }                                                                                          \
    }

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Test__Note, tmk_message_free)

typedef struct {
    tmk_rpc_dispatcher *dispatcher;
    tmk_rpc_server *server;
    char *folder;
    char *url;
    tmk_rpc_client *client;
    GAsyncQueue *held; /* The calls of Hold and HoldStream. */
    GThreadPool *counters;
    atomic_int handled;    /* Calls that reached a handler. */
    atomic_long counted;   /* Notes that Count has sent. */
    atomic_int count_code; /* How Count last ended; -1 before that. */
    atomic_bool unblock;
} toy;

/* Not yet listening. */
toy *toy_new(void);

/* `url` may be "tcp" or "ipc" for a new address. The options may be NULL. */
void toy_listen(toy *t, const char *url, const tmk_rpc_server_options *options);
void toy_connect(toy *t, const tmk_rpc_client_options *options);

/* All three, with the defaults. */
toy *toy_start(const char *url);

void toy_free(toy *t);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(toy, toy_free)

/* Valid until the next call on this thread. */
Test__Note *note_of(int64_t number, size_t padding_bytes);

Test__Note *toy_call(toy *t, const char *method, const Test__Note *request,
                     const tmk_rpc_options *options, GError **error);
tmk_rpc_stream *toy_open(toy *t, const char *method, const Test__Note *request,
                         const tmk_rpc_options *options);
tmk_rpc_call *toy_take_held(toy *t);

void assert_echoes(tmk_rpc_client *client);
void assert_failure(const GError *error, tmk_code code, const char *part);

/* Reads to the end, which must be this failure. */
void assert_stream_fails(tmk_rpc_stream *stream, tmk_code code, const char *part);

/* Waits for the call to be cancelled for this reason, and ends it. */
void assert_cancelled(tmk_rpc_call *call, tmk_code code, const char *part);
