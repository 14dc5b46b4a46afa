#include "query/formats/chrome_scanner.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>

enum {
    PIECE_BYTES = 512 << 10,
    MAX_TAIL_BYTES = 4096,
};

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

typedef struct {
    tmk_chrome_visitor visit;
    void *data;
    uint64_t *mended;
    uint64_t tokens;

    place place, after_ignored;
    int depth; /* Within args, or within what is ignored. */
    bool is_bare_list, list_is_next, saw_list;
    int owner, key;

    tmk_chrome_event event;
    char *texts; /* Of the event's fields but for args. */
    size_t text_bytes;
    tmk_json_writer args;
    bool args_are_wrapped;
} scanner;

static bool opens(tmk_json_kind kind)
{
    return kind == TMK_JSON_OBJECT || kind == TMK_JSON_ARRAY;
}

static bool closes(tmk_json_kind kind)
{
    return kind == TMK_JSON_OBJECT_END || kind == TMK_JSON_ARRAY_END;
}

static void ignore_value(scanner *scan, tmk_json_kind kind)
{
    if (opens(kind)) {
        scan->after_ignored = scan->place;
        scan->place = IN_IGNORED;
        scan->depth = 1;
    }
}

static bool check_room(const scanner *scan, size_t size, GError **error)
{
    return scan->text_bytes + scan->args.out->len + size < TMK_CHROME_MAX_EVENT_BYTES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "event %" PRId64 " has more than %d MiB of name and args; shorten them",
                    scan->event.number, TMK_CHROME_MAX_EVENT_BYTES >> 20);
}

static bool keep_field(scanner *scan, const char *text, size_t size, GError **error)
{
    if (!check_room(scan, size, error)) {
        return false;
    }
    if (memchr(text, '\0', size) != NULL) {
        g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
        ++*scan->mended;
        return keep_field(scan, valid, strlen(valid), error);
    }
    char *copy = memcpy(scan->texts + scan->text_bytes, text, size);
    copy[size] = '\0';
    scan->text_bytes += size + 1;
    scan->event.present |= 1U << scan->key;
    scan->event.fields[scan->key] = (tmk_chrome_text){copy, size};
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

static bool take_in_args(scanner *scan, tmk_json_kind kind, const char *text, size_t size,
                         GError **error)
{
    write_token(&scan->args, kind, text, size);
    scan->depth += opens(kind) - closes(kind);
    if (scan->depth == 0) {
        scan->place = IN_EVENT;
        if (scan->args_are_wrapped) {
            tmk_json_end_object(&scan->args);
        }
    }
    return check_room(scan, 0, error);
}

/* Args that are not an object, such as Chrome's "__stripped__", become {"value": ...}. */
static void begin_args(scanner *scan, tmk_json_kind kind)
{
    scan->args = (tmk_json_writer){.out = g_string_truncate(scan->args.out, 0)};
    scan->place = IN_ARGS;
    scan->args_are_wrapped = kind != TMK_JSON_OBJECT;
    if (scan->args_are_wrapped) {
        tmk_json_begin_object(&scan->args);
        tmk_json_key(&scan->args, "value");
    }
}

static void begin_event(scanner *scan)
{
    scan->place = IN_EVENT;
    scan->owner = KEY_EVENT;
    scan->event.number++;
    scan->event.present = 0;
    for (int i = 0; i < TMK_CHROME_FIELDS; i++) {
        scan->event.fields[i] = (tmk_chrome_text){"", 0};
    }
    scan->text_bytes = 0;
    g_string_truncate(scan->args.out, 0);
}

static bool end_event(scanner *scan, GError **error)
{
    const GString *args = scan->args.out;
    if (args->len > strlen("{}")) {
        scan->event.fields[TMK_CHROME_ARGS] = (tmk_chrome_text){args->str, args->len};
    }
    scan->place = IN_LIST;
    return scan->visit(&scan->event, scan->data, error);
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

static bool take_in_event(scanner *scan, tmk_json_kind kind, const char *text, size_t size,
                          GError **error)
{
    if (kind == TMK_JSON_KEY) {
        scan->key = find_key(scan->owner, text, size);
    } else if (kind == TMK_JSON_OBJECT_END) {
        bool is_event = scan->owner == KEY_EVENT;
        scan->owner = KEY_EVENT;
        return !is_event || end_event(scan, error);
    } else if (scan->key == TMK_CHROME_ARGS && kind != TMK_JSON_NULL) {
        begin_args(scan, kind);
        return take_in_args(scan, kind, text, size, error);
    } else if (scan->key == KEY_ID2 && kind == TMK_JSON_OBJECT) {
        scan->owner = scan->key;
    } else if (scan->key >= KEY_IGNORED || opens(kind)) {
        ignore_value(scan, kind);
    } else if (kind == TMK_JSON_TRUE) {
        return keep_field(scan, KEY("true"), error);
    } else {
        return keep_field(scan, text, size, error);
    }
    return true;
}

static bool take_in_list(scanner *scan, tmk_json_kind kind, GError **error)
{
    if (kind == TMK_JSON_OBJECT) {
        begin_event(scan);
    } else if (kind == TMK_JSON_ARRAY_END) {
        scan->place = scan->is_bare_list ? AT_TOP : IN_DOCUMENT;
    } else {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "item %" PRId64
                        " of the list is not an object, so this is not a Chrome trace",
                        scan->event.number + 1);
    }
    return true;
}

static void take_in_document(scanner *scan, tmk_json_kind kind, const char *text, size_t size)
{
    if (kind == TMK_JSON_KEY) {
        scan->list_is_next = size == strlen("traceEvents") && memcmp(text, KEY("traceEvents")) == 0;
    } else if (kind == TMK_JSON_ARRAY && scan->list_is_next) {
        scan->place = IN_LIST;
        scan->saw_list = true;
    } else {
        ignore_value(scan, kind);
    }
}

static bool take_token(tmk_json_kind kind, const char *text, size_t size, void *data,
                       GError **error)
{
    scanner *scan = data;
    scan->tokens++;
    switch (scan->place) {
    case IN_EVENT:
        return take_in_event(scan, kind, text, size, error);
    case IN_ARGS:
        return take_in_args(scan, kind, text, size, error);
    case IN_LIST:
        return take_in_list(scan, kind, error);
    case IN_DOCUMENT:
        take_in_document(scan, kind, text, size);
        break;
    case IN_IGNORED:
        scan->depth += opens(kind) - closes(kind);
        scan->place = scan->depth == 0 ? scan->after_ignored : IN_IGNORED;
        break;
    case AT_TOP:
        scan->is_bare_list = scan->saw_list = kind == TMK_JSON_ARRAY;
        scan->place = scan->is_bare_list ? IN_LIST : IN_DOCUMENT;
        break;
    }
    return true;
}

/* How many bytes at the end could be the loose ending of a bare list. */
static size_t measure_tail(const char *bytes, size_t size)
{
    size_t tail = 0;
    for (; tail < MIN(size, MAX_TAIL_BYTES); tail++) {
        char last = bytes[size - 1 - tail];
        if (!g_ascii_isspace(last) && last != ',' && last != ']') {
            break;
        }
    }
    return tail;
}

/* A bare list may end in a comma, and need not be closed. YAJL's own option for that would also
 * take a file that is cut inside an event. */
static bool finish(const scanner *scan, tmk_json_reader *reader, const char *tail, size_t size,
                   GError **error)
{
    if (scan->is_bare_list && scan->place == IN_LIST &&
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
    return scan->saw_list ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "it is JSON, but not a Chrome trace: it has no \"traceEvents\" list");
}

static bool feed_all(scanner *scan, tmk_input *input, tmk_json_reader *reader, GError **error)
{
    g_autofree char *bytes = g_malloc(MAX_TAIL_BYTES + PIECE_BYTES + 1);
    uint64_t token_offset = 0;
    size_t tail = 0;
    for (size_t got = PIECE_BYTES; got == PIECE_BYTES;) {
        if (!tmk_input_read(input, bytes + tail, PIECE_BYTES, &got, error)) {
            return false;
        }
        size_t size = tail + got;
        uint64_t tokens = scan->tokens;
        tail = measure_tail(bytes, size);
        if (!tmk_json_reader_feed(reader, bytes, size - tail, error)) {
            return false;
        }
        memmove(bytes, bytes + size - tail, tail);
        token_offset = scan->tokens != tokens ? tmk_input_offset(input) : token_offset;
        if (tmk_input_offset(input) - token_offset > TMK_CHROME_MAX_TOKEN_BYTES) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "the value at byte %" PRIu64 " is longer than %d MiB; remove it",
                            token_offset, TMK_CHROME_MAX_TOKEN_BYTES >> 20);
        }
    }
    bytes[tail] = '\0';
    return finish(scan, reader, bytes, tail, error);
}

bool tmk_chrome_scan(tmk_input *input, tmk_chrome_visitor visit, void *data, uint64_t *mended,
                     GError **error)
{
    g_autofree char *texts = g_malloc(TMK_CHROME_MAX_EVENT_BYTES);
    g_autoptr(GString) args = g_string_new(NULL);
    scanner scan = {
        .visit = visit, .data = data, .mended = mended, .texts = texts, .args = {.out = args}};
    g_autoptr(tmk_json_reader) reader = tmk_json_reader_new(take_token, &scan);
    tmk_json_reader_mend_text(reader, mended);
    return feed_all(&scan, input, reader, error);
}
