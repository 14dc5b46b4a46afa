#include "query/cli/lookup.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/results/row.h"
#include "schema/bytes.h"
#include "schema/limits.h"

/* Samples are read one by one over this long at most; longer spans are probed with `series`. */
#define SCAN_NS (4 * TMK_SECOND)

enum {
    PROBE_BUCKETS = 16
};

static bool matches_any(const char *glob, GStrv names)
{
    for (char **name = names; *name != NULL; name++) {
        if (tmk_glob_match(glob, *name)) {
            return true;
        }
    }
    return false;
}

static bool fail_unknown(const char *noun, const char *glob, GStrv names, const char *advice,
                         GError **error)
{
    g_autofree char *word = g_strstrip(g_strdelimit(g_strdup(glob), "*", ' '));
    g_autofree char *nearest = tmk_suggest(word, (const char *const *)names);
    g_autofree char *mend =
        nearest != NULL ? g_strdup_printf("did you mean '%s'?", nearest) : g_strdup(advice);
    return tmk_fail(error, TMK_NOT_FOUND, "no %s %s '%s'; %s", noun,
                    tmk_is_glob(glob) ? "matches" : "is named", glob,
                    *names != NULL ? mend : "there are none yet: " TMK_EMPTY_STORE_ADVICE);
}

bool tmk_lookup_among(const char *noun, const char *glob, GStrv names, const char *advice,
                      GError **error)
{
    return strcmp(glob, "*") == 0 || matches_any(glob, names) ||
           fail_unknown(noun, glob, names, advice, error);
}

bool tmk_lookup_host(tmk_target *target, const char *glob, GError **error)
{
    if (g_str_equal(glob, TMK_OWN_HOST)) {
        return true;
    }
    g_auto(GStrv) names = tmk_target_texts(target, TMK_SQL("SELECT host FROM hosts"), error);
    return names != NULL &&
           tmk_lookup_among("host", glob, names, "`telemark hosts` lists them", error);
}

GPtrArray *tmk_lookup_span_id(tmk_target *target, const char *typed, GError **error)
{
    gint64 id;
    if (!g_ascii_string_to_signed(typed, 10, 1, INT64_MAX, &id, NULL)) {
        return g_ptr_array_new();
    }
    return tmk_target_rows(
        target, TMK_SQL("SELECT id, ts, dur, host FROM spans WHERE id = ?1", tmk_sql_int(id)),
        error);
}

char *tmk_lookup_counter_glob(tmk_target *target, const char *typed, GError **error)
{
    g_auto(GStrv) names =
        tmk_target_texts(target, TMK_SQL("SELECT name FROM streams ORDER BY name"), error);
    if (names == NULL) {
        return NULL;
    }
    static const char *const endings[] = {"", ".*", "*"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && !tmk_is_glob(typed); i++) {
        g_autofree char *glob = g_strconcat(typed, endings[i], NULL);
        if (matches_any(glob, names)) {
            return g_steal_pointer(&glob);
        }
    }
    if (strcmp(typed, "*") == 0 || matches_any(typed, names)) {
        return g_strdup(typed);
    }
    g_auto(GStrv) with_spaces = tmk_target_texts(
        target, TMK_SQL("SELECT name FROM streams UNION SELECT space FROM streams"), error);
    if (with_spaces != NULL) {
        fail_unknown("counter", typed, with_spaces, "`telemark counters` lists them", error);
    }
    return NULL;
}

/* Runs SQL that gives at most one row, of a first and a last time, and widens the last by
 * `width_ns`. NULLs give an empty range. */
static bool query_range(tmk_target *target, const tmk_sql *sql, int64_t width_ns,
                        tmk_time_range *range, GError **error)
{
    g_autoptr(GPtrArray) rows = tmk_target_rows(target, sql, error);
    *range = (tmk_time_range){0, 0};
    if (rows != NULL && rows->len > 0 && !tmk_row_is_null(rows->pdata[0], 0)) {
        range->since = tmk_row_int(rows->pdata[0], 0);
        range->until = tmk_saturating_add(tmk_row_int(rows->pdata[0], 1), width_ns);
    }
    return rows != NULL;
}

bool tmk_lookup_stored_range(tmk_target *target, const char *counter_glob, const char *host_glob,
                             tmk_time_range *range, GError **error)
{
    if (g_str_has_prefix(counter_glob, "telemark_collector") ||
        g_str_equal(host_glob, TMK_OWN_HOST)) {
        const char *sql = "SELECT min(ts), max(ts) FROM samples WHERE host = '" TMK_OWN_HOST
                          "' AND name GLOB 'telemark_collector_process.threads'";
        return query_range(target, TMK_SQL(sql), 1, range, error);
    }
    return query_range(target, TMK_SQL("SELECT first_ts, last_ts FROM store"), 1, range, error);
}

/* Narrows `window` around its first or last sample, or empties it. */
static bool close_in(tmk_target *target, const char *counter, const char *host_glob, tmk_edge edge,
                     tmk_time_range *window, GError **error)
{
    for (bool exact = false; !exact && window->since < window->until;) {
        int64_t length_ns = tmk_time_range_length(*window);
        exact = length_ns <= SCAN_NS;
        int64_t step_ns = exact ? 1 : length_ns / PROBE_BUCKETS;
        step_ns -= step_ns > TMK_MINUTE ? step_ns % TMK_MINUTE : 0; /* Roll-ups can answer it. */
        const char *sql =
            "SELECT min(ts), max(ts) FROM series(?1, ?2, ?3, ?4, 'host') WHERE host GLOB ?5";
        tmk_time_range found;
        g_autoptr(GError) cause = NULL;
        if (!query_range(target,
                         TMK_SQL(sql, tmk_sql_text(counter), tmk_sql_int(step_ns),
                                 tmk_sql_int(window->since), tmk_sql_int(window->until),
                                 tmk_sql_glob(host_glob)),
                         step_ns, &found, &cause)) {
            if (g_error_matches(cause, TMK_ERROR, TMK_OUT_OF_RANGE)) {
                break; /* Only roll-ups are left there, so it cannot be narrowed further. */
            }
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (found.since == found.until) {
            window->until = window->since;
            break;
        }
        int64_t bucket = edge == TMK_FIRST_SAMPLE ? found.since : found.until - step_ns;
        *window = (tmk_time_range){MAX(window->since, bucket),
                                   MIN(window->until, tmk_saturating_add(bucket, step_ns))};
    }
    return true;
}

bool tmk_lookup_trim(tmk_target *target, const char *counter, const char *host_glob, tmk_edge edge,
                     tmk_time_range *range, GError **error)
{
    int64_t reach_ns = SCAN_NS;
    while (range->since < range->until) {
        tmk_time_range window = *range;
        if (edge == TMK_FIRST_SAMPLE) {
            window.until = MIN(range->until, tmk_saturating_add(range->since, reach_ns));
        } else {
            window.since = MAX(range->since, tmk_saturating_add(range->until, -reach_ns));
        }
        tmk_time_range found = window;
        if (!close_in(target, counter, host_glob, edge, &found, error)) {
            return false;
        }
        bool has_sample = found.since < found.until;
        if (edge == TMK_FIRST_SAMPLE) {
            range->since = has_sample ? found.since : window.until;
        } else {
            range->until = has_sample ? found.until : window.since;
        }
        if (has_sample) {
            break;
        }
        reach_ns = MIN(reach_ns, INT64_MAX / PROBE_BUCKETS) * PROBE_BUCKETS;
    }
    return true;
}
