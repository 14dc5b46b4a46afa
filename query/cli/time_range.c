#include "query/cli/time_range.h"

#include "base/clock.h"
#include "base/readable.h"
#include "base/values.h"
#include "query/cli/command.h"
#include "schema/bytes.h"

#define DAY_NS (24 * TMK_HOUR)

#define CLOCK_PATTERN "(?<hour>\\d\\d?):(?<minute>\\d\\d)(:(?<second>\\d\\d)([.,](?<part>\\d+))?)?"
#define DATE_PATTERN "(?<date>\\d{4}-\\d\\d-\\d\\d)"
#define ZONE_PATTERN " *(?<zone>Z|UTC|[+-]\\d\\d(:?\\d\\d)?)"
#define BASIC_PATTERN                                                                              \
    "(?<date>\\d{8})T(?<hour>\\d\\d)(?<minute>\\d\\d)((?<second>\\d\\d)([.,](?<part>\\d+))?)?"

int64_t tmk_time_range_length(tmk_time_range range)
{
    return tmk_saturating_sub(range.until, range.since);
}

/* NULL unless all of `text` is a date, a time of day or both. */
static GMatchInfo *match_calendar(const char *text)
{
    g_autoptr(GRegex) regex =
        g_regex_new("^(" DATE_PATTERN "|((" DATE_PATTERN "(T| +))?" CLOCK_PATTERN "|" BASIC_PATTERN
                    ")(" ZONE_PATTERN ")?)$",
                    G_REGEX_DUPNAMES | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_steal_pointer(&match) : NULL;
}

static char *fetch(const GMatchInfo *match, const char *name, const char *otherwise)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return g_strdup(text != NULL && *text != '\0' ? text : otherwise);
}

/* GLib checks the fields. It keeps only microseconds, so the fraction is added here. */
static bool time_on_date(const GMatchInfo *match, const char *date, GTimeZone *zone, int64_t *ns)
{
    g_autofree char *hour = fetch(match, "hour", "00");
    g_autofree char *minute = fetch(match, "minute", "00");
    g_autofree char *second = fetch(match, "second", "00");
    g_autofree char *part = fetch(match, "part", "");
    g_autofree char *iso =
        g_strdup_printf("%sT%s%s:%s:%s", date, hour[1] == '\0' ? "0" : "", hour, minute, second);
    g_autofree char *nine_digits = g_strconcat(part, "000000000", NULL);
    nine_digits[9] = '\0';
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso, zone);
    return time != NULL && !__builtin_mul_overflow(g_date_time_to_unix(time), TMK_SECOND, ns) &&
           !__builtin_add_overflow(*ns, g_ascii_strtoll(nine_digits, NULL, 10), ns);
}

/* A time of day is its latest occurrence up to `now_ns`, unless that is not after `after_ns` and
 * the next one is. */
static bool parse_calendar(const GMatchInfo *match, int64_t now_ns, int64_t after_ns, int64_t *ns)
{
    g_autofree char *date = fetch(match, "date", NULL);
    g_autofree char *zone_name = fetch(match, "zone", NULL);
    g_autoptr(GTimeZone) zone =
        zone_name != NULL ? g_time_zone_new_identifier(zone_name) : g_time_zone_new_local();
    if (zone == NULL || date != NULL) {
        return zone != NULL && time_on_date(match, date, zone, ns);
    }
    g_autoptr(GDateTime) local = tmk_time_local(now_ns);
    g_autoptr(GDateTime) now = g_date_time_to_timezone(local, zone);
    for (int days = -1; days <= 1; days++) {
        g_autoptr(GDateTime) day = g_date_time_add_days(now, days);
        g_autofree char *day_text = g_date_time_format(day, "%F");
        int64_t candidate;
        if (!time_on_date(match, day_text, zone, &candidate)) {
            return false;
        }
        if (days > -1 && candidate > now_ns) {
            *ns = *ns <= after_ns ? candidate : *ns;
            break;
        }
        *ns = candidate;
    }
    return true;
}

static bool parse_number_or_ago(char *text, int64_t now_ns, int64_t *ns)
{
    if (*text == '@') {
        return g_ascii_isdigit(text[strlen(text) - 1]) && tmk_parse_duration(text + 1, ns, NULL);
    }
    if (text[strspn(text, "0123456789.+-")] == '\0') { /* 1403 could mean too many things. */
        return strlen(text) >= 18 &&
               g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, ns, NULL);
    }
    char *last_word = strrchr(text, ' ');
    if (last_word != NULL && g_ascii_strcasecmp(last_word, " ago") == 0) {
        *last_word = '\0';
    }
    int64_t ago_ns;
    if (*text == '+' || !tmk_parse_duration(text + (*text == '-'), &ago_ns, NULL) || ago_ns < 0) {
        return false;
    }
    *ns = tmk_saturating_add(now_ns, -ago_ns);
    return true;
}

bool tmk_time_parse_end(const char *text, int64_t now_ns, int64_t since, int64_t *ns,
                        GError **error)
{
    g_autofree char *stripped = g_strstrip(g_strdup(text));
    g_autofree char *folded = g_ascii_strup(stripped, -1);
    if (strcmp(folded, "NOW") == 0) {
        *ns = now_ns;
        return true;
    }
    g_autoptr(GMatchInfo) match = match_calendar(folded);
    if (match != NULL) {
        return parse_calendar(match, now_ns, since, ns) ||
               tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "there is no time '%s' in the years 1678 to 2261", text);
    }
    return parse_number_or_ago(stripped, now_ns, ns) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "'%s' is not a time; expected one like 10m (ago), 14:03, 2026-03-01, "
                    "2026-03-01T14:03:07Z, @1772373787 or now",
                    text);
}

bool tmk_time_parse(const char *text, int64_t now_ns, int64_t *ns, GError **error)
{
    return tmk_time_parse_end(text, now_ns, INT64_MIN, ns, error);
}

bool tmk_time_range_parse(const char *since, const char *until, int64_t now_ns,
                          tmk_time_range *range, GError **error)
{
    *range = (tmk_time_range){TMK_NO_SINCE, TMK_NO_UNTIL};
    if (*since != '\0' && !tmk_time_parse(since, now_ns, &range->since, error)) {
        g_prefix_error(error, "--since: ");
        return false;
    }
    if (*until != '\0' && !tmk_time_parse_end(until, now_ns, range->since, &range->until, error)) {
        g_prefix_error(error, "--until: ");
        return false;
    }
    return range->since < range->until ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "--since %s is not before --until %s", since,
                    until);
}

bool tmk_time_range_of(const tmk_options *options, tmk_time_range *range, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return tmk_time_range_parse(tmk_options_text(options, "since"),
                                tmk_options_text(options, "until"), tmk_clock_wall_ns(), range,
                                &cause) ||
           tmk_fail_usage(error, "%s", cause->message);
}

bool tmk_time_at(const tmk_options *options, int64_t otherwise, int64_t *ns, GError **error)
{
    const char *typed = tmk_options_text(options, "at");
    g_autoptr(GError) cause = NULL;
    *ns = otherwise;
    return *typed == '\0' || tmk_time_parse(typed, tmk_clock_wall_ns(), ns, &cause) ||
           tmk_fail_usage(error, "--at: %s", cause->message);
}

int64_t tmk_time_round_step(int64_t at_least_ns)
{
    static const struct {
        int64_t unit_ns;
        int multiples[10]; /* Ends with 0. */
    } ladders[] = {
        {TMK_MS, {1, 2, 5, 10, 20, 50, 100, 200, 500}},
        {TMK_SECOND, {1, 2, 5, 10, 15, 30}},
        {TMK_MINUTE, {1, 2, 5, 10, 15, 30}},
        {TMK_HOUR, {1, 2, 3, 6, 12}},
        {DAY_NS, {1, 2, 7, 14, 30, 90, 365, 3650, 36500}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ladders); i++) {
        for (const int *multiple = ladders[i].multiples; *multiple != 0; multiple++) {
            if (*multiple * ladders[i].unit_ns >= at_least_ns) {
                return *multiple * ladders[i].unit_ns;
            }
        }
    }
    return at_least_ns;
}

int64_t tmk_time_next_local(int64_t ns, int64_t step_ns)
{
    g_autoptr(GDateTime) time = tmk_time_local(ns);
    int64_t past_ns = tmk_saturating_add(ns, g_date_time_get_utc_offset(time) * TMK_US) % step_ns;
    return tmk_saturating_add(ns, past_ns > 0 ? step_ns - past_ns : -past_ns);
}
