#include "rpc/call_private.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/protobuf.h"
#include "rpc/health.h"
#include "rpc/stats.h"
#include "tmk/rpc/v1/reflection.pb-c.h"
#include "tmk_rpc_services.h"

typedef struct {
    const ProtobufCMessageDescriptor *input;
    tmk_rpc_handler handle;
    void *data;
} route;

struct tmk_rpc_dispatcher {
    GHashTable *routes; /* By "package.Service/Method". */
    GArray *services;
    GArray *interceptors;
    tmk_rpc_health *health;
};

GBytes *tmk_rpc_dispatcher_files(const tmk_rpc_dispatcher *dispatcher)
{
    /* Packed sets join by concatenation. Services often share one. */
    GByteArray *files = g_byte_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < dispatcher->services->len; i++) {
        const tmk_rpc_service *service = &g_array_index(dispatcher->services, tmk_rpc_service, i);
        if (g_hash_table_add(seen, (void *)service->files)) {
            g_byte_array_append(files, service->files, (unsigned)service->files_size);
        }
    }
    return g_byte_array_free_to_bytes(files);
}

static void describe(tmk_rpc_call *call, G_GNUC_UNUSED const void *request, void *data)
{
    const tmk_rpc_dispatcher *dispatcher = data;
    g_autoptr(GBytes) files = tmk_rpc_dispatcher_files(dispatcher);
    g_autofree char **names = g_new(char *, dispatcher->services->len);
    for (unsigned i = 0; i < dispatcher->services->len; i++) {
        names[i] = (char *)g_array_index(dispatcher->services, tmk_rpc_service, i).descriptor->name;
    }
    Tmk__Rpc__V1__DescribeResponse response = TMK__RPC__V1__DESCRIBE_RESPONSE__INIT;
    response.n_services = dispatcher->services->len;
    response.services = names;
    response.files = tmk_message_borrow_bytes(files);
    tmk_rpc_call_reply(call, &response.base);
}

static void add_own_services(tmk_rpc_dispatcher *dispatcher)
{
    static const tmk_rpc_method methods[] = {{"Describe", describe}, {0}};
    tmk_rpc_service reflection = {.descriptor = &tmk__rpc__v1__reflection__descriptor,
                                  .files = tmk_rpc_services_descriptors,
                                  .files_size = tmk_rpc_services_descriptors_size,
                                  .methods = methods,
                                  .data = dispatcher};
    tmk_rpc_service health = tmk_rpc_health_service(dispatcher->health);
    tmk_rpc_dispatcher_add(dispatcher, &health);
    tmk_rpc_dispatcher_add(dispatcher, &reflection);
}

tmk_rpc_dispatcher *tmk_rpc_dispatcher_new(void)
{
    tmk_rpc_dispatcher *dispatcher = g_atomic_rc_box_new0(tmk_rpc_dispatcher);
    dispatcher->routes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    dispatcher->services = g_array_new(false, false, sizeof(tmk_rpc_service));
    dispatcher->interceptors = g_array_new(false, false, sizeof(tmk_rpc_interceptor));
    dispatcher->health = tmk_rpc_health_new();
    add_own_services(dispatcher);
    return dispatcher;
}

static void clear_dispatcher(void *data)
{
    tmk_rpc_dispatcher *dispatcher = data;
    g_hash_table_unref(dispatcher->routes);
    g_array_unref(dispatcher->services);
    g_array_unref(dispatcher->interceptors);
    tmk_rpc_health_free(dispatcher->health);
}

tmk_rpc_dispatcher *tmk_rpc_dispatcher_ref(tmk_rpc_dispatcher *dispatcher)
{
    return g_atomic_rc_box_acquire(dispatcher);
}

void tmk_rpc_dispatcher_free(tmk_rpc_dispatcher *dispatcher)
{
    if (dispatcher != NULL) {
        g_atomic_rc_box_release_full(dispatcher, clear_dispatcher);
    }
}

void tmk_rpc_dispatcher_add(tmk_rpc_dispatcher *dispatcher, const tmk_rpc_service *service)
{
    const char *name = service->descriptor->name;
    for (const tmk_rpc_method *method = service->methods; method->name != NULL; method++) {
        const ProtobufCMethodDescriptor *declared =
            protobuf_c_service_descriptor_get_method_by_name(service->descriptor, method->name);
        g_assert(declared != NULL);
        route entry = {.input = declared->input, .handle = method->handle, .data = service->data};
        g_hash_table_insert(dispatcher->routes, g_strconcat(name, "/", method->name, NULL),
                            g_memdup2(&entry, sizeof entry));
    }
    g_array_append_vals(dispatcher->services, service, 1);
    tmk_rpc_health_set(dispatcher->health, name, true);
}

void tmk_rpc_dispatcher_intercept(tmk_rpc_dispatcher *dispatcher,
                                  const tmk_rpc_interceptor *interceptor)
{
    g_array_append_vals(dispatcher->interceptors, interceptor, 1);
}

void tmk_rpc_dispatcher_set_serving(tmk_rpc_dispatcher *dispatcher, const char *service,
                                    bool serving)
{
    tmk_rpc_health_set(dispatcher->health, service, serving);
}

static bool run_before(tmk_rpc_call *call, GError **error)
{
    const GArray *interceptors = call->dispatcher->interceptors;
    for (; call->interceptors_passed < interceptors->len; call->interceptors_passed++) {
        const tmk_rpc_interceptor *next =
            &g_array_index(interceptors, tmk_rpc_interceptor, call->interceptors_passed);
        if (next->before != NULL && !next->before(call, next->data, error)) {
            return false;
        }
    }
    return true;
}

static bool run_inspect(tmk_rpc_call *call, GError **error)
{
    const GArray *interceptors = call->dispatcher->interceptors;
    for (unsigned i = 0; i < interceptors->len; i++) {
        const tmk_rpc_interceptor *next = &g_array_index(interceptors, tmk_rpc_interceptor, i);
        if (next->inspect != NULL && !next->inspect(call, call->request, next->data, error)) {
            return false;
        }
    }
    return true;
}

/* A client may send any name, and the counters' nodes last for good. */
static const char *counted_name(const tmk_rpc_call *call)
{
    const char *method = call->arrival.method;
    return g_hash_table_contains(call->dispatcher->routes, method) ? method : "unknown";
}

void tmk_rpc_dispatcher_run_after(tmk_rpc_call *call, const GError *status)
{
    tmk_rpc_count_end(counted_name(call), tmk_error_code(status),
                      tmk_clock_boot_ns() - call->began_ns);
    for (unsigned i = call->interceptors_passed; i > 0; i--) {
        const tmk_rpc_interceptor *next =
            &g_array_index(call->dispatcher->interceptors, tmk_rpc_interceptor, i - 1);
        if (next->after != NULL) {
            next->after(call, status, next->data);
        }
    }
}

static const route *admit(tmk_rpc_call *call, tmk_rpc_request_reader read, void *data,
                          GError **error)
{
    if (!run_before(call, error)) {
        return NULL;
    }
    const route *entry = g_hash_table_lookup(call->dispatcher->routes, call->arrival.method);
    if (entry == NULL) {
        g_set_error(error, TMK_ERROR, TMK_UNIMPLEMENTED,
                    "this server has no method '%s'; it may be older than the client",
                    call->arrival.method);
        return NULL;
    }
    g_autoptr(GBytes) packed = read(data, error);
    if (packed == NULL) {
        return NULL;
    }
    ProtobufCBinaryData request = tmk_message_borrow_bytes(packed);
    tmk_log_payload(request.data, request.len, "got %s from %s", call->arrival.method,
                    call->arrival.peer);
    call->request = tmk_message_unpack(entry->input, request.data, request.len, error);
    return call->request != NULL && run_inspect(call, error) && tmk_rpc_call_check(call, error)
               ? entry
               : NULL;
}

void tmk_rpc_dispatch_unread(tmk_rpc_call *call, tmk_rpc_request_reader read, void *data)
{
    tmk_rpc_call_ref(call); /* The handler's, until it ends the call. */
    call->began_ns = tmk_clock_boot_ns();
    tmk_rpc_count_start(counted_name(call));
    if (call->deadline_ns != TMK_RPC_NO_DEADLINE) {
        tmk_rpc_timer_start(&call->timer, call->deadline_ns);
    }
    g_autoptr(GError) error = NULL;
    const route *entry = admit(call, read, data, &error);
    if (entry != NULL) {
        entry->handle(call, call->request, entry->data);
    } else {
        tmk_rpc_call_finish(call, error);
    }
}

static GBytes *read_packed(void *request, GError **error G_GNUC_UNUSED)
{
    return g_bytes_ref(request);
}

void tmk_rpc_dispatch(tmk_rpc_call *call, const uint8_t *request, size_t size)
{
    g_autoptr(GBytes) packed = g_bytes_new_static(request, size);
    tmk_rpc_dispatch_unread(call, read_packed, packed);
}
