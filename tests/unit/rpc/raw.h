/* Peers made of plain sockets on loopback, which can misbehave in ways that nng's cannot. */
#pragma once

#include "rpc/envelope.h"
#include "tests/unit/rpc/toy.h"

/* Listens at an IPv4 address; a `*port` of 0 is replaced by a free one. */
int raw_listen(const char *host, uint16_t *port);

/* To one of the test's own servers, tcp or ipc. */
int raw_connect(const char *url);

/* nng's greeting, then messages with their length and request id. */
void raw_greet(int fd, bool as_server);
bool raw_send(int fd, uint32_t id, uint8_t version, const ProtobufCMessage *envelope);

/* NULL if the other side has hung up. */
void *raw_receive(int fd, uint32_t *id, const ProtobufCMessageDescriptor *type);

tmk_rpc_request raw_start(uint64_t call_id, const char *method, GBytes *message);
