#include "collector/services.h"

#include "collector/methods/method.h"
#include "tmk_schema_proto.h"

static void serve(tmk_rpc_call *call, const void *request, void *data)
{
    const tmk_services *services = data;
    int place = tmk_method_find(tmk_rpc_call_method(call));
    if (tmk_methods[place]->query != NULL) {
        tmk_queries_submit(services->queries, call, (uint16_t)place, request);
    } else {
        tmk_methods[place]->serve(services, call, request);
    }
}

static void add_service(tmk_services *services, const ProtobufCServiceDescriptor *descriptor,
                        tmk_rpc_dispatcher *dispatcher)
{
    tmk_rpc_method *routes = g_new0(tmk_rpc_method, descriptor->n_methods + 1);
    g_ptr_array_add(services->routes, routes);
    for (size_t i = 0, count = 0; tmk_methods[i] != NULL; i++) {
        if (tmk_methods[i]->service == descriptor) {
            routes[count++] = (tmk_rpc_method){tmk_methods[i]->name, serve};
        }
    }
    tmk_rpc_dispatcher_add(dispatcher,
                           &(tmk_rpc_service){.descriptor = descriptor,
                                              .files = tmk_schema_proto_descriptors,
                                              .files_size = tmk_schema_proto_descriptors_size,
                                              .methods = routes,
                                              .data = services});
}

void tmk_services_add(tmk_services *services, tmk_rpc_dispatcher *dispatcher)
{
    services->routes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);
    for (const tmk_method *const *method = tmk_methods; *method != NULL; method++) {
        if (g_hash_table_add(added, (void *)(*method)->service)) {
            add_service(services, (*method)->service, dispatcher);
        }
    }
}
