#include "query/otlp/spans.h"

#include "query/otlp/arguments.h"
#include "schema/id.h"
#include "schema/limits.h"

enum {
    TRACE_ID_BYTES = 16,
    SPAN_ID_BYTES = 8,
    MAX_ARGS_BYTES = 1 << 20,
    MAX_NAME_BYTES = 4096
};

typedef Telemark__Otlp__Span otlp_span;

typedef struct {
    const tmk_otlp_conversion *conversion;
    char *service;
    int64_t pid;
    GString *context, *args;
} converter;

static char *copy_text(ProtobufCBinaryData text)
{
    return g_utf8_make_valid(text.len > 0 ? (const char *)text.data : "",
                             (gssize)MIN(text.len, MAX_NAME_BYTES));
}

static char *find_text(const Telemark__Otlp__ResourceSpans *group, const char *key)
{
    const Telemark__Otlp__AnyValue *value = tmk_otlp_find(group->resource, key);
    bool found = value != NULL &&
                 value->value_case == TELEMARK__OTLP__ANY_VALUE__VALUE_STRING_VALUE &&
                 value->string_value.len > 0;
    return found ? copy_text(value->string_value) : NULL;
}

char *tmk_otlp_host(const Telemark__Otlp__ResourceSpans *group)
{
    g_autofree char *host = find_text(group, "host.name");
    bool fits =
        host != NULL && strlen(host) <= TMK_MAX_NAME_BYTES && !g_str_equal(host, TMK_OWN_HOST);
    return fits ? g_steal_pointer(&host) : NULL;
}

static bool is_id(ProtobufCBinaryData id, size_t size)
{
    static const uint8_t zeros[TRACE_ID_BYTES] = {0};
    return id.len == size && memcmp(id.data, zeros, size) != 0;
}

/* 0 unless both are valid. */
static uint64_t base_of(ProtobufCBinaryData trace, ProtobufCBinaryData span)
{
    if (!is_id(trace, TRACE_ID_BYTES) || !is_id(span, SPAN_ID_BYTES)) {
        return 0;
    }
    uint8_t both[TRACE_ID_BYTES + SPAN_ID_BYTES];
    memcpy(both, trace.data, TRACE_ID_BYTES);
    memcpy(both + TRACE_ID_BYTES, span.data, SPAN_ID_BYTES);
    return (uint64_t)tmk_id(tmk_id_base(both, sizeof both), 0);
}

static int64_t intern_name(const converter *self, ProtobufCBinaryData name)
{
    g_autofree char *text = copy_text(name);
    return tmk_timeline_intern(self->conversion->block, text);
}

static bool add(const converter *self, tmk_timeline_table table, const void *record, GError **error)
{
    tmk_timeline_add(self->conversion->block, table, record);
    return self->conversion->flush_if_full(self->conversion->data, error);
}

static bool add_link(const converter *self, int64_t id, uint64_t head, int64_t tail, GError **error)
{
    tmk_link_record link = {
        .id = id, .kind = TMK_LINK_EXECUTION, .head = (int64_t)head, .tail = tail};
    return tail == 0 || add(self, TMK_LINKS, &link, error);
}

/* Their ids count on from the span's. */
static bool add_events_and_links(const converter *self, const otlp_span *span, uint64_t base,
                                 GError **error)
{
    tmk_timeline *block = self->conversion->block;
    uint64_t count = 0;
    for (size_t i = 0; i < span->n_events; i++) {
        const Telemark__Otlp__Event *from = span->events[i];
        tmk_otlp_describe_event(g_string_truncate(self->args, 0), from, span);
        bool has_time = from->time_unix_nano > 0 && from->time_unix_nano <= INT64_MAX;
        tmk_event_record event = {
            .id = tmk_id(base, ++count),
            .ts = (int64_t)(has_time ? from->time_unix_nano : span->start_time_unix_nano),
            .pid = self->pid,
            .class_name = tmk_timeline_intern(block, self->service),
            .name = intern_name(self, from->name),
            .args = tmk_timeline_intern(block, self->args->str)};
        if (!add(self, TMK_EVENTS, &event, error) ||
            !add_link(self, tmk_id(base, ++count), base, event.id, error)) {
            return false;
        }
    }
    for (size_t i = 0; i < span->n_links; i++) {
        int64_t linked = (int64_t)base_of(span->links[i]->trace_id, span->links[i]->span_id);
        if (!add_link(self, tmk_id(base, ++count), base, linked, error)) {
            return false;
        }
    }
    return true;
}

/* Leaves the span's own arguments in `args`. */
static bool arguments_fit(const converter *self, const otlp_span *span)
{
    size_t most = 0;
    for (size_t i = 0; i < span->n_events; i++) {
        tmk_otlp_describe_event(g_string_truncate(self->args, 0), span->events[i], span);
        most = MAX(most, self->args->len);
    }
    if (MAX(most, self->context->len) > MAX_ARGS_BYTES) {
        return false;
    }
    tmk_otlp_describe_span(g_string_truncate(self->args, 0), span, self->context);
    return self->args->len <= MAX_ARGS_BYTES;
}

static bool add_span(const converter *self, const otlp_span *span, GError **error)
{
    uint64_t base = base_of(span->trace_id, span->span_id);
    uint64_t start = span->start_time_unix_nano;
    uint64_t end = span->end_time_unix_nano;
    const char *fault = base == 0 ? "spans without a trace id of 16 bytes and a span id of 8"
                        : start == 0 || MAX(start, end) > INT64_MAX ? "spans without a valid time"
                        : !arguments_fit(self, span) ? "spans with more than 1 MiB of attributes"
                                                     : NULL;
    if (fault != NULL) {
        self->conversion->reject(self->conversion->data, fault);
        return true;
    }
    tmk_timeline *block = self->conversion->block;
    tmk_span_record record = {.id = (int64_t)base,
                              .ts = (int64_t)start,
                              .dur = (int64_t)(MAX(start, end) - start),
                              .pid = self->pid,
                              .category = tmk_timeline_intern(block, self->service),
                              .name = intern_name(self, span->name),
                              .kind = TMK_SPAN_ASYNC,
                              .parent_id = (int64_t)base_of(span->trace_id, span->parent_span_id),
                              .args = tmk_timeline_intern(block, self->args->str),
                              .state = end == 0 ? TMK_SPAN_UNFINISHED : TMK_SPAN_WHOLE};
    return add(self, TMK_SPANS, &record, error) && add_events_and_links(self, span, base, error);
}

bool tmk_otlp_convert(const tmk_otlp_conversion *conversion,
                      const Telemark__Otlp__ResourceSpans *group, GError **error)
{
    g_autofree char *service = find_text(group, "service.name") ?: g_strdup("unknown_service");
    g_autoptr(GString) context = g_string_new(NULL);
    g_autoptr(GString) args = g_string_new(NULL);
    const Telemark__Otlp__AnyValue *pid = tmk_otlp_find(group->resource, "process.pid");
    bool has_pid = pid != NULL && pid->value_case == TELEMARK__OTLP__ANY_VALUE__VALUE_INT_VALUE;
    converter self = {conversion, service, has_pid ? pid->int_value : 0, context, args};
    size_t resource_bytes = 0;
    for (size_t i = 0; i < group->n_scope_spans; i++) {
        const Telemark__Otlp__ScopeSpans *scope = group->scope_spans[i];
        if (scope->n_spans == 0) {
            continue;
        }
        tmk_otlp_describe_context(g_string_truncate(context, 0), group->resource, scope->scope);
        resource_bytes += context->len;
        if (resource_bytes > 64 * (size_t)MAX_ARGS_BYTES) {
            return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                            "the resource is too large for so many scopes; split the request");
        }
        for (size_t j = 0; j < scope->n_spans; j++) {
            if (!add_span(&self, scope->spans[j], error)) {
                return false;
            }
        }
    }
    return true;
}
