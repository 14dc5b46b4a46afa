/* A measure covers a span and all that its thread does within it. Each step belongs to the nearest
 * measured span around it, and gets a share, by length, of what measured spans inside left over. */
#include "query/analysis/why/breakdown.h"

#include "base/json.h"

#include <string.h>

enum {
    MAX_ANCESTORS = 256 /* As deep as the SDK nests. */
};

static const struct {
    const char *key;
    tmk_measured measure;
} keys[] = {
    {"cpu_time_ns", TMK_MEASURED_CPU_TIME},
    {"page_faults", TMK_MEASURED_FAULTS},
    {"instructions", TMK_MEASURED_INSTRUCTIONS},
    {"cycles", TMK_MEASURED_CYCLES},
    {"preemptions", TMK_MEASURED_PREEMPTIONS},
    {"waits", TMK_MEASURED_WAITS},
    {"io_bytes", TMK_MEASURED_IO_BYTES},
    /* `telemark run` keeps perf's names. */
    {"task-clock", TMK_MEASURED_CPU_TIME},
    {"page-faults", TMK_MEASURED_FAULTS},
};

bool tmk_is_measure_key(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (strcmp(key, keys[i].key) == 0) {
            return true;
        }
    }
    return false;
}

typedef struct {
    uint32_t node;
    double whole[TMK_MEASURES], own[TMK_MEASURES];
    unsigned known;
    double own_ns;
} meter;

typedef struct {
    const tmk_span_graph *graph;
    const tmk_node *nodes;
    tmk_range path;
    GHashTable *meters; /* For each node with arguments that has been read. */
} reading;

static bool may_have_measures(const char *args)
{
    for (size_t i = 0; *args != '\0' && i < G_N_ELEMENTS(keys); i++) {
        if (strstr(args, keys[i].key) != NULL) {
            return true;
        }
    }
    return false;
}

/* A span from upstream may have begun before the path. */
static double part_on_path(const tmk_node *node, tmk_range path)
{
    int64_t within = tmk_saturating_sub(MIN(node->end_ts, path.last), MAX(node->ts, path.first));
    return (double)MAX(within, 0) / (double)MAX(tmk_saturating_sub(node->end_ts, node->ts), 1);
}

static meter *read_meter(const reading *read, uint32_t node, const char *args)
{
    meter *made = g_new0(meter, 1);
    made->node = node;
    g_autoptr(tmk_json) object = tmk_json_parse(args, -1, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        tmk_measured measure = keys[i].measure;
        const tmk_json *member = tmk_json_member(object, keys[i].key);
        double value = member != NULL && member->kind == TMK_JSON_NUMBER
                           ? g_ascii_strtod(member->text, NULL)
                           : -1;
        if (value >= 0 && value <= (double)UINT64_MAX) {
            made->whole[measure] = made->own[measure] =
                value * part_on_path(&read->nodes[node], read->path);
            made->known |= 1U << measure;
        }
    }
    return made;
}

static uint32_t parent_on_thread(const tmk_node *nodes, uint32_t node)
{
    uint32_t parent = nodes[node].parent;
    bool same = parent != TMK_NO_NODE && nodes[node].kind == TMK_SPAN_SYNC &&
                nodes[parent].host == nodes[node].host && nodes[parent].tid == nodes[node].tid &&
                nodes[parent].kind == TMK_SPAN_SYNC;
    return same ? parent : TMK_NO_NODE;
}

static meter *meter_around(const reading *read, uint32_t node)
{
    for (int depth = 0; node != TMK_NO_NODE && depth < MAX_ANCESTORS; depth++) {
        meter *found = g_hash_table_lookup(read->meters, GUINT_TO_POINTER(node));
        const char *args = found == NULL ? tmk_span_graph_args(read->graph, node) : "";
        if (may_have_measures(args)) {
            found = read_meter(read, node, args);
            g_hash_table_insert(read->meters, GUINT_TO_POINTER(node), found);
        }
        if (found != NULL && found->known != 0) {
            return found;
        }
        node = parent_on_thread(read->nodes, node);
    }
    return NULL;
}

static void take_from_outer(const reading *read, const meter *inner)
{
    meter *outer = meter_around(read, parent_on_thread(read->nodes, inner->node));
    for (size_t i = 0; outer != NULL && i < TMK_MEASURES; i++) {
        outer->own[i] = MAX(0, outer->own[i] - inner->whole[i]);
    }
}

static double length_of(const tmk_timed_step *step)
{
    return (double)tmk_saturating_sub(step->end_ts, step->ts);
}

void tmk_breakdown_add_measures(const tmk_span_graph *graph, tmk_timed_step *steps, size_t count)
{
    g_autoptr(GHashTable) meters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    reading read = {.graph = graph,
                    .nodes = tmk_span_graph_nodes(graph, NULL),
                    .path = {steps[0].ts, steps[count - 1].end_ts},
                    .meters = meters};
    g_autoptr(GPtrArray) owners = g_ptr_array_sized_new((unsigned)count);
    for (size_t i = 0; i < count; i++) {
        meter *owner = steps[i].in_transit ? NULL : meter_around(&read, steps[i].node);
        g_ptr_array_add(owners, owner);
        if (owner != NULL && owner->own_ns == 0) {
            take_from_outer(&read, owner);
        }
        if (owner != NULL) {
            owner->own_ns += length_of(&steps[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const meter *owner = owners->pdata[i];
        for (size_t measure = 0; owner != NULL && measure < TMK_MEASURES; measure++) {
            steps[i].usage.measures[measure] =
                owner->own[measure] * length_of(&steps[i]) / owner->own_ns;
            steps[i].usage.known = owner->known;
        }
    }
}
