/* telemark compare: two labels or two ranges, with an exit status for a CI job. */
#include "query/cli/command.h"

#include "query/cli/lookup.h"
#include "query/cli/marks.h"
#include "query/cli/survey_report.h"

#include <math.h>

enum {
    EXIT_REGRESSION = 3
};

/* "5%" as 0.05; NaN if it is no such thing. */
static double parse_share(const char *text)
{
    char *end;
    double percent = g_ascii_strtod(text, &end);
    return end != text && strcmp(end, "%") == 0 && percent >= 0 && isfinite(percent) ? percent / 100
                                                                                     : NAN;
}

static bool check_share(const char *text, GError **error)
{
    return *text == '\0' || !isnan(parse_share(text)) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "'%s' is not a share; expected one like 5%%",
                    text);
}

/* KEY=VALUE, where the key is one word. */
static bool is_label(const char *text)
{
    size_t key = strcspn(text, "= ");
    return key > 0 && text[key] == '=' && strstr(text, "..") == NULL;
}

/* FROM..TO, of which either may be left out; or one time or mark, up to the next mark. */
static bool read_range(tmk_target *target, tmk_report *report, const char *text,
                       tmk_time_range *range, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "..", 2);
    *range = (tmk_time_range){TMK_NO_SINCE, TMK_NO_UNTIL};
    if (ends[1] == NULL) {
        return tmk_marks_find(target, report, text, TMK_NO_SINCE, &range->since, error) &&
               tmk_marks_next(target, range->since, &range->until, error);
    }
    if ((*ends[0] != '\0' &&
         !tmk_marks_find(target, report, ends[0], TMK_NO_SINCE, &range->since, error)) ||
        (*ends[1] != '\0' &&
         !tmk_marks_find(target, report, ends[1], range->since, &range->until, error))) {
        return false;
    }
    return range->since < range->until ||
           tmk_fail_usage(error, "the range '%s' does not start before it ends", text);
}

static bool ask(const tmk_options *options, tmk_target *target, tmk_report *report, GError **error)
{
    const char *const *sides = tmk_options_arguments(options);
    const char *host = tmk_options_text(options, "host");
    tmk_time_range a;
    tmk_time_range b;
    if (!tmk_time_range_of(options, &a, error) || !tmk_lookup_host(target, host, error)) {
        return false;
    }
    if (is_label(sides[0])) {
        return tmk_report_query(report,
                                TMK_SQL("SELECT * FROM compare(?1, ?2, ?3, ?4, ?5, ?6)",
                                        tmk_sql_text(sides[2]), tmk_sql_int(a.since),
                                        tmk_sql_int(a.until), tmk_sql_glob(host),
                                        tmk_sql_text(sides[0]), tmk_sql_text(sides[1])),
                                error);
    }
    if (a.since != TMK_NO_SINCE || a.until != TMK_NO_UNTIL) {
        return tmk_fail_usage(error, "--since and --until are for two labels; a range has its own");
    }
    return read_range(target, report, sides[0], &a, error) &&
           read_range(target, report, sides[1], &b, error) &&
           tmk_report_query(report,
                            TMK_SQL("SELECT * FROM compare(?1, ?2, ?3, ?4, NULL, NULL, ?5, ?6)",
                                    tmk_sql_text(sides[2]), tmk_sql_int(a.since),
                                    tmk_sql_int(a.until), tmk_sql_glob(host), tmk_sql_int(b.since),
                                    tmk_sql_int(b.until)),
                            error);
}

typedef struct {
    size_t watched;
    char *worst;  /* The summary of the largest sure rise past the limit, */
    char *unsure; /* and of one that is past it, but may be noise. */
} gate;

/* Counters are watched only if they were asked for: for many of them a rise is no harm. */
static bool is_watched(const tmk_report *report, size_t row, bool has_glob)
{
    const char *measure = tmk_report_text(report, row, "measure");
    return g_strv_contains((const char *[]){"median", "mean", NULL}, measure) ||
           (has_glob && g_strv_contains((const char *[]){"level", "rate", NULL}, measure));
}

static gate apply_gate(const tmk_report *report, double limit, bool has_glob)
{
    gate outcome = {0};
    for (size_t row = 0; row < tmk_report_rows(report); row++) {
        if (!is_watched(report, row, has_glob)) {
            continue;
        }
        outcome.watched++;
        double a = tmk_report_real(report, row, "a");
        bool is_sure = !g_str_equal(tmk_report_text(report, row, "kind"), "same");
        char **into = is_sure ? &outcome.worst : &outcome.unsure;
        if (tmk_report_real(report, row, "b") - a > limit * fabs(a) && *into == NULL) {
            *into = g_strdup(tmk_report_text(report, row, "summary"));
        }
    }
    return outcome;
}

static bool compare(const tmk_options *options, tmk_target *target, bool *regressed, GError **error)
{
    const char *limit = tmk_options_text(options, "fail-above");
    g_autoptr(tmk_report) report = tmk_report_new(options, target);
    if (!ask(options, target, report, error)) {
        return false;
    }
    bool gated = *limit != '\0' && !tmk_report_shows_sql(report);
    gate outcome =
        gated ? apply_gate(report, parse_share(limit), tmk_options_arguments(options)[2] != NULL)
              : (gate){0};
    g_autofree char *worst = outcome.worst;
    g_autofree char *unsure = outcome.unsure;
    if (gated && outcome.watched == 0) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "--fail-above has nothing to check: no span has 3 instances on both sides; "
                        "to check counters, name them");
    }
    tmk_survey_report(report, options);
    if (worst != NULL) {
        tmk_report_verdict(report, "A regression of more than %s. %s.", limit, worst);
    } else if (unsure != NULL) {
        tmk_report_note(report, "%s. That is more than %s, but it may be noise: record for longer.",
                        unsure, limit);
    }
    *regressed = worst != NULL;
    return tmk_report_print(report, error);
}

static int run(const tmk_options *options)
{
    const char *const *sides = tmk_options_arguments(options);
    if (*sides[0] == '\0' || *sides[1] == '\0' || is_label(sides[0]) != is_label(sides[1]) ||
        g_str_equal(sides[0], sides[1])) {
        return tmk_usage_error(options, "give two labels, like version=1 version=2, or two ranges, "
                                        "like 20m..10m 10m..now");
    }
    bool regressed = false;
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_target) target = tmk_target_open(options, &error);
    if (target != NULL) {
        compare(options, target, &regressed, &error);
    }
    int status = tmk_command_finish(options, error);
    return status == TMK_EXIT_OK && regressed ? EXIT_REGRESSION : status;
}

static const tmk_option compare_options[] = {
    TMK_HOST_FILTER_OPTION,
    TMK_TIME_RANGE_OPTIONS,
    {.name = "fail-above",
     .type = TMK_OPTION_TEXT,
     .placeholder = "SHARE",
     .flag_only = true,
     .check = check_share,
     .help =
         "Exit with 3 if a span's duration, or a counter that GLOB names, is higher in B by more "
         "than this, such as 5%, and beyond noise"},
    TMK_SURVEY_OPTIONS,
    {0},
};

const tmk_command tmk_command_compare = {
    .name = "compare",
    .arguments = "A B [GLOB]",
    .summary = "Compare the spans and counters of two labels or two ranges",
    .description =
        "A and B are hosts' labels (KEY=VALUE, or host=GLOB), or ranges (FROM..TO) of\n"
        "times or marks. A mark alone stands for the time up to the next one. Examples:\n"
        "  telemark compare version=4.1 version=4.2 --since 1h\n"
        "  telemark compare 14:00..14:10 deploy..now 'net.*'\n"
        "  telemark compare baseline candidate --fail-above 5%",
    .options = compare_options,
    .min_arguments = 2,
    .max_arguments = 3,
    .run = run,
};
