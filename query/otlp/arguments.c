#include "query/otlp/arguments.h"

#include "base/json.h"

typedef Telemark__Otlp__KeyValue attribute;

/* An attribute with one of these keys gets "attribute." before it. */
static const char *const our_keys[] = {
    "trace_id", "span_id", "parent_span_id", "span_kind", "status",   "status_message",
    "links",    "scope",   "trace_state",    "dropped",   "resource", NULL};

static bool is_text(ProtobufCBinaryData bytes, const char *text)
{
    return bytes.len == strlen(text) && memcmp(bytes.data, text, bytes.len) == 0;
}

const Telemark__Otlp__AnyValue *tmk_otlp_find(const Telemark__Otlp__Resource *resource,
                                              const char *key)
{
    for (size_t i = 0; resource != NULL && i < resource->n_attributes; i++) {
        if (is_text(resource->attributes[i]->key, key)) {
            return resource->attributes[i]->value;
        }
    }
    return NULL;
}

static const char *start_of(ProtobufCBinaryData bytes)
{
    return bytes.len > 0 ? (const char *)bytes.data : "";
}

static void put_text(tmk_json_writer *json, const char *key, ProtobufCBinaryData text)
{
    if (text.len > 0) {
        tmk_json_key(json, key);
        tmk_json_string_sized(json, start_of(text), text.len);
    }
}

static void put_id(tmk_json_writer *json, const char *key, ProtobufCBinaryData id)
{
    g_autoptr(GString) hex = g_string_sized_new(2 * id.len);
    for (size_t i = 0; i < 2 * id.len; i++) {
        g_string_append_c(hex, "0123456789abcdef"[id.data[i / 2] >> (i % 2 ? 0 : 4) & 15]);
    }
    put_text(json, key, (ProtobufCBinaryData){hex->len, (uint8_t *)hex->str});
}

static void put_choice(tmk_json_writer *json, const char *key, const char *const *names,
                       size_t count, int64_t value)
{
    if (value > 0 && (size_t)value < count) {
        tmk_json_key(json, key);
        tmk_json_string(json, names[value]);
    } else if (value != 0) {
        tmk_json_key(json, key);
        tmk_json_int(json, value);
    }
}

static void put_object(tmk_json_writer *json, attribute *const *attributes, size_t count);

static void put_value(tmk_json_writer *json, const Telemark__Otlp__AnyValue *value)
{
    switch (value != NULL ? value->value_case : TELEMARK__OTLP__ANY_VALUE__VALUE__NOT_SET) {
    case TELEMARK__OTLP__ANY_VALUE__VALUE_STRING_VALUE:
        tmk_json_string_sized(json, start_of(value->string_value), value->string_value.len);
        break;
    case TELEMARK__OTLP__ANY_VALUE__VALUE_BOOL_VALUE:
        tmk_json_bool(json, value->bool_value);
        break;
    case TELEMARK__OTLP__ANY_VALUE__VALUE_INT_VALUE:
        tmk_json_int(json, value->int_value);
        break;
    case TELEMARK__OTLP__ANY_VALUE__VALUE_DOUBLE_VALUE:
        tmk_json_double(json, value->double_value);
        break;
    case TELEMARK__OTLP__ANY_VALUE__VALUE_BYTES_VALUE: {
        g_autofree char *text = g_base64_encode(value->bytes_value.data, value->bytes_value.len);
        tmk_json_string(json, text);
        break;
    }
    case TELEMARK__OTLP__ANY_VALUE__VALUE_ARRAY_VALUE:
        tmk_json_begin_array(json);
        for (size_t i = 0; i < value->array_value->n_values; i++) {
            put_value(json, value->array_value->values[i]);
        }
        tmk_json_end_array(json);
        break;
    case TELEMARK__OTLP__ANY_VALUE__VALUE_KVLIST_VALUE:
        put_object(json, value->kvlist_value->values, value->kvlist_value->n_values);
        break;
    default:
        tmk_json_null(json);
    }
}

static void put_object(tmk_json_writer *json, attribute *const *attributes, size_t count)
{
    tmk_json_begin_object(json);
    for (size_t i = 0; i < count; i++) {
        tmk_json_key_sized(json, start_of(attributes[i]->key), attributes[i]->key.len);
        put_value(json, attributes[i]->value);
    }
    tmk_json_end_object(json);
}

/* Begins an object that will also have keys of ours. */
static void begin_with(tmk_json_writer *json, attribute *const *attributes, size_t count)
{
    tmk_json_begin_object(json);
    for (size_t i = 0; i < count; i++) {
        const char *const *ours = our_keys;
        while (*ours != NULL && !is_text(attributes[i]->key, *ours)) {
            ours++;
        }
        if (*ours != NULL) {
            g_autofree char *key = g_strconcat("attribute.", *ours, NULL);
            tmk_json_key(json, key);
        } else {
            tmk_json_key_sized(json, start_of(attributes[i]->key), attributes[i]->key.len);
        }
        put_value(json, attributes[i]->value);
    }
}

void tmk_otlp_describe_context(GString *out, const Telemark__Otlp__Resource *resource,
                               const Telemark__Otlp__Scope *scope)
{
    tmk_json_writer json = {.out = out};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "resource");
    put_object(&json, resource != NULL ? resource->attributes : NULL,
               resource != NULL ? resource->n_attributes : 0);
    if (scope != NULL) {
        tmk_json_key(&json, "scope");
        tmk_json_begin_object(&json);
        put_text(&json, "name", scope->name);
        put_text(&json, "version", scope->version);
        if (scope->n_attributes > 0) {
            tmk_json_key(&json, "attributes");
            put_object(&json, scope->attributes, scope->n_attributes);
        }
        tmk_json_end_object(&json);
    }
    tmk_json_end_object(&json);
}

static void put_links(tmk_json_writer *json, const Telemark__Otlp__Span *span)
{
    tmk_json_key(json, "links");
    tmk_json_begin_array(json);
    for (size_t i = 0; i < span->n_links; i++) {
        begin_with(json, span->links[i]->attributes, span->links[i]->n_attributes);
        put_id(json, "trace_id", span->links[i]->trace_id);
        put_id(json, "span_id", span->links[i]->span_id);
        tmk_json_end_object(json);
    }
    tmk_json_end_array(json);
}

static void put_dropped(tmk_json_writer *json, const Telemark__Otlp__Span *span)
{
    tmk_json_key(json, "dropped");
    tmk_json_begin_object(json);
    put_choice(json, "attributes", NULL, 0, span->dropped_attributes_count);
    put_choice(json, "events", NULL, 0, span->dropped_events_count);
    put_choice(json, "links", NULL, 0, span->dropped_links_count);
    tmk_json_end_object(json);
}

void tmk_otlp_describe_span(GString *out, const Telemark__Otlp__Span *span, const GString *context)
{
    static const char *const kinds[] = {"", "internal", "server", "client", "producer", "consumer"};
    static const char *const statuses[] = {"", "ok", "error"};
    tmk_json_writer json = {.out = out};
    begin_with(&json, span->attributes, span->n_attributes);
    put_id(&json, "trace_id", span->trace_id);
    put_id(&json, "span_id", span->span_id);
    put_id(&json, "parent_span_id", span->parent_span_id);
    put_text(&json, "trace_state", span->trace_state);
    put_choice(&json, "span_kind", kinds, G_N_ELEMENTS(kinds), span->kind);
    if (span->status != NULL) {
        put_choice(&json, "status", statuses, G_N_ELEMENTS(statuses), span->status->code);
        put_text(&json, "status_message", span->status->message);
    }
    if (span->n_links > 0) {
        put_links(&json, span);
    }
    if (span->dropped_attributes_count | span->dropped_events_count | span->dropped_links_count) {
        put_dropped(&json, span);
    }
    /* The context's members, and its closing brace. */
    g_string_append_len(g_string_append_c(out, ','), context->str + 1, (gssize)context->len - 1);
}

void tmk_otlp_describe_event(GString *out, const Telemark__Otlp__Event *event,
                             const Telemark__Otlp__Span *span)
{
    tmk_json_writer json = {.out = out};
    begin_with(&json, event->attributes, event->n_attributes);
    put_id(&json, "trace_id", span->trace_id);
    put_id(&json, "span_id", span->span_id);
    tmk_json_end_object(&json);
}
