/* The one file that knows YAJL. It adds the nesting limit and the UTF-8 check that YAJL lacks. */
#include "base/json.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_parse.h>

struct tmk_json_reader {
    yajl_handle parser;
    tmk_json_visitor visit;
    void *data;
    int depth;
    uint64_t offset;     /* Of the piece being read. */
    uint64_t mark_bytes; /* How much of a byte order mark the document began with. */
    uint64_t *mended;    /* Or NULL, if bad UTF-8 is refused. */
    GError *error;       /* Why a callback stopped the parser. */
};

static int pass_on(tmk_json_reader *reader, tmk_json_kind kind, const char *text, size_t size)
{
    return reader->visit(kind, text, size, reader->data, &reader->error);
}

static int pass_mended(tmk_json_reader *reader, tmk_json_kind kind, const char *text, size_t size)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
    ++*reader->mended;
    return pass_on(reader, kind, valid, strlen(valid));
}

/* Most texts are a few letters, for which calling GLib costs more than the check. */
static inline bool is_ascii(const char *text, size_t size)
{
    unsigned char any = 0;
    for (size_t i = 0; i < size; i++) {
        any |= (unsigned char)text[i];
    }
    return any < 0x80;
}

static int pass_text(tmk_json_reader *reader, tmk_json_kind kind, const char *text, size_t size)
{
    if (is_ascii(text, size)) {
        return pass_on(reader, kind, text, size);
    }
    const char *stop = NULL;
    for (const char *rest = text; !g_utf8_validate_len(rest, size - (size_t)(rest - text), &stop);
         rest = stop + 1) {
        if (*stop != '\0') {
            return reader->mended != NULL
                       ? pass_mended(reader, kind, text, size)
                       : tmk_fail(&reader->error, TMK_INVALID_ARGUMENT, "a string is not UTF-8");
        }
    }
    return pass_on(reader, kind, text, size);
}

static int enter(tmk_json_reader *reader, tmk_json_kind kind)
{
    if (++reader->depth > TMK_JSON_MAX_DEPTH) {
        return tmk_fail(&reader->error, TMK_INVALID_ARGUMENT, "it is nested more than %d deep",
                        TMK_JSON_MAX_DEPTH);
    }
    return pass_on(reader, kind, "", 0);
}

static int leave(tmk_json_reader *reader, tmk_json_kind kind)
{
    reader->depth--;
    return pass_on(reader, kind, "", 0);
}

static int on_null(void *reader)
{
    return pass_on(reader, TMK_JSON_NULL, "", 0);
}

static int on_boolean(void *reader, int value)
{
    return pass_on(reader, value ? TMK_JSON_TRUE : TMK_JSON_FALSE, "", 0);
}

static int on_number(void *reader, const char *text, size_t size)
{
    return pass_on(reader, TMK_JSON_NUMBER, text, size);
}

static int on_string(void *reader, const unsigned char *text, size_t size)
{
    return pass_text(reader, TMK_JSON_STRING, (const char *)text, size);
}

static int on_key(void *reader, const unsigned char *text, size_t size)
{
    return pass_text(reader, TMK_JSON_KEY, (const char *)text, size);
}

static int on_object(void *reader)
{
    return enter(reader, TMK_JSON_OBJECT);
}

static int on_object_end(void *reader)
{
    return leave(reader, TMK_JSON_OBJECT_END);
}

static int on_array(void *reader)
{
    return enter(reader, TMK_JSON_ARRAY);
}

static int on_array_end(void *reader)
{
    return leave(reader, TMK_JSON_ARRAY_END);
}

tmk_json_reader *tmk_json_reader_new(tmk_json_visitor visit, void *data)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    tmk_json_reader *reader = g_new(tmk_json_reader, 1);
    *reader = (tmk_json_reader){
        .parser = yajl_alloc(&callbacks, NULL, reader), .visit = visit, .data = data};
    yajl_config(reader->parser, yajl_dont_validate_strings, 1);
    return reader;
}

void tmk_json_reader_free(tmk_json_reader *reader)
{
    yajl_free(reader->parser);
    g_clear_error(&reader->error);
    g_free(reader);
}

void tmk_json_reader_mend_text(tmk_json_reader *reader, uint64_t *count)
{
    reader->mended = count;
}

uint64_t tmk_json_reader_offset(const tmk_json_reader *reader)
{
    return reader->offset + yajl_get_bytes_consumed(reader->parser);
}

static bool fail_at(tmk_json_reader *reader, uint64_t offset, GError **error)
{
    if (reader->error != NULL) {
        g_propagate_prefixed_error(error, g_steal_pointer(&reader->error),
                                   "bad JSON at byte %" PRIu64 ": ", offset);
        return false;
    }
    unsigned char *reason = yajl_get_error(reader->parser, 0, NULL, 0);
    const char *cause = g_strchomp((char *)reason);
    if (strstr(cause, "invalid char in json") != NULL || strstr(cause, "minus sign") != NULL) {
        cause = "a word that JSON lacks, such as NaN or Infinity; put it in double quotes";
    }
    g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT, "bad JSON at byte %" PRIu64 ": %s", offset,
                cause);
    yajl_free_error(reader->parser, reason);
    return false;
}

bool tmk_json_reader_feed(tmk_json_reader *reader, const char *bytes, size_t size, GError **error)
{
    static const char mark[] = "\xef\xbb\xbf";
    while (size > 0 && reader->offset < 3 && reader->offset == reader->mark_bytes &&
           *bytes == mark[reader->offset]) {
        reader->offset = ++reader->mark_bytes;
        bytes++;
        size--;
    }
    if (size == 0) {
        return true;
    }
    if (reader->mark_bytes % 3 != 0 || (reader->offset == 0 && (guchar)*bytes >= 0xfe)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "bad JSON at byte 0: it is not UTF-8; save it as that");
    }
    if (yajl_parse(reader->parser, (const unsigned char *)bytes, size) != yajl_status_ok) {
        return fail_at(reader, tmk_json_reader_offset(reader), error);
    }
    reader->offset += size;
    return true;
}

bool tmk_json_reader_finish(tmk_json_reader *reader, GError **error)
{
    return yajl_complete_parse(reader->parser) == yajl_status_ok ||
           fail_at(reader, reader->offset, error);
}
