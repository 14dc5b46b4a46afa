/* nng's sockets, set up so that none of its defaults can bite. Any thread may call. */
#pragma once

#include <nng/nng.h>

/* Each takes messages of `max_message_bytes` with their envelope, reports its pipes coming and
 * going to `on_pipe`, and gives nng's error number. */
int tmk_rpc_socket_open_server(nng_socket *socket, size_t max_message_bytes, nng_pipe_cb on_pipe,
                               void *data);
int tmk_rpc_socket_open_client(nng_socket *socket, size_t max_message_bytes, nng_pipe_cb on_pipe,
                               void *data);

/* Of the library that is loaded, which may be newer than the one that this was built with. */
int tmk_rpc_nng_minor_version(void);

/* Before any other use of nng. It may be called again. */
void tmk_rpc_prepare_nng(void);

/* For an nng call that can fail only for want of memory, which is fatal, as it is in GLib. */
void tmk_rpc_require(int result);
