/* One TCP connection, for the pipeline's stages. An address is HOST:PORT. Each call gives a
 * connected socket, or ends the program with a message. */
#pragma once

/* Waits for one peer. */
int tcp_accept(const char *address);

/* Keeps trying for a minute, so that the stages can start in any order. */
int tcp_connect(const char *address);
