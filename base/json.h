/* JSON: a writer, a streaming reader, and a tree for short documents.
 *
 * Threads: one at a time for each object. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    TMK_JSON_MAX_DEPTH = 128
};

/* Writes compact JSON, putting in the commas. Start with `tmk_json_writer json = {.out = text};`.
 * It only appends, so the caller may drain `out` at any point. */
typedef struct {
    GString *out;
    int indent; /* If not 0: a line for each member, indented by so many spaces a level. */
    /* Private. */
    int depth;
    bool after_value;
    bool after_key;
} tmk_json_writer;

void tmk_json_begin_object(tmk_json_writer *json);
void tmk_json_end_object(tmk_json_writer *json);
void tmk_json_begin_array(tmk_json_writer *json);
void tmk_json_end_array(tmk_json_writer *json);
void tmk_json_key(tmk_json_writer *json, const char *key);
void tmk_json_key_sized(tmk_json_writer *json, const char *bytes, size_t size);
void tmk_json_null(tmk_json_writer *json);
void tmk_json_bool(tmk_json_writer *json, bool value);
void tmk_json_int(tmk_json_writer *json, int64_t value);

/* The shortest text that reads back as the same double, with ".0" after a whole number. NaN and
 * the infinities are the strings "NaN", "Infinity" and "-Infinity". */
void tmk_json_double(tmk_json_writer *json, double value);

/* Any bytes: what is not UTF-8 becomes U+FFFD, and whatever could steer a terminal is escaped. */
void tmk_json_string(tmk_json_writer *json, const char *text);
void tmk_json_string_sized(tmk_json_writer *json, const char *bytes, size_t size);

/* A value that is JSON already. */
void tmk_json_raw(tmk_json_writer *json, const char *text);
void tmk_json_raw_sized(tmk_json_writer *json, const char *text, size_t size);

/* The text that tmk_json_double writes, without any quotes: for CSV too. Returns `buffer`. */
char *tmk_json_format_double(char buffer[G_ASCII_DTOSTR_BUF_SIZE], double value);

typedef enum {
    TMK_JSON_NULL,
    TMK_JSON_FALSE,
    TMK_JSON_TRUE,
    TMK_JSON_NUMBER,
    TMK_JSON_STRING,
    TMK_JSON_ARRAY,  /* To the reader's visitor: its beginning. */
    TMK_JSON_OBJECT, /* Likewise. */
    /* These are in no tree. */
    TMK_JSON_KEY,
    TMK_JSON_ARRAY_END,
    TMK_JSON_OBJECT_END,
} tmk_json_kind;

/* Borrows one token. `text` is a number as it was written, or a string or key as valid UTF-8, which
 * may hold NULs and does not end with one. Returning false stops the reader, with that error. */
typedef bool (*tmk_json_visitor)(tmk_json_kind kind, const char *text, size_t size, void *data,
                                 GError **error);

/* Reads one document of any length, in pieces cut anywhere. A byte order mark is skipped. Bad
 * syntax, bad UTF-8 and nesting past TMK_JSON_MAX_DEPTH fail with TMK_INVALID_ARGUMENT. Every
 * failure's message gives the byte offset. After one, the reader can only be freed. */
typedef struct tmk_json_reader tmk_json_reader;

tmk_json_reader *tmk_json_reader_new(tmk_json_visitor visit, void *data);
void tmk_json_reader_free(tmk_json_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_json_reader, tmk_json_reader_free)

/* From now on, bytes that are not UTF-8 become U+FFFD instead of failing, and each string that had
 * any adds one to `*count`, which must outlive the reader. */
void tmk_json_reader_mend_text(tmk_json_reader *reader, uint64_t *count);

bool tmk_json_reader_feed(tmk_json_reader *reader, const char *bytes, size_t size, GError **error);

/* Fails if the document is incomplete. */
bool tmk_json_reader_finish(tmk_json_reader *reader, GError **error);

/* For a visitor: where in the document its token ends. */
uint64_t tmk_json_reader_offset(const tmk_json_reader *reader);

/* A value in a tree. */
typedef struct tmk_json {
    tmk_json_kind kind;
    char *key;           /* If it is a member of an object. Repeated keys are all kept. */
    char *text;          /* Of a number or a string, followed by a NUL. */
    size_t size;         /* Of `text`. More than its strlen if the string holds a NUL. */
    GPtrArray *children; /* Of an array or an object: tmk_json, in the order written. */
} tmk_json;

/* A negative `size` means up to the NUL. Fails as the reader does, and on a key with a NUL. */
tmk_json *tmk_json_parse(const char *text, gssize size, GError **error);

/* The same with tmk_json_reader_mend_text, unless `mended` is NULL. */
tmk_json *tmk_json_parse_mending(const char *text, gssize size, uint64_t *mended, GError **error);

void tmk_json_free(tmk_json *value);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_json, tmk_json_free)

/* The last member of that name. NULL if there is none, or if `object` is NULL or no object. */
const tmk_json *tmk_json_member(const tmk_json *object, const char *key);
