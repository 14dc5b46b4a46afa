#include "query/formats/chrome_parser.h"

#include "base/append.h"
#include "base/json.h"

#include <inttypes.h>
#include <string.h>

enum {
    STEP_BYTES = 512 << 10 /* How precisely a token's length is known. */
};

/* A packed event is this head, and then each field's head, text and NUL. */
typedef struct {
    int64_t number;
    uint64_t offset; /* Of its end in the file. */
    uint32_t present, field_bytes;
} event_head;

typedef struct {
    uint32_t field : 8, size : 24;
} field_head;

G_STATIC_ASSERT(TMK_CHROME_MAX_EVENT_BYTES < 1 << 24);

/* What a key stands for, if not for a tmk_chrome_field. */
enum {
    KEY_IGNORED = TMK_CHROME_FIELDS,
    KEY_EVENT, /* None: the event itself, as the owner of keys. */
    KEY_ID2,
};

#define KEY(text) text, sizeof(text) - 1

static const struct {
    const char *text;
    size_t size;
    int owner, meaning;
} keys[] = {
    {KEY("ph"), KEY_EVENT, TMK_CHROME_PH},
    {KEY("ts"), KEY_EVENT, TMK_CHROME_TS},
    {KEY("pid"), KEY_EVENT, TMK_CHROME_PID},
    {KEY("tid"), KEY_EVENT, TMK_CHROME_TID},
    {KEY("name"), KEY_EVENT, TMK_CHROME_NAME},
    {KEY("cat"), KEY_EVENT, TMK_CHROME_CAT},
    {KEY("dur"), KEY_EVENT, TMK_CHROME_DUR},
    {KEY("args"), KEY_EVENT, TMK_CHROME_ARGS},
    {KEY("id"), KEY_EVENT, TMK_CHROME_ID},
    {KEY("scope"), KEY_EVENT, TMK_CHROME_SCOPE},
    {KEY("bp"), KEY_EVENT, TMK_CHROME_BP},
    {KEY("bind_id"), KEY_EVENT, TMK_CHROME_BIND_ID},
    {KEY("flow_in"), KEY_EVENT, TMK_CHROME_FLOW_IN},
    {KEY("flow_out"), KEY_EVENT, TMK_CHROME_FLOW_OUT},
    {KEY("id2"), KEY_EVENT, KEY_ID2},
    {KEY("local"), KEY_ID2, TMK_CHROME_LOCAL_ID},
    {KEY("global"), KEY_ID2, TMK_CHROME_GLOBAL_ID},
    {KEY("tmk_kind"), KEY_EVENT, TMK_CHROME_OWN_KIND},
    {KEY("tmk_class"), KEY_EVENT, TMK_CHROME_OWN_CLASS},
    {KEY("tmk_pid"), KEY_EVENT, TMK_CHROME_OWN_PID},
    {KEY("tmk_tid"), KEY_EVENT, TMK_CHROME_OWN_TID},
    {KEY("tmk_id"), KEY_EVENT, TMK_CHROME_OWN_ID},
    {KEY("tmk_parent"), KEY_EVENT, TMK_CHROME_OWN_PARENT},
    {KEY("tmk_tail"), KEY_EVENT, TMK_CHROME_OWN_TAIL},
    {KEY("tmk_head"), KEY_EVENT, TMK_CHROME_OWN_HEAD},
    {KEY("tmk_name"), KEY_EVENT, TMK_CHROME_OWN_NAME},
};

typedef enum {
    AT_TOP,
    IN_DOCUMENT, /* The object that has "traceEvents". */
    IN_LIST,
    IN_EVENT,
    IN_ARGS,
    IN_IGNORED,
} place;

struct tmk_chrome_parser {
    tmk_json_reader *reader;
    uint64_t *mended;
    uint64_t offset, token_offset; /* Of the bytes fed, and of the last piece that had a token. */
    bool saw_token;

    place place, after_ignored;
    int depth; /* Within args, or within what is ignored. */
    bool is_bare_list, list_is_next, saw_list;
    int owner, key;

    event_head event;
    GString *fields; /* The event's, but for args. */
    tmk_json_writer args;
    bool args_are_wrapped;
    GString *events;
};

static bool opens(tmk_json_kind kind)
{
    return kind == TMK_JSON_OBJECT || kind == TMK_JSON_ARRAY;
}

static bool closes(tmk_json_kind kind)
{
    return kind == TMK_JSON_OBJECT_END || kind == TMK_JSON_ARRAY_END;
}

static void ignore_value(tmk_chrome_parser *parser, tmk_json_kind kind)
{
    if (opens(kind)) {
        parser->after_ignored = parser->place;
        parser->place = IN_IGNORED;
        parser->depth = 1;
    }
}

static bool check_room(const tmk_chrome_parser *parser, size_t size, GError **error)
{
    return parser->fields->len + parser->args.out->len + size < TMK_CHROME_MAX_EVENT_BYTES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "event %" PRId64 " has more than %d MiB of name and args; shorten them",
                    parser->event.number, TMK_CHROME_MAX_EVENT_BYTES >> 20);
}

static void put_field(GString *out, int field, const char *text, size_t size)
{
    field_head head = {(uint8_t)field, (uint32_t)size};
    char *at = mempcpy(tmk_append_begin(out, sizeof head + size + 1), &head, sizeof head);
    at = mempcpy(at, text, size);
    *at = '\0';
    tmk_append_end(out, at + 1);
}

static bool keep_field(tmk_chrome_parser *parser, const char *text, size_t size, GError **error)
{
    if (!check_room(parser, size, error)) {
        return false;
    }
    if (memchr(text, '\0', size) != NULL) {
        g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
        ++*parser->mended;
        return keep_field(parser, valid, strlen(valid), error);
    }
    put_field(parser->fields, parser->key, text, size);
    parser->event.present |= 1U << parser->key;
    return true;
}

static void write_token(tmk_json_writer *json, tmk_json_kind kind, const char *text, size_t size)
{
    switch (kind) {
    case TMK_JSON_NULL:
        tmk_json_null(json);
        break;
    case TMK_JSON_FALSE:
    case TMK_JSON_TRUE:
        tmk_json_bool(json, kind == TMK_JSON_TRUE);
        break;
    case TMK_JSON_NUMBER:
        tmk_json_raw_sized(json, text, size);
        break;
    case TMK_JSON_STRING:
        tmk_json_string_sized(json, text, size);
        break;
    case TMK_JSON_KEY:
        tmk_json_key_sized(json, text, size);
        break;
    case TMK_JSON_ARRAY:
        tmk_json_begin_array(json);
        break;
    case TMK_JSON_OBJECT:
        tmk_json_begin_object(json);
        break;
    case TMK_JSON_ARRAY_END:
        tmk_json_end_array(json);
        break;
    case TMK_JSON_OBJECT_END:
        tmk_json_end_object(json);
        break;
    }
}

static bool take_in_args(tmk_chrome_parser *parser, tmk_json_kind kind, const char *text,
                         size_t size, GError **error)
{
    write_token(&parser->args, kind, text, size);
    parser->depth += opens(kind) - closes(kind);
    if (parser->depth == 0) {
        parser->place = IN_EVENT;
        if (parser->args_are_wrapped) {
            tmk_json_end_object(&parser->args);
        }
    }
    return check_room(parser, 0, error);
}

/* Args that are not an object, such as Chrome's "__stripped__", become {"value": ...}. */
static void begin_args(tmk_chrome_parser *parser, tmk_json_kind kind)
{
    parser->args = (tmk_json_writer){.out = g_string_truncate(parser->args.out, 0)};
    parser->place = IN_ARGS;
    parser->args_are_wrapped = kind != TMK_JSON_OBJECT;
    if (parser->args_are_wrapped) {
        tmk_json_begin_object(&parser->args);
        tmk_json_key(&parser->args, "value");
    }
}

static void begin_event(tmk_chrome_parser *parser)
{
    parser->place = IN_EVENT;
    parser->owner = KEY_EVENT;
    parser->event.number++;
    parser->event.present = 0;
    tmk_append_end(parser->fields, parser->fields->str);
    tmk_append_end(parser->args.out, parser->args.out->str);
}

static void end_event(tmk_chrome_parser *parser)
{
    const GString *args = parser->args.out;
    if (args->len > strlen("{}")) {
        put_field(parser->fields, TMK_CHROME_ARGS, args->str, args->len);
    }
    parser->place = IN_LIST;
    parser->event.offset = tmk_json_reader_offset(parser->reader);
    parser->event.field_bytes = (uint32_t)parser->fields->len;
    tmk_append(parser->events, (const char *)&parser->event, sizeof parser->event);
    tmk_append(parser->events, parser->fields->str, parser->fields->len);
}

static int find_key(int owner, const char *text, size_t size)
{
#pragma GCC unroll 32 /* So that each comparison is with a constant. */
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i].size == size && keys[i].owner == owner &&
            memcmp(keys[i].text, text, keys[i].size) == 0) {
            return keys[i].meaning;
        }
    }
    return KEY_IGNORED;
}

static bool take_in_event(tmk_chrome_parser *parser, tmk_json_kind kind, const char *text,
                          size_t size, GError **error)
{
    if (kind == TMK_JSON_KEY) {
        parser->key = find_key(parser->owner, text, size);
    } else if (kind == TMK_JSON_OBJECT_END) {
        if (parser->owner == KEY_EVENT) {
            end_event(parser);
        }
        parser->owner = KEY_EVENT;
    } else if (parser->key == TMK_CHROME_ARGS && kind != TMK_JSON_NULL) {
        begin_args(parser, kind);
        return take_in_args(parser, kind, text, size, error);
    } else if (parser->key == KEY_ID2 && kind == TMK_JSON_OBJECT) {
        parser->owner = parser->key;
    } else if (parser->key >= KEY_IGNORED || opens(kind)) {
        ignore_value(parser, kind);
    } else if (kind == TMK_JSON_TRUE) {
        return keep_field(parser, KEY("true"), error);
    } else {
        return keep_field(parser, text, size, error);
    }
    return true;
}

static bool take_in_list(tmk_chrome_parser *parser, tmk_json_kind kind, GError **error)
{
    if (kind == TMK_JSON_OBJECT) {
        begin_event(parser);
    } else if (kind == TMK_JSON_ARRAY_END) {
        parser->place = parser->is_bare_list ? AT_TOP : IN_DOCUMENT;
    } else {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "item %" PRId64
                        " of the list is not an object, so this is not a Chrome trace",
                        parser->event.number + 1);
    }
    return true;
}

static void take_in_document(tmk_chrome_parser *parser, tmk_json_kind kind, const char *text,
                             size_t size)
{
    if (kind == TMK_JSON_KEY) {
        parser->list_is_next =
            size == strlen("traceEvents") && memcmp(text, KEY("traceEvents")) == 0;
    } else if (kind == TMK_JSON_ARRAY && parser->list_is_next) {
        parser->place = IN_LIST;
        parser->saw_list = true;
    } else {
        ignore_value(parser, kind);
    }
}

static bool take_token(tmk_json_kind kind, const char *text, size_t size, void *data,
                       GError **error)
{
    tmk_chrome_parser *parser = data;
    parser->saw_token = true;
    switch (parser->place) {
    case IN_EVENT:
        return take_in_event(parser, kind, text, size, error);
    case IN_ARGS:
        return take_in_args(parser, kind, text, size, error);
    case IN_LIST:
        return take_in_list(parser, kind, error);
    case IN_DOCUMENT:
        take_in_document(parser, kind, text, size);
        break;
    case IN_IGNORED:
        parser->depth += opens(kind) - closes(kind);
        parser->place = parser->depth == 0 ? parser->after_ignored : IN_IGNORED;
        break;
    case AT_TOP:
        parser->is_bare_list = parser->saw_list = kind == TMK_JSON_ARRAY;
        parser->place = parser->is_bare_list ? IN_LIST : IN_DOCUMENT;
        break;
    }
    return true;
}

size_t tmk_chrome_measure_tail(const char *bytes, size_t size)
{
    size_t tail = 0;
    for (; tail < MIN(size, TMK_CHROME_MAX_TAIL_BYTES); tail++) {
        char last = bytes[size - 1 - tail];
        if (!g_ascii_isspace(last) && last != ',' && last != ']') {
            break;
        }
    }
    return tail;
}

/* A bare list may end in a comma, and need not be closed. YAJL's own option for that would also
 * take a file that is cut inside an event. */
bool tmk_chrome_parser_finish(tmk_chrome_parser *parser, const char *tail, size_t size,
                              GError **error)
{
    tmk_json_reader *reader = parser->reader;
    if (parser->is_bare_list && parser->place == IN_LIST &&
        g_regex_match_simple("^\\s*(,\\s*)?(]\\s*)?$", tail, 0, 0)) {
        tail = "]";
        size = 1;
    }
    if (!tmk_json_reader_feed(reader, tail, size, error)) {
        return false;
    }
    g_autoptr(GError) cut = NULL;
    if (!tmk_json_reader_finish(reader, &cut)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "%s; the file is cut off: copy it again once its writer has finished",
                        cut->message);
    }
    return parser->saw_list ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "it is JSON, but not a Chrome trace: it has no \"traceEvents\" list");
}

static bool feed_step(tmk_chrome_parser *parser, const char *bytes, size_t size, GError **error)
{
    parser->saw_token = false;
    if (!tmk_json_reader_feed(parser->reader, bytes, size, error)) {
        return false;
    }
    parser->offset += size;
    parser->token_offset = parser->saw_token ? parser->offset : parser->token_offset;
    return parser->offset - parser->token_offset <= TMK_CHROME_MAX_TOKEN_BYTES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "the value at byte %" PRIu64 " is longer than %d MiB; remove it",
                    parser->token_offset, TMK_CHROME_MAX_TOKEN_BYTES >> 20);
}

bool tmk_chrome_parser_feed(tmk_chrome_parser *parser, const char *bytes, size_t size,
                            GString *events, GError **error)
{
    parser->events = events;
    for (size_t at = 0; at < size; at += STEP_BYTES) {
        if (!feed_step(parser, bytes + at, MIN(size - at, STEP_BYTES), error)) {
            return false;
        }
    }
    return true;
}

tmk_chrome_parser *tmk_chrome_parser_new(uint64_t *mended)
{
    tmk_chrome_parser *parser = g_new(tmk_chrome_parser, 1);
    *parser = (tmk_chrome_parser){.reader = tmk_json_reader_new(take_token, parser),
                                  .mended = mended,
                                  .fields = g_string_new(NULL),
                                  .args = {.out = g_string_new(NULL)}};
    tmk_json_reader_mend_text(parser->reader, mended);
    return parser;
}

void tmk_chrome_parser_free(tmk_chrome_parser *parser)
{
    tmk_json_reader_free(parser->reader);
    g_string_free(parser->fields, TRUE);
    g_string_free(parser->args.out, TRUE);
    g_free(parser);
}

bool tmk_chrome_visit_packed(const GString *events, tmk_chrome_visitor visit, void *data,
                             GError **error)
{
    for (const char *at = events->str; at < events->str + events->len;) {
        event_head head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        tmk_chrome_event event;
        event.number = head.number;
        event.present = head.present;
        for (int i = 0; i < TMK_CHROME_FIELDS; i++) {
            event.fields[i] = (tmk_chrome_text){"", 0};
        }
        for (const char *end = at + head.field_bytes; at < end;) {
            field_head field;
            memcpy(&field, at, sizeof field);
            event.fields[field.field] = (tmk_chrome_text){at + sizeof field, field.size};
            at += sizeof field + field.size + 1;
        }
        if (!visit(&event, data, error)) {
            g_prefix_error(error, "at byte %" PRIu64 ": ", head.offset);
            return false;
        }
    }
    return true;
}
