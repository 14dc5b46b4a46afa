#include "query/formats/export_format.h"

static const tmk_export_format *const formats[] = {
    &tmk_export_perfetto,
    &tmk_export_chrome,
};

bool tmk_export_has_ending(const char *path, const char *ending)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, ending);
}

const tmk_export_format *tmk_export_format_for(const char *path, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        for (const char *const *ending = formats[i]->endings; *ending != NULL; ending++) {
            if (tmk_export_has_ending(path, *ending)) {
                return formats[i];
            }
            g_string_append_printf(known, "%s%s", known->len > 0 ? ", " : "", *ending);
        }
    }
    tmk_fail(error, TMK_INVALID_ARGUMENT, "the name '%s' tells no format; end it with one of %s",
             path, known->str);
    return NULL;
}
