#include "query/sql/path_words.h"

/* Than an even share. */
#define CLEARLY_MORE 1.2

const char *tmk_step_kind_name(tmk_step_kind kind)
{
    return kind == TMK_STEP_SELF ? "self" : "transit";
}

void tmk_path_words_part(GString *out, const tmk_span_graph *graph, const tmk_path_totals *totals,
                         const tmk_path_part *part)
{
    g_string_append_printf(
        out, "%.0f%% is %s'%s' on %s", 100 * (double)part->total_ns / totals->total_ns,
        part->kind == TMK_STEP_TRANSIT ? "transit to " : "", tmk_span_graph_text(graph, part->name),
        tmk_span_graph_host_name(graph, part->host));
}

void tmk_path_words_hosts(GString *out, const tmk_span_graph *graph, const tmk_path_totals *totals)
{
    g_autoptr(GHashTable) by_host = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint32_t top = 0;
    double top_ns = 0;
    for (size_t i = 0; i < totals->parts->len; i++) {
        const tmk_path_part *part = &g_array_index(totals->parts, tmk_path_part, i);
        double *sum = g_hash_table_lookup(by_host, GUINT_TO_POINTER(part->host));
        if (sum == NULL) {
            sum = g_new0(double, 1);
            g_hash_table_insert(by_host, GUINT_TO_POINTER(part->host), sum);
        }
        *sum += (double)part->total_ns;
        if (*sum > top_ns) {
            top_ns = *sum;
            top = part->host;
        }
    }
    if (top_ns > CLEARLY_MORE * totals->total_ns / g_hash_table_size(by_host)) {
        g_string_append_printf(out, " Of %u hosts, %s has the most: %.0f%%.",
                               g_hash_table_size(by_host), tmk_span_graph_host_name(graph, top),
                               100 * top_ns / totals->total_ns);
    }
}
