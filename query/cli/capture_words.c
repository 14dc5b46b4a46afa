#include "query/cli/capture_words.h"

#include "base/readable.h"
#include "query/cli/terminal.h"

#include <inttypes.h>

enum {
    MOST_NAMED = 5
};

bool tmk_capture_print_heading(int64_t id, int64_t ts, int64_t duration_ns, const char *cause,
                               GError **error)
{
    g_autoptr(GString) text = g_string_new("The capture, which is not listed, covers ");
    if (id != 0) {
        g_string_printf(text, "Capture %" PRId64 " covers ", id);
    }
    tmk_readable_quantity(text, (double)duration_ns, "ns");
    tmk_readable_time(g_string_append(text, " from "), ts);
    g_autoptr(GString) out = g_string_new(NULL);
    tmk_terminal_wrap(out, "", g_string_append_c(text, '.')->str, tmk_terminal_columns());
    if (cause != NULL) {
        tmk_terminal_wrap(out, "Cause: ", cause, tmk_terminal_columns());
    }
    return tmk_stdout_write(g_string_append_c(out, '\n'), error);
}

tmk_capture_reasons *tmk_capture_reasons_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)g_ptr_array_unref);
}

void tmk_capture_reasons_add(tmk_capture_reasons *reasons, const char *host, const char *reason)
{
    if (*reason == '\0') {
        return;
    }
    GPtrArray *hosts = g_hash_table_lookup(reasons, reason);
    if (hosts == NULL) {
        hosts = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(reasons, g_strdup(reason), hosts);
    }
    g_ptr_array_add(hosts, g_strdup(host));
}

static void append_reason(GString *out, const char *reason, const GPtrArray *hosts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(hosts->len, MOST_NAMED); i++) {
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", (const char *)hosts->pdata[i]);
    }
    if (hosts->len > MOST_NAMED) {
        g_string_append_printf(text, " and %u more", hosts->len - MOST_NAMED);
    }
    g_string_append_printf(text, ": %s.", reason);
    tmk_terminal_wrap(out, "Note: ", text->str, tmk_terminal_columns());
}

bool tmk_capture_reasons_print(tmk_capture_reasons *reasons, GError **error)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(reasons), (GCompareFunc)strcmp);
    g_autoptr(GString) out = g_string_new(sorted != NULL ? "\n" : "");
    for (const GList *reason = sorted; reason != NULL; reason = reason->next) {
        append_reason(out, reason->data, g_hash_table_lookup(reasons, reason->data));
    }
    return tmk_stdout_write(out, error);
}
