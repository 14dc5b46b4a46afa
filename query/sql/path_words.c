#include "query/sql/path_words.h"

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

typedef struct {
    uint32_t key;
    double share;
    unsigned among;
} leader;

/* The host, or else the name, whose parts add up to the most. */
static leader find_leader(const tmk_path_totals *totals, bool by_host)
{
    g_autoptr(GHashTable) shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    leader top = {0};
    for (size_t i = 0; i < totals->parts->len; i++) {
        const tmk_path_part *part = &g_array_index(totals->parts, tmk_path_part, i);
        uint32_t key = by_host ? part->host : part->name;
        if (!by_host && part->kind != TMK_STEP_SELF) {
            continue;
        }
        double *share = g_hash_table_lookup(shares, GUINT_TO_POINTER(key));
        if (share == NULL) {
            share = g_new0(double, 1);
            g_hash_table_insert(shares, GUINT_TO_POINTER(key), share);
        }
        *share += (double)part->total_ns / totals->total_ns;
        top = *share > top.share ? (leader){.key = key, .share = *share} : top;
    }
    top.among = g_hash_table_size(shares);
    return top;
}

void tmk_path_words_sums(GString *out, const tmk_span_graph *graph, const tmk_path_totals *totals)
{
    double largest =
        (double)g_array_index(totals->parts, tmk_path_part, 0).total_ns / totals->total_ns;
    leader host = find_leader(totals, true);
    leader name = find_leader(totals, false);
    if (host.share > CLEARLY_MORE / host.among) {
        g_string_append_printf(out, " Of %u hosts, %s has the most: %.0f%%.", host.among,
                               tmk_span_graph_host_name(graph, host.key), 100 * host.share);
    }
    if (name.share > CLEARLY_MORE * largest) {
        g_string_append_printf(out, " On all hosts together, %.0f%% is '%s'.", 100 * name.share,
                               tmk_span_graph_text(graph, name.key));
    }
}
