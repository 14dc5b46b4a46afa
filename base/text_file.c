#include "base/text_file.h"

#include <errno.h>
#include <stdio.h>

const char *tmk_text_skip_bom(const char *text)
{
    return g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
}

/* Not g_file_get_contents, which would read a device or a store named by mistake to its end. */
char *tmk_text_file_read_up_to(const char *path, const char *what, size_t max_bytes, GError **error)
{
    g_autofree char *text = g_malloc(max_bytes + 1);
    FILE *file = fopen(path, "re");
    size_t size = file != NULL ? fread(text, 1, max_bytes + 1, file) : 0;
    int number = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL) {
        (void)fclose(file);
    }
    if (number != 0) {
        g_set_error(error, TMK_ERROR, tmk_code_from_errno(number), "cannot read %s '%s': %s", what,
                    path, g_strerror(number));
        return NULL;
    }
    if (size > max_bytes || memchr(text, '\0', size) != NULL) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "%s '%s' is %s; it must be UTF-8 text of at most %zu MiB", what, path,
                    size > max_bytes ? "too large" : "binary or UTF-16", max_bytes >> 20);
        return NULL;
    }
    text[size] = '\0';
    return g_strdup(tmk_text_skip_bom(text));
}

char *tmk_text_file_read(const char *path, const char *what, GError **error)
{
    return tmk_text_file_read_up_to(path, what, 1 << 20, error);
}
