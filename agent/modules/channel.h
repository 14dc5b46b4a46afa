/* What the agent and a module's process say to each other, over a stream socket. Both ends are the
 * same executable, so this is no format. The process answers its start with OPENED, and each READ
 * with READING; or either with FAILED, and then it ends. LOG may come before any answer.
 *
 * Threads: one at a time for each socket. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The process is started as `telemark-agent --module-process FILE ROOT`, with the socket here. */
#define TMK_MODULE_PROCESS_FLAG "--module-process"
#define TMK_MODULE_SOCKET 3

/* Each kind has a GVariant type of its own. */
typedef enum {
    TMK_MODULE_MESSAGE_READ,    /* () */
    TMK_MODULE_MESSAGE_LOG,     /* s */
    TMK_MODULE_MESSAGE_FAILED,  /* (is): a TMK_MODULE_* status, and the reason. */
    TMK_MODULE_MESSAGE_OPENED,  /* (ssa(sssub)): help, tile title, and for each stream its name,
                                   unit, help, tmk_stream_kind and whether it is real. */
    TMK_MODULE_MESSAGE_READING, /* (sa(st)a(uut)): reports, tiles with identities, and cells. */
} tmk_module_message;

typedef struct {
    uint32_t tile;
    uint32_t stream;
    uint64_t bits; /* Of an int64 or a double. */
} tmk_module_cell;

/* Takes a floating `body`. False if the other end has gone. */
bool tmk_module_send(int socket, tmk_module_message kind, GVariant *body);

/* `deadline_ns` is on the boot clock; INT64_MAX is none. Fails with TMK_DEADLINE_EXCEEDED,
 * TMK_UNAVAILABLE if the other end has gone, or TMK_DATA_LOSS. The caller owns the result. */
GVariant *tmk_module_receive(int socket, int64_t deadline_ns, tmk_module_message *kind,
                             GError **error);
