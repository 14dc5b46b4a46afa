/* What the collector and a query worker say to each other over their socket. Both are the same
 * binary, so the format has no version. The calls wait, and fail if the other side is gone. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/protobuf.h"

#include <stdint.h>

/* A worker is run as: PROGRAM TMK_WORKER_FLAG STORE MEMORY DISK, with its socket as stdin. */
#define TMK_WORKER_FLAG "--be-query-worker"

/* Its exit status when it has passed one of those two limits, which are in bytes. */
enum {
    TMK_WORKER_OUT_OF_MEMORY = 3,
    TMK_WORKER_OUT_OF_DISK = 4
};

/* A query that is done so soon cannot have taken much memory. */
#define TMK_WORKER_BRIEF_NS (20 * TMK_MS)

typedef enum {
    TMK_WORKER_JOB,  /* With `method`, and its packed request. */
    TMK_WORKER_PART, /* A packed response. */
    TMK_WORKER_END,  /* With `code`, and the error's message. */
} tmk_worker_kind;

typedef struct {
    tmk_worker_kind kind;
    uint16_t method; /* Its place in tmk_methods. */
    uint16_t code;   /* A tmk_code. */
    uint64_t size;
} tmk_worker_header;

bool tmk_worker_send(int channel, tmk_worker_header header, const void *payload);

/* Gives the payload, or NULL. */
GBytes *tmk_worker_receive(int channel, tmk_worker_header *header);

/* What a response should hold of a long run of bytes. */
enum {
    TMK_WORKER_PART_BYTES = 128 << 10
};

/* In a worker: sends one response of the method that it runs. */
bool tmk_worker_reply(const ProtobufCMessage *response, GError **error);
