/* The `args` of OpenTelemetry's spans and events, as JSON objects (docs/opentelemetry.md). */
#pragma once

#include "query/otlp/request.h"

/* These append to `out`. `context` is what tmk_otlp_describe_context gave. */
void tmk_otlp_describe_context(GString *out, const Telemark__Otlp__Resource *resource,
                               const Telemark__Otlp__Scope *scope);
void tmk_otlp_describe_span(GString *out, const Telemark__Otlp__Span *span, const GString *context);
void tmk_otlp_describe_event(GString *out, const Telemark__Otlp__Event *event,
                             const Telemark__Otlp__Span *span);

/* Borrowed, or NULL. */
const Telemark__Otlp__AnyValue *tmk_otlp_find(const Telemark__Otlp__Resource *resource,
                                              const char *key);
