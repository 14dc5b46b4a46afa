/* The dispatcher holds the services and interceptors, and routes calls to them. It knows no
 * transport. Every dispatcher also serves grpc.health.v1.Health and tmk.rpc.v1.Reflection.
 *
 * Threads: add services and interceptors before any transport uses it; after that, any. */
#pragma once

#include "rpc/call.h"

typedef struct tmk_rpc_dispatcher tmk_rpc_dispatcher;

/* Runs on one of the transport's few threads, so it must not block: slow work takes the call to a
 * thread of its own. `request` is the method's input message, unpacked and checked. */
typedef void (*tmk_rpc_handler)(tmk_rpc_call *call, const void *request, void *data);

typedef struct {
    const char *name; /* As in the .proto file, such as "Publish". */
    tmk_rpc_handler handle;
} tmk_rpc_method;

typedef struct {
    const ProtobufCServiceDescriptor *descriptor;
    /* The FileDescriptorSet that holds it: NAME_descriptors and its size, from tmk_proto. */
    const uint8_t *files;
    size_t files_size;
    /* Ends with {0}. A method that is left out answers TMK_UNIMPLEMENTED. */
    const tmk_rpc_method *methods;
    void *data; /* For the handlers. */
} tmk_rpc_service;

/* Each function may be NULL, and none may block. */
typedef struct {
    /* Runs before the method is looked up or its request unpacked. Failing refuses the call. */
    bool (*before)(tmk_rpc_call *call, void *data, GError **error);
    /* Runs once every `before` has passed and the request is unpacked. Failing refuses the call. */
    bool (*inspect)(tmk_rpc_call *call, const void *request, void *data, GError **error);
    /* Runs as the call is ended, in reverse order, if `before` passed. `status` is NULL for OK. */
    void (*after)(tmk_rpc_call *call, const GError *status, void *data);
    void *data;
} tmk_rpc_interceptor;

tmk_rpc_dispatcher *tmk_rpc_dispatcher_new(void);

/* Servers and open calls keep it alive for as long as they need it. */
void tmk_rpc_dispatcher_free(tmk_rpc_dispatcher *dispatcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_dispatcher, tmk_rpc_dispatcher_free)

/* Copies the struct; what it points to must stay valid. */
void tmk_rpc_dispatcher_add(tmk_rpc_dispatcher *dispatcher, const tmk_rpc_service *service);

/* Copies the struct. Interceptors run in the order in which they were added. */
void tmk_rpc_dispatcher_intercept(tmk_rpc_dispatcher *dispatcher,
                                  const tmk_rpc_interceptor *interceptor);

/* What Health reports for a service's full name, or for "": the whole server. All start serving. */
void tmk_rpc_dispatcher_set_serving(tmk_rpc_dispatcher *dispatcher, const char *service,
                                    bool serving);
