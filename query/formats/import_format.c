#include "query/formats/import_format.h"

#include "query/formats/chrome_format.h"

static const tmk_import_format *const formats[] = {
    &tmk_import_otlp, /* Before Chrome's, which takes any JSON. */
    &tmk_import_chrome, &tmk_import_armnn, &tmk_import_telemark, NULL,
};

static char *list_titles(void)
{
    GString *titles = g_string_new("");
    for (size_t i = 0; formats[i] != NULL; i++) {
        const char *separator = i == 0 ? "" : formats[i + 1] == NULL ? " and " : ", ";
        g_string_append_printf(titles, "%s%s", separator, formats[i]->title);
    }
    return g_string_free(titles, false);
}

const tmk_import_format *tmk_import_format_recognise(tmk_input *input, GError **error)
{
    uint8_t head[TMK_IMPORT_HEAD_BYTES];
    size_t size;
    if (!tmk_input_rewind(input, error) ||
        !tmk_input_read(input, head, sizeof head, &size, error) ||
        !tmk_input_rewind(input, error)) {
        return NULL;
    }
    if (size == 0) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "it is empty; check that the program which writes it has finished");
        return NULL;
    }
    for (size_t i = 0; formats[i] != NULL; i++) {
        if (formats[i]->recognise(head, size)) {
            return formats[i];
        }
    }
    g_autofree char *titles = list_titles();
    g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                "its format is unknown; Telemark imports %s, plain or gzipped, but no protobuf, "
                "such as a .pftrace",
                titles);
    return NULL;
}
