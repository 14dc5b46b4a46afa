/* The ways to start a call: what gRPC generates for each method, done once from descriptors. */
#include "rpc/client_private.h"

static tmk_rpc_stream *start(tmk_rpc_client *client, const ProtobufCServiceDescriptor *service,
                             const char *method, const ProtobufCMessage *request,
                             tmk_rpc_stream_spec spec)
{
    const ProtobufCMethodDescriptor *declared =
        protobuf_c_service_descriptor_get_method_by_name(service, method);
    g_assert(declared != NULL && declared->input == request->descriptor);
    g_autofree char *name = g_strconcat(service->name, "/", method, NULL);
    g_autoptr(GBytes) packed = tmk_message_pack(request);
    spec.method = name;
    spec.request = packed;
    spec.response_type = declared->output;
    return tmk_rpc_stream_start(client, &spec);
}

tmk_rpc_stream *tmk_rpc_stream_open(tmk_rpc_client *client,
                                    const ProtobufCServiceDescriptor *service, const char *method,
                                    const ProtobufCMessage *request, const tmk_rpc_options *options)
{
    return start(client, service, method, request, (tmk_rpc_stream_spec){.options = options});
}

tmk_rpc_stream *tmk_rpc_stream_open_packed(tmk_rpc_client *client, const char *method,
                                           GBytes *request, const tmk_rpc_options *options)
{
    return tmk_rpc_stream_start(
        client, &(tmk_rpc_stream_spec){.method = method, .request = request, .options = options});
}

void *tmk_rpc_unary(tmk_rpc_client *client, const ProtobufCServiceDescriptor *service,
                    const char *method, const ProtobufCMessage *request,
                    const tmk_rpc_options *options, GError **error)
{
    g_autoptr(tmk_rpc_stream) stream =
        tmk_rpc_stream_open(client, service, method, request, options);
    return tmk_rpc_stream_single(stream, error);
}

void tmk_rpc_unary_async(tmk_rpc_client *client, const ProtobufCServiceDescriptor *service,
                         const char *method, const ProtobufCMessage *request,
                         const tmk_rpc_options *options, tmk_rpc_callback callback, void *data)
{
    start(client, service, method, request,
          (tmk_rpc_stream_spec){.options = options, .callback = callback, .data = data});
}
