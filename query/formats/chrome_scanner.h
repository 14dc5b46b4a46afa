/* Reads a Chrome JSON trace as a stream of events, each with the keys that the importer uses.
 *
 * Threads: the visitor is called on the caller's. */
#pragma once

#include "query/formats/input.h"

enum {
    TMK_CHROME_MAX_EVENT_BYTES = 1 << 20,  /* What is kept of one event. */
    TMK_CHROME_MAX_TOKEN_BYTES = 16 << 20, /* Any string or number, kept or not. */
};

typedef enum {
    TMK_CHROME_PH,
    TMK_CHROME_TS,
    TMK_CHROME_PID,
    TMK_CHROME_TID,
    TMK_CHROME_NAME,
    TMK_CHROME_CAT,
    TMK_CHROME_DUR,
    TMK_CHROME_ARGS, /* A compact JSON object, or absent if it would be empty. */
    TMK_CHROME_ID,
    TMK_CHROME_SCOPE,
    TMK_CHROME_BP,
    TMK_CHROME_BIND_ID,
    TMK_CHROME_FLOW_IN,
    TMK_CHROME_FLOW_OUT,
    TMK_CHROME_LOCAL_ID, /* In "id2". */
    TMK_CHROME_GLOBAL_ID,
    TMK_CHROME_OWN_KIND, /* From here on, the keys of docs/export.md. */
    TMK_CHROME_OWN_CLASS,
    TMK_CHROME_OWN_PID,
    TMK_CHROME_OWN_TID,
    TMK_CHROME_OWN_ID,
    TMK_CHROME_OWN_PARENT,
    TMK_CHROME_OWN_TAIL,
    TMK_CHROME_OWN_HEAD,
    TMK_CHROME_OWN_NAME,
    TMK_CHROME_FIELDS
} tmk_chrome_field;

/* A value as UTF-8 with no NUL inside and one after. A number is as it was written, and true is
 * "true". What is absent, null or false is "". */
typedef struct {
    const char *text;
    size_t size;
} tmk_chrome_text;

typedef struct {
    int64_t number;   /* Its place in the file, from 1. */
    uint32_t present; /* A bit for each field but args that it has, even as "". */
    tmk_chrome_text fields[TMK_CHROME_FIELDS];
} tmk_chrome_event;

/* Borrows one event. Returning false stops the scan, and the error gains the byte offset. */
typedef bool (*tmk_chrome_visitor)(const tmk_chrome_event *event, void *data, GError **error);

/* Adds the number of strings in which something was replaced by U+FFFD to `mended`. */
bool tmk_chrome_scan(tmk_input *input, tmk_chrome_visitor visit, void *data, uint64_t *mended,
                     GError **error);
