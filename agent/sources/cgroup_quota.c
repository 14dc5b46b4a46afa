/* The cgroups that have a CPU limit, read often enough to lay their throttling beside a span. */
#include "agent/sources/cgroup_cpu.h"
#include "base/clock.h"

/* One that is watched and was throttled this recently does not give up its place. */
#define TENURE_NS TMK_MINUTE

enum {
    MAX_WATCHED = 64,
    LIMIT = TMK_CGROUP_CPU_TOTALS
};

static const tmk_field fields[] = {
    TMK_CGROUP_CPU_FIELDS,
    [LIMIT] = {.stream = {.name = "limit",
                          .help = "Its own CPU limit, in CPUs",
                          .kind = TMK_GAUGE,
                          .real = true}},
};

typedef struct {
    double limit;
    int64_t throttled_periods;
    int64_t throttled_ns; /* When that was last seen to change. */
    bool watched;
} quota_notes;

typedef struct {
    tmk_cgroup_tree *tree;
    GPtrArray *watched;
} quota_state;

static quota_notes *notes_of(tmk_cgroup *cgroup)
{
    return (void *)cgroup->notes;
}

static tmk_cgroup_cpu read_cpu(const tmk_source_context *context, tmk_cgroup *cgroup)
{
    const quota_state *state = context->state;
    quota_notes *notes = notes_of(cgroup);
    tmk_cgroup_cpu cpu = tmk_cgroup_cpu_read(state->tree, cgroup);
    if (cpu.totals[TMK_CGROUP_THROTTLED_PERIODS] > notes->throttled_periods) {
        notes->throttled_ns = context->now_ns;
    }
    notes->throttled_periods = MAX(cpu.totals[TMK_CGROUP_THROTTLED_PERIODS], 0);
    return cpu;
}

static int compare_claims(const void *left, const void *right)
{
    const quota_notes *one = notes_of(*(tmk_cgroup *const *)left);
    const quota_notes *other = notes_of(*(tmk_cgroup *const *)right);
    int64_t lead = (one->throttled_ns + one->watched * TENURE_NS) -
                   (other->throttled_ns + other->watched * TENURE_NS);
    if (one->throttled_ns == 0 || other->throttled_ns == 0) {
        lead = one->throttled_ns != other->throttled_ns ? one->throttled_ns - other->throttled_ns
                                                        : one->watched - other->watched;
    }
    return (lead < 0) - (lead > 0);
}

static void choose(const tmk_source_context *context, const tmk_reading *reading)
{
    const quota_state *state = context->state;
    const GPtrArray *cgroups = tmk_cgroup_tree_list(state->tree);
    GPtrArray *watched = state->watched;
    g_ptr_array_set_size(watched, 0);
    for (guint i = 0; i < cgroups->len; i++) {
        tmk_cgroup *cgroup = cgroups->pdata[i];
        quota_notes *notes = notes_of(cgroup);
        notes->limit = tmk_reading_excludes(reading, cgroup->path)
                           ? 0
                           : tmk_cgroup_cpu_limit(state->tree, cgroup);
        notes->watched &= notes->limit > 0;
        if (notes->limit > 0) {
            g_ptr_array_add(watched, cgroup);
        }
    }
    if (watched->len > MAX_WATCHED) {
        for (guint i = 0; i < watched->len; i++) {
            read_cpu(context, watched->pdata[i]);
        }
        g_ptr_array_sort(watched, compare_claims);
    }
    for (guint i = 0; i < watched->len; i++) {
        notes_of(watched->pdata[i])->watched = i < MAX_WATCHED;
    }
    g_ptr_array_set_size(watched, (int)MIN(watched->len, MAX_WATCHED));
}

static bool read_quotas(tmk_source_context *context, tmk_reading *reading,
                        G_GNUC_UNUSED GError **error)
{
    const quota_state *state = context->state;
    if (tmk_cgroup_tree_walk(state->tree, context->now_ns)) {
        choose(context, reading);
    }
    tmk_cgroup_tree_explain(state->tree, reading);
    for (guint i = 0; i < state->watched->len; i++) {
        tmk_cgroup *cgroup = state->watched->pdata[i];
        tmk_cgroup_cpu cpu = read_cpu(context, cgroup);
        if (cpu.totals[TMK_CGROUP_PERIODS] >= 0) {
            tmk_tile *tile = tmk_cgroup_tile(cgroup, reading);
            tmk_cgroup_cpu_fill(&cpu, tile);
            tmk_tile_set_real(tile, LIMIT, notes_of(cgroup)->limit);
        }
    }
    return true;
}

static bool open_quotas(tmk_source_context *context, GError **error)
{
    tmk_cgroup_tree *tree = tmk_cgroup_tree_open(context->host, sizeof(quota_notes), error);
    if (tree != NULL) {
        context->state = g_memdup2(&(quota_state){tree, g_ptr_array_new()}, sizeof(quota_state));
    }
    context->absent = tree == NULL;
    return tree != NULL;
}

static void close_quotas(tmk_source_context *context)
{
    quota_state *state = context->state;
    g_ptr_array_unref(state->watched);
    tmk_cgroup_tree_close(state->tree);
    g_free(state);
}

const tmk_source tmk_source_cgroup_quota = {
    .name = "cgroup_quota",
    .help = "Throttling of the cgroups that have a CPU limit",
    .tile_title = "cgroup",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .may_hang = true,
    .may_be_empty = true,
    .open = open_quotas,
    .read = read_quotas,
    .close = close_quotas,
};
