/* telemark counters: what is measured, and what it reads now. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "schema/bytes.h"
#include "schema/limits.h"

#define DEFAULT_WINDOW_NS (10 * TMK_SECOND)

static const char list_sql[] =
    "SELECT name, unit, kind, description FROM streams WHERE name GLOB ?1 AND (?2 = '*' OR "
    "name IN (SELECT name FROM host_streams WHERE host GLOB ?2)) ORDER BY name";

/* Telemark's own counters count only if they are asked for. */
#define NOT_OWN_SQL "(name NOT GLOB 'telemark_*' OR ?1 GLOB 'telemark*' OR ?2 = '" TMK_OWN_HOST "')"

/* One bucket of 2^62 ns holds the whole range. Amounts add up over tiles and hosts; levels, such as
 * ratios and temperatures, do not. */
#define VALUES_SQL                                                                                 \
    "WITH current AS MATERIALIZED (SELECT s.name, s.unit, s.description, "                         \
    "iif(s.unit IN ('', 'bytes', 'ns') OR s.kind != 'gauge', total(v.last), avg(v.avg)) AS "       \
    "value, "                                                                                      \
    "iif(s.kind = 'gauge', NULL, sum(v.rate)) AS rate "                                            \
    "FROM streams s CROSS JOIN series(s.name, 4611686018427387904, ?3, ?4, 'host') v "             \
    "WHERE s.name GLOB ?1 AND v.host GLOB ?2 GROUP BY s.name) "

static const char values_sql[] =
    VALUES_SQL "SELECT name, value, rate, unit, description FROM current ORDER BY name LIMIT ?5";

/* Rates in different units cannot be compared, so the units take turns. */
static const char busiest_sql[] =
    VALUES_SQL "SELECT name, rate, unit, description FROM (SELECT * FROM current WHERE rate > 0 "
               "AND " NOT_OWN_SQL " "
               "ORDER BY row_number() OVER (PARTITION BY unit ORDER BY rate DESC, name), unit "
               "LIMIT ?5) ORDER BY unit, rate DESC, name";

static bool show_list(const tmk_options *options, tmk_target *target, const char *glob,
                      GError **error)
{
    const char *host = tmk_options_text(options, "host");
    size_t rows = 0;
    if (!tmk_output_query(target, TMK_SQL(list_sql, tmk_sql_glob(glob), tmk_sql_glob(host)),
                          tmk_format_of(options), &rows, error)) {
        return false;
    }
    if (rows == 0) {
        tmk_hint(
            strcmp(host, "*") == 0
                ? "There are no counters yet: " TMK_EMPTY_STORE_ADVICE "."
                : "That host has no such counter. `telemark status` says what it cannot read.");
    }
    return true;
}

static tmk_time_range window_until(int64_t until)
{
    return (tmk_time_range){tmk_saturating_add(until, -DEFAULT_WINDOW_NS), until};
}

/* Moves `window` back to the last sample of these counters, unless it has one already. A space's
 * counters are read together, so one stands for them all. */
static bool move_to_data(tmk_target *target, const char *glob, const char *host, int64_t first_ts,
                         tmk_time_range *window, GError **error)
{
    g_auto(GStrv) names = tmk_target_texts(
        target,
        TMK_SQL("SELECT min(name) FROM streams JOIN host_streams USING (name) WHERE name GLOB ?1 "
                "AND host GLOB ?2 AND " NOT_OWN_SQL " AND NOT EXISTS (SELECT 1 FROM samples "
                "WHERE name GLOB ?1 AND host GLOB ?2 AND ts >= ?3 AND ts < ?4 AND " NOT_OWN_SQL
                ") GROUP BY streams.space",
                tmk_sql_glob(glob), tmk_sql_glob(host), tmk_sql_int(window->since),
                tmk_sql_int(window->until)),
        error);
    int64_t end_ns = first_ts;
    for (char **name = names; name != NULL && *name != NULL; name++) {
        tmk_time_range later = {end_ns, window->since};
        if (!tmk_lookup_trim(target, *name, host, TMK_LAST_SAMPLE, &later, error)) {
            return false;
        }
        end_ns = later.since < later.until ? later.until : end_ns;
    }
    if (end_ns > first_ts) {
        *window = window_until(end_ns);
    }
    return names != NULL;
}

/* The last seconds of the data, or of the present if a host has written into the future. */
static bool complete_range(tmk_target *target, const char *glob, const char *host,
                           tmk_time_range *range, GError **error)
{
    if (range->since != TMK_NO_SINCE) {
        return true;
    }
    if (range->until != TMK_NO_UNTIL) {
        *range = window_until(range->until);
        return true;
    }
    tmk_time_range stored;
    if (!tmk_lookup_stored_range(target, glob, host, &stored, error)) {
        return false;
    }
    int64_t now_ns = tmk_clock_wall_ns();
    *range = window_until(stored.since < now_ns ? MIN(stored.until, now_ns) : stored.until);
    return move_to_data(target, glob, host, stored.since, range, error);
}

static bool show_values(const tmk_options *options, tmk_target *target, const char *glob,
                        tmk_time_range range, GError **error)
{
    const char *host = tmk_options_text(options, "host");
    int64_t busiest = tmk_options_int(options, "busiest");
    size_t rows = 0;
    if (!complete_range(target, glob, host, &range, error) ||
        !tmk_output_query(target,
                          TMK_SQL(busiest > 0 ? busiest_sql : values_sql, tmk_sql_glob(glob),
                                  tmk_sql_glob(host), tmk_sql_int(range.since),
                                  tmk_sql_int(range.until),
                                  tmk_sql_int(busiest > 0 ? busiest : -1)),
                          tmk_format_of(options), &rows, error)) {
        return false;
    }
    if (rows == 0) {
        tmk_hint("No counter %s in that time. `telemark status` shows which times are stored; "
                 "choose some with --since and --until.",
                 busiest > 0 ? "rose" : "was read");
    } else if (tmk_options_source(options, "until") == TMK_FROM_DEFAULT &&
               range.until < tmk_clock_wall_ns() - DEFAULT_WINDOW_NS) {
        g_autoptr(GString) when = g_string_new(NULL);
        tmk_readable_date(when, range.until, "%F %T");
        tmk_hint("These are as of %s, when they were last read.", when->str);
    }
    return true;
}

static bool counters(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_time_range range;
    if (!tmk_time_range_of(options, &range, error) ||
        !tmk_lookup_host(target, tmk_options_text(options, "host"), error)) {
        return false;
    }
    const char *typed = tmk_options_arguments(options)[0];
    g_autofree char *glob = tmk_lookup_counter_glob(target, typed != NULL ? typed : "*", error);
    if (glob == NULL) {
        return false;
    }
    bool wants_values = tmk_options_bool(options, "values") ||
                        tmk_options_int(options, "busiest") > 0 || range.since != TMK_NO_SINCE ||
                        range.until != TMK_NO_UNTIL;
    return wants_values ? show_values(options, target, glob, range, error)
                        : show_list(options, target, glob, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, counters);
}

static const tmk_option counters_options[] = {
    {.name = "values",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Show each counter's value and rate. A time range implies it"},
    {.name = "busiest",
     .type = TMK_OPTION_NUMBER,
     .placeholder = "N",
     .flag_only = true,
     .help = "Show only the N that rise fastest, taking from each unit in turn"},
    TMK_HOST_FILTER_OPTION,
    TMK_TIME_RANGE_OPTIONS,
    {0},
};

const tmk_command tmk_command_counters = {
    .name = "counters",
    .arguments = "[GLOB]",
    .summary = "List the counters, or show their values and rates",
    .description = "Values and rates are of their last 10 seconds of data, summed over tiles and\n"
                   "hosts; levels such as ratios are averaged. Examples:\n"
                   "  telemark counters disk\n"
                   "  telemark counters 'memory.*' --values --host web-1\n"
                   "  telemark counters --busiest 10",
    .options = counters_options,
    .max_arguments = 1,
    .run = run,
};
