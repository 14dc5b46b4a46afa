/* The socket between a program and the agent: AF_UNIX, SOCK_SEQPACKET. docs/trace-format.md.
 *
 * The program sends a hello with its buffer's descriptor, and waits for no answer: it may be gone
 * before the agent accepts, so read a connection's messages before heeding its hang-up. A closed
 * connection means that the program has finished with the buffer. Each side ignores messages of a
 * type that it does not know. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TMK_SYSTEM_SOCKET "/run/telemark/agent.sock"

enum {
    TMK_SOCKET_PATH_BYTES = 108,     /* With the NUL. */
    TMK_HANDSHAKE_RULES_BYTES = 1024 /* The same. */
};

/* Where this user's agent listens by default: TMK_SYSTEM_SOCKET for root; for others
 * $XDG_RUNTIME_DIR/telemark/agent.sock or, without that variable, /tmp/telemark-UID/agent.sock.
 * A program tries this and then TMK_SYSTEM_SOCKET, so root's agent must let everyone connect. */
void tmk_handshake_default_path(char path[TMK_SOCKET_PATH_BYTES]);

typedef enum {
    TMK_HANDSHAKE_NOTHING, /* No message is waiting. */
    TMK_HANDSHAKE_HELLO,   /* With a descriptor for tmk_tap_attach, which the caller must close. */
    TMK_HANDSHAKE_WAKE,    /* The program is waiting, or has a trigger: drain and release now. */
    TMK_HANDSHAKE_RULES,   /* From the agent: its rules for categories. */
    TMK_HANDSHAKE_OTHER,   /* From a later version: ignore it. */
    TMK_HANDSHAKE_CLOSED,
    TMK_HANDSHAKE_INVALID, /* Not this protocol: close the connection. */
} tmk_handshake_message;

/* Takes one message, and never blocks. Sets `*descriptor` for a hello, and otherwise to -1. */
tmk_handshake_message tmk_handshake_receive(int connection, int *descriptor);

/* `rules` fits in TMK_HANDSHAKE_RULES_BYTES. It never blocks or raises SIGPIPE. */
bool tmk_handshake_send_rules(int connection, const char *rules);

/* The program's side. They never block or raise SIGPIPE. */
bool tmk_handshake_send_hello(int connection, int descriptor);
bool tmk_handshake_send_wake(int connection);
/* Gives RULES, having filled in `rules`, or else NOTHING, OTHER or CLOSED. */
tmk_handshake_message tmk_handshake_receive_rules(int connection,
                                                  char rules[TMK_HANDSHAKE_RULES_BYTES]);
