/* telemark plot: one counter over time. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/readable.h"
#include "base/text.h"
#include "base/values.h"
#include "query/cli/chart.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "query/results/row.h"
#include "schema/bytes.h"

#include <math.h>

#define DEFAULT_SPAN_NS (15 * TMK_MINUTE)

enum {
    MAX_CHART_BUCKETS = 100000,
    EXPORTED_BUCKETS = 200, /* For CSV and JSON, which must not depend on the terminal. */
    MAX_WIDTH = 160,
    MAX_HEIGHT = 13,
    MIN_HEIGHT = 5,
    ROWS_AROUND_PLOT = 6 + TMK_CHART_MAX_LINES,
    COLUMNS_BESIDE_PLOT = 10,
};

typedef struct {
    const char *name, *host, *tile; /* `tile` is NULL for a line a host. */
    char *unit, *description;
    bool is_rate;
    tmk_time_range range;
    int64_t step_ns;
} plot_request;

static void clear_request(plot_request *plot)
{
    g_free(plot->unit);
    g_free(plot->description);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(plot_request, clear_request)

/* The lines with the highest peaks so far, and last the one being read. */
typedef struct {
    GArray *lines; /* Of tmk_chart_line. */
    size_t seen;
} line_set;

enum {
    TS,
    HOST,
    TILE,
    VALUE
};

static bool describe_counter(tmk_target *target, plot_request *plot, GError **error)
{
    g_autofree char *glob = tmk_lookup_counter_glob(target, plot->name, error);
    if (glob == NULL) {
        return false;
    }
    g_autoptr(GPtrArray) rows =
        tmk_target_rows(target,
                        TMK_SQL("SELECT unit, description, kind FROM streams WHERE name = ?1",
                                tmk_sql_text(plot->name)),
                        error);
    if (rows == NULL) {
        return false;
    }
    if (rows->len == 0) {
        g_auto(GStrv) names = tmk_target_texts(
            target,
            TMK_SQL("SELECT name FROM streams WHERE name GLOB ?1 ORDER BY name LIMIT 3",
                    tmk_sql_glob(glob)),
            error);
        g_autofree char *some = names != NULL ? g_strjoinv(", ", names) : NULL;
        return names != NULL && tmk_fail(error, TMK_NOT_FOUND,
                                         "plot takes one counter's whole name, such as %s; "
                                         "`telemark counters '%s'` lists those that match",
                                         some, glob);
    }
    plot->unit = tmk_terminal_escape(tmk_row_text(rows->pdata[0], 0), -1);
    plot->description = tmk_terminal_escape(tmk_row_text(rows->pdata[0], 1), -1);
    plot->is_rate = strcmp(tmk_row_text(rows->pdata[0], 2), "gauge") != 0;
    return true;
}

/* Fills in the ends that were not given. The range is empty if the data gives none. */
static bool complete_range(tmk_target *target, plot_request *plot, GError **error)
{
    tmk_time_range *range = &plot->range;
    int64_t now_ns = tmk_clock_wall_ns();
    if (range->since != TMK_NO_SINCE && (range->until != TMK_NO_UNTIL || range->since < now_ns)) {
        range->until = range->until != TMK_NO_UNTIL ? range->until : now_ns;
        return true;
    }
    tmk_time_range data;
    if (!tmk_lookup_stored_range(target, plot->name, plot->host, &data, error)) {
        return false;
    }
    data = (tmk_time_range){MAX(data.since, range->since), MIN(data.until, range->until)};
    if (!tmk_lookup_trim(target, plot->name, plot->host, TMK_LAST_SAMPLE, &data, error)) {
        return false;
    }
    int64_t span_ns = MAX(DEFAULT_SPAN_NS, MIN(plot->step_ns, INT64_MAX / 60) * 60);
    data.since = MAX(data.since, tmk_saturating_add(data.until, -span_ns));
    *range = data;
    return tmk_lookup_trim(target, plot->name, plot->host, TMK_FIRST_SAMPLE, range, error);
}

static bool query_points(tmk_target *target, const plot_request *plot, tmk_result_sink sink,
                         void *data, GError **error)
{
    const char *column = plot->is_rate ? "rate" : "avg";
    g_autofree char *sql = g_strdup_printf(
        "SELECT ts, host, tile, %s AS value FROM series(?1, ?2, ?3, ?4, ?5) WHERE host GLOB ?6 "
        "AND (?7 IS NULL OR tile GLOB ?7) AND %s IS NOT NULL ORDER BY host, tile, ts",
        column, column);
    return tmk_target_query(target,
                            TMK_SQL(sql, tmk_sql_text(plot->name), tmk_sql_int(plot->step_ns),
                                    tmk_sql_int(plot->range.since), tmk_sql_int(plot->range.until),
                                    tmk_sql_text(plot->tile != NULL ? "tile" : "host"),
                                    tmk_sql_glob(plot->host), tmk_sql_glob(plot->tile)),
                            sink, data, error);
}

static void clear_line(void *element)
{
    tmk_chart_line *line = element;
    g_free(line->name);
    g_array_unref(line->points);
}

static double peak(const tmk_chart_line *line)
{
    double highest = -INFINITY;
    for (guint i = 0; i < line->points->len; i++) {
        highest = fmax(highest, g_array_index(line->points, tmk_chart_point, i).value);
    }
    return highest;
}

static void drop_excess_line(GArray *lines)
{
    if (lines->len <= TMK_CHART_MAX_LINES) {
        return;
    }
    const tmk_chart_line *all = (tmk_chart_line *)lines->data;
    guint lowest = 0;
    for (guint i = 1; i < lines->len; i++) {
        lowest = peak(&all[i]) <= peak(&all[lowest]) ? i : lowest;
    }
    g_array_remove_index(lines, lowest);
}

static char *line_name(const Telemark__V1__Row *row)
{
    g_autofree char *name =
        g_strconcat(tmk_row_text(row, HOST), " ", tmk_row_text(row, TILE), NULL);
    return g_strchomp(tmk_terminal_escape(name, -1));
}

static bool gather_points(const Telemark__V1__SqlResponse *part, void *data,
                          GError **error G_GNUC_UNUSED)
{
    line_set *set = data;
    GArray *lines = set->lines;
    for (size_t i = 0; i < part->n_rows; i++) {
        const Telemark__V1__Row *row = part->rows[i];
        tmk_chart_point point = {tmk_row_int(row, TS), tmk_row_real(row, VALUE)};
        if (!isfinite(point.value)) {
            continue;
        }
        g_autofree char *name = line_name(row);
        if (lines->len == 0 ||
            strcmp(g_array_index(lines, tmk_chart_line, lines->len - 1).name, name) != 0) {
            drop_excess_line(lines);
            tmk_chart_line line = {g_steal_pointer(&name), g_array_new(FALSE, FALSE, sizeof point)};
            g_array_append_val(lines, line);
            set->seen++;
        }
        g_array_append_val(g_array_index(lines, tmk_chart_line, lines->len - 1).points, point);
    }
    return true;
}

/* Whether a line stands for several tiles, as far as one sample tells. */
static bool lines_join_tiles(tmk_target *target, const plot_request *plot)
{
    g_auto(GStrv) tiles = tmk_target_texts(
        target,
        TMK_SQL("SELECT tile FROM samples WHERE name = ?1 AND ts >= ?2 AND ts < ?3 LIMIT 1",
                tmk_sql_text(plot->name), tmk_sql_int(plot->range.since),
                tmk_sql_int(plot->range.until)),
        NULL);
    return plot->tile == NULL && (tiles == NULL || g_strcmp0(tiles[0], "") != 0);
}

static void append_title(const plot_request *plot, bool joins_tiles, GString *out)
{
    bool bold = tmk_terminal_has_colour();
    g_autofree char *name = tmk_terminal_escape(plot->name, -1);
    g_autofree char *step = tmk_print_duration(plot->step_ns);
    g_string_append_printf(out, "%s%s%s%s%s\n", bold ? "\033[1m" : "", name, bold ? "\033[0m" : "",
                           *plot->description != '\0' ? ": " : "", plot->description);
    tmk_readable_date(out, plot->range.since, "%F %T");
    bool is_long = tmk_time_range_length(plot->range) > 12 * TMK_HOUR;
    tmk_readable_date(g_string_append(out, " to "), plot->range.until, is_long ? "%F %T" : "%T");
    const char *tiles = !joins_tiles ? "" : plot->is_rate ? ", tiles summed" : ", tiles averaged";
    g_string_append_printf(out, ", %s in steps of %s%s\n\n", plot->is_rate ? "rate" : "average",
                           step, tiles);
}

static void hint_at_no_points(const plot_request *plot)
{
    tmk_hint("%s has no %s%s in that time. %s", plot->name, plot->is_rate ? "rate" : "samples",
             plot->tile != NULL ? " for that tile" : "",
             plot->tile != NULL ? "--tile '*' shows every tile."
                                : "With no --since or --until, plot finds where the data is; a "
                                  "rate takes two samples.");
}

static bool draw(tmk_target *target, const plot_request *plot, int width, GError **error)
{
    if (tmk_time_range_length(plot->range) / plot->step_ns > MAX_CHART_BUCKETS) {
        return tmk_fail_usage(error,
                              "a chart takes at most %d steps; give a longer --step or a "
                              "shorter range, or use --format csv",
                              MAX_CHART_BUCKETS);
    }
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(tmk_chart_line));
    g_array_set_clear_func(lines, clear_line);
    line_set set = {.lines = lines};
    if (!query_points(target, plot, gather_points, &set, error)) {
        return false;
    }
    drop_excess_line(lines);
    if (lines->len == 0) {
        hint_at_no_points(plot);
        return true;
    }
    int64_t step_ns = plot->step_ns;
    int64_t into_first_ns = (plot->range.since % step_ns + step_ns) % step_ns;
    tmk_chart chart = {
        .lines = (tmk_chart_line *)lines->data,
        .line_count = lines->len,
        .since = tmk_saturating_add(plot->range.since, -into_first_ns),
        .until = plot->range.until,
        .unit = plot->unit,
        .is_rate = plot->is_rate,
        .width = width,
        .height = CLAMP(tmk_terminal_rows() - ROWS_AROUND_PLOT + 1, MIN_HEIGHT, MAX_HEIGHT),
        .unicode = tmk_terminal_has_unicode(),
        .colour = tmk_terminal_has_colour()};
    g_autoptr(GString) text = g_string_new(NULL);
    append_title(plot, lines_join_tiles(target, plot), text);
    tmk_chart_draw(&chart, text);
    if (!tmk_stdout_write(text, error)) {
        return false;
    }
    if (set.seen > lines->len) {
        tmk_hint("These are the %u lines of %zu with the highest peaks; choose others with --host "
                 "or --tile.",
                 lines->len, set.seen);
    }
    return true;
}

static bool export_points(tmk_target *target, const plot_request *plot, tmk_format format,
                          GError **error)
{
    g_autoptr(tmk_output) output = tmk_output_new(format);
    if (!query_points(target, plot, tmk_output_add_part, output, error) ||
        !tmk_output_finish(output, error)) {
        return false;
    }
    if (tmk_output_rows(output) == 0) {
        hint_at_no_points(plot);
    }
    return true;
}

/* The first condition only spares most plots the query. */
static bool is_too_fine(tmk_target *target, const plot_request *plot)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) rows = tmk_target_rows(
        target,
        TMK_SQL("SELECT iif(?3 < since_ts AND ?2 % ns('1m'), (SELECT count(*) FROM "
                "series(?1, ?2, ?3, ?4, 'host') WHERE host GLOB ?5), 0) FROM retention "
                "WHERE kind = 'samples'",
                tmk_sql_text(plot->name), tmk_sql_int(plot->step_ns),
                tmk_sql_int(plot->range.since), tmk_sql_int(plot->range.until),
                tmk_sql_glob(plot->host)),
        &error);
    return g_error_matches(error, TMK_ERROR, TMK_OUT_OF_RANGE);
}

static bool plot_counter(const tmk_options *options, tmk_target *target, GError **error)
{
    bool by_tile = tmk_options_source(options, "tile") != TMK_FROM_DEFAULT;
    g_auto(plot_request) plot = {.name = tmk_options_arguments(options)[0],
                                 .host = tmk_options_text(options, "host"),
                                 .tile = by_tile ? tmk_options_text(options, "tile") : NULL,
                                 .step_ns = tmk_options_int(options, "step")};
    if (!tmk_time_range_of(options, &plot.range, error) ||
        !describe_counter(target, &plot, error) || !tmk_lookup_host(target, plot.host, error) ||
        !complete_range(target, &plot, error)) {
        return false;
    }
    plot.range.until = MAX(plot.range.since, plot.range.until);
    tmk_format format = tmk_format_of(options);
    int width = MIN(tmk_terminal_columns() - 1, MAX_WIDTH);
    if (plot.step_ns == 0) { /* About a bucket for each dot across. */
        int buckets =
            format == TMK_FORMAT_TABLE ? 2 * MAX(width - COLUMNS_BESIDE_PLOT, 4) : EXPORTED_BUCKETS;
        plot.step_ns = tmk_time_round_step(tmk_time_range_length(plot.range) / buckets);
        plot.step_ns = is_too_fine(target, &plot) ? TMK_MINUTE : plot.step_ns;
    }
    return format == TMK_FORMAT_TABLE ? draw(target, &plot, width, error)
                                      : export_points(target, &plot, format, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, plot_counter);
}

static const tmk_option plot_options[] = {
    TMK_HOST_FILTER_OPTION,
    {.name = "tile",
     .type = TMK_OPTION_GLOB,
     .flag_only = true,
     .help = "Draw a line for each tile that matches, such as a CPU or a disk"},
    TMK_TIME_RANGE_OPTIONS,
    {.name = "step",
     .type = TMK_OPTION_DURATION,
     .flag_only = true,
     .help = "The time that one point covers, if not what suits the range"},
    {0},
};

const tmk_command tmk_command_plot = {
    .name = "plot",
    .arguments = "COUNTER",
    .summary = "Draw a counter over time, with a line for each host",
    .description = "It draws the rate of a counter that adds up, and the average of a gauge. With\n"
                   "no range it draws the counter's last 15 minutes of data. CSV and JSON give\n"
                   "the points. Examples:\n"
                   "  telemark plot cpu.user\n"
                   "  telemark plot disk.read_bytes --host 'db-*' --tile '*' --since 1h",
    .options = plot_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
