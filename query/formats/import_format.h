/* A kind of file that can be imported. A new one is one such struct and one line in the list in
 * import_format.c. */
#pragma once

#include "query/formats/input.h"
#include "query/formats/sink.h"

enum {
    TMK_IMPORT_HEAD_BYTES = 4096
};

typedef struct {
    const char *name;  /* In results: "armnn". */
    const char *title; /* In messages: "Arm NN captures". */

    /* `head` is the first TMK_IMPORT_HEAD_BYTES of the contents, or all if there are fewer, and
     * at least one. */
    bool (*recognise)(const uint8_t *head, size_t size);

    /* Gets the input at its start, and may rewind it. It may be called again for the same file,
     * with another sink, and must then give the same. Bad contents fail with TMK_INVALID_ARGUMENT
     * and a message that has the byte offset; the caller adds the file's name, and discards
     * whatever the sink has got. Errors of the input and the sink are passed on. */
    bool (*read)(tmk_input *input, tmk_sink *sink, GError **error);
} tmk_import_format;

extern const tmk_import_format tmk_import_armnn;
extern const tmk_import_format tmk_import_otlp;
extern const tmk_import_format tmk_import_telemark;

/* The first format that recognises the contents. Leaves the input at its start. */
const tmk_import_format *tmk_import_format_recognise(tmk_input *input, GError **error);
