/* Reads a request of OpenTelemetry's protocol for traces. Both fail with TMK_INVALID_ARGUMENT.
 * Any thread may call. */
#pragma once

#include "base/protobuf.h"
#include "telemark/otlp/trace.pb-c.h"

typedef Telemark__Otlp__ExportRequest tmk_otlp_request;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_otlp_request, tmk_message_free)

tmk_otlp_request *tmk_otlp_from_protobuf(GBytes *bytes, GError **error);

/* Logs and metrics are refused, where the protocol would pass over them as unknown fields.
 * Each string with bytes that are not UTF-8, which become U+FFFD, adds one to `mended`; if that is
 * NULL, such a string is refused. */
tmk_otlp_request *tmk_otlp_from_json(const char *text, size_t size, uint64_t *mended,
                                     GError **error);

/* Its answers, in JSON. */
void tmk_otlp_append_json(GString *out, const ProtobufCMessage *message);
