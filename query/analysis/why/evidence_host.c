#include "query/analysis/why/evidence.h"

#include "base/json.h"
#include "query/analysis/why/contrast.h"

#include <math.h>

enum {
    MAX_PEERS = 4,
    MAX_TOLD = 3,
    KNOWN_SCORE = 3,
    OTHER_SCORE = 6 /* Among hundreds of counters, some differ by chance. */
};

/* A counter that is known to rise when programs are held up. The most telling come first. */
typedef struct {
    const char *name, *tile; /* Globs. */
    tmk_cause cause;
    double least; /* A smaller rise is not worth telling. Times are in ns a second. */
} symptom;

static const symptom symptoms[] = {
    {"cgroup*.throttled_time", "*", TMK_CAUSE_THROTTLED, 1e6},
    {"pressure.some", "cpu", TMK_CAUSE_PREEMPTED, 1e7},
    {"pressure.some", "io", TMK_CAUSE_DISK, 1e7},
    {"pressure.some", "memory", TMK_CAUSE_PAGE_FAULTS, 1e7},
    {"vm.faults", "*", TMK_CAUSE_PAGE_FAULTS, 1000},
    {"vm.major_faults", "*", TMK_CAUSE_PAGE_FAULTS, 10},
    {"vm.swap_ins", "*", TMK_CAUSE_PAGE_FAULTS, 10},
    {"vm.direct_scans", "*", TMK_CAUSE_PAGE_FAULTS, 100},
    {"vm.compaction_stalls", "*", TMK_CAUSE_PAGE_FAULTS, 1},
    {"disk.busy_time", "*", TMK_CAUSE_DISK, 1e7},
    {"disk.*_bytes", "*", TMK_CAUSE_DISK, 1e6},
    {"cpu.iowait", "*", TMK_CAUSE_DISK, 2e7},
    {"cpu.steal", "*", TMK_CAUSE_RUNNING, 2e7},
    {"cpu.user", "*", TMK_CAUSE_PREEMPTED, 2e8},
    {"cpu.system", "*", TMK_CAUSE_RUNNING, 2e8},
    {"load.running", "*", TMK_CAUSE_PREEMPTED, 1},
    {"tcp.retransmits", "*", TMK_CAUSE_NETWORK, 1},
    {"tcp.listen_drops", "*", TMK_CAUSE_NETWORK, 1},
    {"net.?x_dropped", "*", TMK_CAUSE_NETWORK, 1},
    {"net.?x_errors", "*", TMK_CAUSE_NETWORK, 1},
};

static const symptom *symptom_of(const tmk_contrast *contrast)
{
    for (size_t i = 0; i < G_N_ELEMENTS(symptoms); i++) {
        if (g_pattern_match_simple(symptoms[i].name, contrast->name) &&
            g_pattern_match_simple(symptoms[i].tile, contrast->tile)) {
            return &symptoms[i];
        }
    }
    return NULL;
}

static bool is_observed(const char *space)
{
    return !g_str_has_prefix(space, "telemark_");
}

static bool has_symptoms(const char *space)
{
    for (size_t i = 0; i < G_N_ELEMENTS(symptoms); i++) {
        g_autofree char *glob = g_strndup(symptoms[i].name, strcspn(symptoms[i].name, "."));
        if (g_pattern_match_simple(glob, space)) {
            return true;
        }
    }
    return g_str_equal(space, "perf");
}

/* The system's other counters mostly follow the symptoms, and would only repeat them. */
static bool is_news(const tmk_contrast *contrast)
{
    static const char *const followers[] = {"memory", "interrupts", "softirqs", "ip", "udp", NULL};
    g_autofree char *space = g_strndup(contrast->name, strcspn(contrast->name, "."));
    return !g_strv_contains(followers, space) &&
           (!has_symptoms(space) || g_str_equal(space, "perf"));
}

static void add_step_times(GArray *times, const tmk_timed_step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_array_append_vals(times, &(tmk_range){steps[i].ts, steps[i].end_ts}, 1);
    }
}

static void add_host(const tmk_inquiry *inquiry, const tmk_finding *finding, uint32_t host,
                     GHashTable *contrasts)
{
    g_autoptr(GArray) slow = g_array_new(FALSE, FALSE, sizeof(tmk_range));
    g_autoptr(GArray) typical = g_array_new(FALSE, FALSE, sizeof(tmk_range));
    bool is_peer = host != finding->host;
    for (size_t i = 0; i < finding->charges->len; i++) {
        const tmk_charge *charge = finding->charges->pdata[i];
        add_step_times(slow, charge->steps, charge->host == host ? charge->step_count : 0);
    }
    for (size_t i = 0; i < inquiry->steps->len; i++) {
        const tmk_timed_step *step = &g_array_index(inquiry->steps, tmk_timed_step, i);
        add_step_times(typical, step,
                       step->host == host &&
                           tmk_instance_at(inquiry->instances, step->instance)->typical);
    }
    tmk_contrast_request request = {host, slow, typical, is_peer ? has_symptoms : is_observed};
    tmk_contrasts_add(contrasts, inquiry->catalog, &request);
}

/* Hosts on which the same span is on typical paths. */
static void add_peers(const tmk_inquiry *inquiry, const tmk_finding *finding, GHashTable *contrasts)
{
    g_autoptr(GHashTable) peers = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < inquiry->steps->len && g_hash_table_size(peers) < MAX_PEERS; i++) {
        const tmk_timed_step *step = &g_array_index(inquiry->steps, tmk_timed_step, i);
        if (step->name == finding->name && step->host != finding->host &&
            tmk_instance_at(inquiry->instances, step->instance)->typical &&
            g_hash_table_add(peers, GUINT_TO_POINTER(step->host))) {
            add_host(inquiry, finding, step->host, contrasts);
        }
    }
}

typedef struct {
    const tmk_contrast *contrast;
    const symptom *known; /* Or NULL. */
    double typical, score;
    bool of_peers, fits;
} difference;

static bool differs(difference *found, const tmk_moments *typical)
{
    const tmk_moments *slow = &found->contrast->slow;
    found->typical = typical->mean;
    found->score = fabs(tmk_contrast_score(slow, typical));
    if (found->known != NULL) {
        return found->score >= KNOWN_SCORE &&
               slow->mean >= MAX(1.5 * typical->mean, typical->mean + found->known->least);
    }
    return found->score >= OTHER_SCORE && slow->count >= 3 && is_news(found->contrast) &&
           fabs(slow->mean - typical->mean) >= MAX(fabs(slow->mean), fabs(typical->mean)) / 3;
}

static int most_telling_first(const void *left, const void *right)
{
    const difference *a = left;
    const difference *b = right;
    if (a->fits != b->fits || (a->known == NULL) != (b->known == NULL)) {
        return a->fits != b->fits ? b->fits - a->fits : a->known == NULL ? 1 : -1;
    }
    if (a->known != b->known) {
        return a->known < b->known ? -1 : 1;
    }
    int order = (a->score < b->score) - (a->score > b->score);
    order = order != 0 ? order : strcmp(a->contrast->name, b->contrast->name);
    return order != 0 ? order : strcmp(a->contrast->tile, b->contrast->tile);
}

static GArray *find_differences(const tmk_finding *finding, GHashTable *own, GHashTable *peers)
{
    GArray *differences = g_array_new(FALSE, FALSE, sizeof(difference));
    GHashTableIter all;
    g_hash_table_iter_init(&all, own);
    for (void *contrast; g_hash_table_iter_next(&all, &contrast, NULL);) {
        difference found = {.contrast = contrast, .known = symptom_of(contrast)};
        found.fits = found.known != NULL && found.known->cause == finding->cause;
        const tmk_contrast *peer = g_hash_table_lookup(peers, contrast);
        /* Peers stand in only if the host itself was never well for long enough. */
        found.of_peers = found.contrast->typical.count < 3 && found.known != NULL && peer != NULL;
        if (differs(&found, found.of_peers ? &peer->typical : &found.contrast->typical)) {
            g_array_append_val(differences, found);
        }
    }
    g_array_sort(differences, most_telling_first);
    return differences;
}

static char *series_name(const tmk_contrast *contrast)
{
    return *contrast->tile == '\0' ? g_strdup(contrast->name)
                                   : g_strdup_printf("%s (%s)", contrast->name, contrast->tile);
}

static void tell_difference(const tmk_inquiry *inquiry, tmk_finding *finding,
                            const difference *found)
{
    const tmk_contrast *contrast = found->contrast;
    g_autofree char *name = series_name(contrast);
    tmk_finding_add_evidence(finding, "On %s, %s is %s meanwhile, against %s %s.",
                             tmk_span_graph_host_name(inquiry->graph, finding->host), name,
                             tmk_inquiry_amount(inquiry, contrast->slow.mean, contrast->unit),
                             tmk_inquiry_amount(inquiry, found->typical, contrast->unit),
                             found->of_peers ? "on other hosts" : "at other times");
    if (finding->coincidence == NULL) {
        finding->coincidence = g_strdup_printf(
            "%s is %s", name, contrast->slow.mean > found->typical ? "high" : "low");
    }
}

static void tell_differences(const tmk_inquiry *inquiry, tmk_finding *finding,
                             const GArray *differences)
{
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < differences->len && g_hash_table_size(told) < MAX_TOLD; i++) {
        const difference *found = &g_array_index(differences, difference, i);
        const char *name = found->contrast->name;
        char *kind = found->known != NULL
                         ? g_strconcat(found->known->name, found->known->tile, NULL)
                         : g_strndup(name, strcspn(name, "."));
        if (g_hash_table_add(told, kind)) {
            tell_difference(inquiry, finding, found);
        }
    }
}

static const tmk_contrast *contrast_named(GHashTable *contrasts, const char *name, const char *tile)
{
    static const tmk_contrast none;
    const tmk_contrast *found =
        g_hash_table_lookup(contrasts, &(tmk_contrast){.name = (char *)name, .tile = (char *)tile});
    return found != NULL ? found : &none;
}

static void tell_speed(const tmk_inquiry *inquiry, tmk_finding *finding, GHashTable *own,
                       GHashTable *peers)
{
    const tmk_contrast *work = contrast_named(own, "perf.instructions", "");
    const tmk_contrast *cycles = contrast_named(own, "perf.cycles", "");
    GHashTable *usual = cycles->typical.count >= 3 ? own : peers;
    double slow = work->slow.mean / cycles->slow.mean;
    double typical = contrast_named(usual, "perf.instructions", "")->typical.mean /
                     contrast_named(usual, "perf.cycles", "")->typical.mean;
    if (isfinite(slow) && isfinite(typical) && slow < 0.7 * typical) {
        tmk_finding_add_evidence(
            finding, "On %s, the CPUs do %.2f instructions per cycle meanwhile, against %.2f %s.",
            tmk_span_graph_host_name(inquiry->graph, finding->host), slow, typical,
            usual == own ? "at other times" : "on other hosts");
    }
}

/* The sampled extra time on the finding's main host, and the step that has the most of it. */
static double extra_on_host(const tmk_finding *finding, const tmk_timed_step **worst)
{
    double total = 0;
    double most = 0;
    for (size_t i = 0; i < finding->charges->len; i++) {
        const tmk_charge *charge = finding->charges->pdata[i];
        double extra = charge->host == finding->host ? charge->extra_ns : 0;
        *worst = extra > most ? charge->steps : *worst;
        most = MAX(most, extra);
        total += extra;
    }
    return total;
}

static char *cgroup_of(const tmk_span_graph *graph, const tmk_timed_step *step)
{
    uint32_t count;
    const tmk_node *nodes = tmk_span_graph_nodes(graph, &count);
    for (uint32_t i = 0; i < count; i++) {
        const tmk_node *node = &nodes[i];
        if (node->kind == TMK_SPAN_PROCESS && node->host == step->host &&
            node->pid == nodes[step->node].pid && node->ts <= step->end_ts &&
            (node->open || node->end_ts >= step->ts)) {
            g_autoptr(tmk_json) args = tmk_json_parse(tmk_span_graph_args(graph, i), -1, NULL);
            const tmk_json *path = tmk_json_member(args, "cpu_cgroup");
            path = path != NULL ? path : tmk_json_member(args, "cgroup");
            return path != NULL ? g_strdup(path->text) : NULL;
        }
    }
    return NULL;
}

/* A little throttling adds up over a long interval, so with no other sign that the thread wanted a
 * CPU, only what is unusual counts. */
static double throttling_ns(const tmk_finding *finding, const tmk_contrast *throttled)
{
    const double much_ns_per_second = 0.05e9;
    double slow = throttled->slow.mean;
    double usual = throttled->typical.mean;
    if (finding->cause == TMK_CAUSE_PREEMPTED || finding->cause == TMK_CAUSE_THROTTLED ||
        slow >= much_ns_per_second) {
        return throttled->slow_increase;
    }
    return slow > usual ? throttled->slow_increase * (1 - usual / slow) : 0;
}

/* The schedule shows a throttled thread as preempted by whatever ran next. The cgroup's own count,
 * or an ancestor's, tells the two apart. */
static void check_throttling(const tmk_inquiry *inquiry, tmk_finding *finding, GHashTable *own)
{
    const tmk_timed_step *worst = NULL;
    double extra_ns = extra_on_host(finding, &worst);
    g_autofree char *path = worst != NULL ? cgroup_of(inquiry->graph, worst) : NULL;
    while (path != NULL && *path == '/') {
        double ns =
            MAX(throttling_ns(finding, contrast_named(own, "cgroup_quota.throttled_time", path)),
                throttling_ns(finding, contrast_named(own, "cgroup.throttled_time", path)));
        if (ns >= extra_ns / 2) {
            finding->cause = TMK_CAUSE_THROTTLED;
            g_free(finding->subject);
            finding->subject = g_strdup(path);
            tmk_finding_add_evidence(finding,
                                     "Its cgroup %s was throttled for %s around those times.", path,
                                     tmk_inquiry_amount(inquiry, ns, "ns"));
            return;
        }
        char *slash = strrchr(path, '/');
        slash[slash == path && path[1] != '\0'] = '\0';
    }
}

/* With no schedule, the source `top` may still show who wanted the CPUs. */
static void tell_busiest(const tmk_inquiry *inquiry, tmk_finding *finding, GHashTable *own)
{
    const tmk_timed_step *worst = NULL;
    double most_ns = extra_on_host(finding, &worst) / 2;
    int64_t pid = worst != NULL ? tmk_span_graph_nodes(inquiry->graph, NULL)[worst->node].pid : 0;
    const tmk_contrast *busiest = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, own);
    for (void *key; g_hash_table_iter_next(&all, &key, NULL);) {
        const tmk_contrast *process = key;
        if (g_str_equal(process->name, "top.cpu_time") && process->slow_increase > most_ns &&
            g_ascii_strtoll(process->tile, NULL, 10) != pid &&
            process->slow.mean > 2 * process->typical.mean) {
            busiest = process;
            most_ns = process->slow_increase;
        }
    }
    if (busiest != NULL) {
        tmk_finding_add_evidence(
            finding, "The process that is busiest just then is %s, at %s of a CPU.", busiest->tile,
            tmk_inquiry_amount(inquiry, busiest->slow.mean, busiest->unit));
    }
}

/* With no count for the spans themselves, the host's may still show enough page faults. */
static void check_faults(tmk_finding *finding, const GArray *differences)
{
    for (size_t i = 0; i < differences->len; i++) {
        const difference *found = &g_array_index(differences, difference, i);
        const tmk_contrast *faults = found->contrast;
        if (g_str_equal(faults->name, "vm.faults") &&
            tmk_faults_explain(faults->slow_increase * (1 - found->typical / faults->slow.mean),
                               extra_on_host(finding, &(const tmk_timed_step *){NULL}))) {
            finding->cause = TMK_CAUSE_PAGE_FAULTS;
        }
    }
}

void tmk_evidence_of_host(const tmk_inquiry *inquiry, tmk_finding *finding)
{
    g_autoptr(GHashTable) own = tmk_contrasts_new();
    g_autoptr(GHashTable) peers = tmk_contrasts_new();
    add_host(inquiry, finding, finding->host, own);
    add_peers(inquiry, finding, peers);
    tmk_cause cause = finding->cause;
    if (cause == TMK_CAUSE_PREEMPTED || cause == TMK_CAUSE_THROTTLED ||
        cause == TMK_CAUSE_WAITING || cause == TMK_CAUSE_UNKNOWN) {
        check_throttling(inquiry, finding, own);
    }
    g_autoptr(GArray) differences = find_differences(finding, own, peers);
    if (finding->cause == TMK_CAUSE_RUNNING) {
        check_faults(finding, differences);
    }
    if (finding->subject == NULL &&
        (finding->cause == TMK_CAUSE_PREEMPTED || finding->cause == TMK_CAUSE_WAITING)) {
        tell_busiest(inquiry, finding, own);
    }
    tell_differences(inquiry, finding, differences);
    tell_speed(inquiry, finding, own, peers);
}
