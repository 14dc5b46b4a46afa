/* Appending to a GString where it is done for every value. GLib's own functions, before 2.76, cost
 * several times as much as the copy. */
#pragma once

#include <glib.h>
#include <string.h>

/* Room for `size` more bytes at the end of `out`. Say with tmk_append_end how far they were
 * written.
 */
static inline char *tmk_append_begin(GString *out, size_t size)
{
    size_t length = out->len;
    if (G_UNLIKELY(out->allocated_len - length <= size)) {
        g_string_set_size(out, length + size)->len = length;
    }
    return out->str + length;
}

static inline void tmk_append_end(GString *out, char *end)
{
    *end = '\0';
    out->len = (size_t)(end - out->str);
}

static inline void tmk_append(GString *out, const char *bytes, size_t size)
{
    char *at = tmk_append_begin(out, size);
    tmk_append_end(out, size > 0 ? mempcpy(at, bytes, size) : at);
}
