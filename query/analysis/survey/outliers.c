/* The hosts or tiles that differ from their peers. */
#include "query/analysis/survey/survey.h"

#include "query/analysis/statistics.h"
#include "query/analysis/survey/peers.h"

#include <math.h>

enum {
    BUCKETS = 32,
    LEAST_EVENTS = 10, /* A smaller difference in a count may be luck. */
    ENOUGH_SPREADS = 5 /* To say how far they go. */
};

/* One measure on hosts, or tiles, that should be alike. */
typedef struct {
    tmk_metric metric;
    const char *group;  /* What the hosts share. */
    const char *family; /* What the tiles' names share, or NULL. */
    GArray *peers;
} panel;

typedef struct {
    tmk_scope *scope;
    const tmk_outliers_question *question;
    size_t buckets;
    GHashTable *groups; /* By host's name; only of those that have enough peers. */
    GHashTable *panels; /* A set. */
} search;

static unsigned hash_panel(const void *data)
{
    const panel *known = data;
    return (tmk_metric_hash(data) * 31 + g_direct_hash(known->group)) * 31 +
           g_direct_hash(known->family);
}

static gboolean panels_equal(const void *left, const void *right)
{
    const panel *a = left;
    const panel *b = right;
    return tmk_metric_equal(a, b) && a->group == b->group && a->family == b->family;
}

static void free_panel(void *data)
{
    g_array_unref(((panel *)data)->peers);
    g_free(data);
}

/* The name without its numbers: eth0 is like eth1, and not like lo. Disks count in letters. */
static const char *family_of(tmk_scope *scope, const char *tile)
{
    bool is_disk =
        strlen(tile) <= 5 && (g_str_has_prefix(tile, "sd") || g_str_has_prefix(tile, "vd") ||
                              g_str_has_prefix(tile, "xvd"));
    g_autoptr(GString) family = g_string_new(NULL);
    for (const char *at = is_disk ? "sd" : tile; *at != '\0' && tile[1] != '\0'; at++) {
        if (!g_ascii_isdigit(*at)) {
            g_string_append_c(family, *at);
        }
    }
    return tmk_scope_keep(scope, family->str);
}

/* The busiest processes are each a tile, but are not meant to be alike. */
static bool has_unlike_tiles(const search *in, const tmk_track *track)
{
    return g_str_has_prefix(track->metric.name, "top.") &&
           !g_str_has_prefix(in->scope->glob, "top");
}

static void take_track(const tmk_track *track, void *data)
{
    search *in = data;
    if (in->question->by_tile != (track->tile != NULL) ||
        track->metric.measure == TMK_MEASURE_FREQUENCY ||
        (track->tile != NULL && has_unlike_tiles(in, track))) {
        return;
    }
    panel key = {track->metric, g_hash_table_lookup(in->groups, track->host->name),
                 track->tile != NULL ? family_of(in->scope, track->tile) : NULL, NULL};
    panel *into = g_hash_table_lookup(in->panels, &key);
    if (into == NULL) {
        into = g_memdup2(&key, sizeof key);
        into->peers = g_array_new(FALSE, FALSE, sizeof(tmk_peer));
        g_hash_table_add(in->panels, into);
    }
    double known[BUCKETS];
    size_t count = tmk_track_known(track->values, in->buckets, known);
    tmk_peer peer = {.host = track->host->name,
                     .tile = track->tile,
                     .value = track->overall,
                     .error = count > 1 ? sqrt(tmk_variance(known, count) / (double)count) : 0};
    g_array_append_val(into->peers, peer);
}

static const char *group_of(const search *in, const tmk_scope_host *host)
{
    const char *within = in->question->within;
    return within != NULL ? tmk_scope_label(in->scope, host, within) : host->hardware;
}

static void note_left_out(const search *in, size_t count, const char *example, tmk_survey *survey)
{
    const char *within = in->question->within;
    g_autofree char *who = count == 1
                               ? g_strdup_printf("%s is", example)
                               : g_strdup_printf("%zu hosts, such as %s, are", count, example);
    g_autofree char *shared = within != NULL ? g_strdup_printf("value of the label '%s'", within)
                                             : g_strdup("CPU model and count");
    tmk_survey_note(survey, "%s left out: it takes %d hosts with the same %s to compare.", who,
                    TMK_LEAST_PEERS, shared);
}

/* Gives the hosts that have data in the range, and peers to be compared with. */
static GArray *form_groups(search *in, tmk_survey *survey)
{
    GArray *hosts = g_array_new(FALSE, FALSE, sizeof(tmk_scope_host));
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < in->scope->hosts->len; i++) {
        const tmk_scope_host *host = tmk_scope_host_at(in->scope, i);
        if (host->recorded.first <= survey->ts.last && host->recorded.last >= survey->ts.first) {
            char *group = (char *)group_of(in, host);
            size_t size = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, group)) + (group != NULL);
            g_hash_table_insert(sizes, group, GSIZE_TO_POINTER(size));
            g_hash_table_insert(in->groups, (char *)host->name, group);
            g_array_append_val(hosts, *host);
        }
    }
    size_t left_out = 0;
    const char *example = NULL;
    for (unsigned i = hosts->len; i-- > 0 && !in->question->by_tile;) {
        const tmk_scope_host *host = &g_array_index(hosts, tmk_scope_host, i);
        void *group = g_hash_table_lookup(in->groups, host->name);
        if (GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, group)) < TMK_LEAST_PEERS) {
            if (host->samples.first <= host->samples.last) { /* Not one known just by a mark. */
                left_out++;
                example = host->name;
            }
            g_array_remove_index(hosts, i);
        }
    }
    if (left_out > 0) {
        note_left_out(in, left_out, example, survey);
    }
    return hosts;
}

static void list_odd_peers(const panel *judged, double tests, tmk_survey *survey)
{
    const tmk_peer *peers = (const void *)judged->peers->data;
    g_autofree double *rest = g_new(double, judged->peers->len);
    size_t count = 0;
    for (size_t i = 0; i < judged->peers->len; i++) {
        rest[count] = peers[i].value;
        count += !peers[i].is_odd;
    }
    tmk_difference found = {.metric = judged->metric,
                            .low = rest[0],
                            .high = rest[count - 1],
                            .count = 1,
                            .others = count,
                            .stands_out = true};
    found.usual = tmk_median(rest, count);
    double seconds = ((double)survey->ts.last - (double)survey->ts.first) / 1e9;
    for (size_t i = 0; i < judged->peers->len; i++) {
        double events = fabs(peers[i].value - found.usual) * seconds;
        if (peers[i].is_odd && (!judged->metric.of_events || events >= LEAST_EVENTS)) {
            found.host = peers[i].host;
            found.tile = peers[i].tile;
            found.value = peers[i].value;
            found.p = peers[i].p * tests;
            g_array_append_val(survey->differences, found);
        }
    }
}

static void judge_panels(const search *in, tmk_survey *survey)
{
    g_autoptr(GPtrArray) varied = g_ptr_array_new();
    g_autofree double *spreads = g_new(double, g_hash_table_size(in->panels));
    GHashTableIter each;
    g_hash_table_iter_init(&each, in->panels);
    for (panel *next; g_hash_table_iter_next(&each, (void **)&next, NULL);) {
        if (next->peers->len >= TMK_LEAST_PEERS) {
            survey->tested += next->peers->len;
            spreads[varied->len] = tmk_peers_spread(next->peers);
            const tmk_peer *peers = (const void *)next->peers->data;
            if (peers[0].value < peers[next->peers->len - 1].value) {
                g_ptr_array_add(varied, next);
            }
        }
    }
    size_t known = tmk_track_known(spreads, varied->len, spreads);
    tmk_peer_rules rules = {TMK_SURVEY_RISK / MAX(varied->len, 1),
                            known >= ENOUGH_SPREADS ? tmk_quantile(spreads, known, 0.9) : 0};
    for (size_t i = 0; i < varied->len; i++) {
        const panel *next = varied->pdata[i];
        tmk_peers_judge(next->peers, &rules);
        list_odd_peers(next, varied->len, survey);
    }
}

tmk_survey *tmk_survey_outliers(tmk_scope *scope, const tmk_outliers_question *question,
                                GError **error)
{
    if (question->within != NULL && !tmk_scope_check_label(scope, question->within, error)) {
        return NULL;
    }
    g_autoptr(tmk_survey) survey = tmk_survey_new();
    survey->ts = tmk_track_range(scope, scope->hosts, question->ts);
    if (survey->ts.first > survey->ts.last) {
        tmk_survey_note(survey, "Nothing was recorded in that time.");
        return g_steal_pointer(&survey);
    }
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) panels =
        g_hash_table_new_full(hash_panel, panels_equal, free_panel, NULL);
    tmk_grid grid = tmk_grid_over(survey->ts, BUCKETS);
    search in = {scope, question, grid.count, groups, panels};
    g_autoptr(GArray) hosts = form_groups(&in, survey);
    tmk_track_hosts(scope, hosts,
                    &(tmk_track_request){.grid = grid,
                                         .ts = survey->ts,
                                         .tiles = question->by_tile,
                                         .even_spans = true,
                                         .visit = take_track,
                                         .data = &in});
    tmk_track_drop_namesakes(scope, panels);
    judge_panels(&in, survey);
    tmk_survey_rank(survey, question->by_tile);
    return tmk_scope_check_glob(scope, error) ? g_steal_pointer(&survey) : NULL;
}
