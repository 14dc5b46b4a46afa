#include "base/values.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

typedef unsigned __int128 wide;

typedef struct {
    const char *spellings; /* Each has a space before and after it. */
    int64_t factor;
} unit;

static const unit number_units[] = {
    {"  ", 1}, {" k ", 1000}, {" m ", 1000000}, {" g ", 1000000000}, {" t ", 1000000000000}, {0},
};

static const unit size_units[] = {
    {"  b byte bytes ", 1},
    {" k kb ki kib ", INT64_C(1) << 10},
    {" m mb mi mib ", INT64_C(1) << 20},
    {" g gb gi gib ", INT64_C(1) << 30},
    {" t tb ti tib ", INT64_C(1) << 40},
    {" p pb pi pib ", INT64_C(1) << 50},
    {0},
};

static const unit duration_units[] = {
    {" ns nsec nsecs nanosecond nanoseconds ", 1},
    {" us \u00b5s \u03bcs usec usecs microsecond microseconds ", TMK_US},
    {" ms msec msecs millisecond milliseconds ", TMK_MS},
    {"  s sec secs second seconds ", TMK_SECOND},
    {" m min mins minute minutes ", TMK_MINUTE},
    {" h hr hrs hour hours ", TMK_HOUR},
    {" d day days ", 24 * TMK_HOUR},
    {" w wk wks week weeks ", 168 * TMK_HOUR},
    {0},
};

static bool fail_syntax(const char *text, const char *expected, GError **error)
{
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "expected %s, not '%.100s'", expected, text);
}

static char *fold(const char *text)
{
    return g_strstrip(g_ascii_strdown(text, -1));
}

/* A decimal and its unit, such as "1.5 ms". */
typedef struct {
    wide value; /* In the smallest unit, rounded down. Huge values are capped, far past 64 bits. */
    bool rounded;
    bool has_unit;
} term;

/* Multiplies digit by digit, so that no digit is lost however many there are. */
static term multiply(const char *whole, size_t whole_size, const char *part, size_t part_size,
                     int64_t factor)
{
    term result = {0};
    for (size_t i = 0; i < whole_size; i++) {
        result.value = MIN(result.value * 10 + (wide)(whole[i] - '0'), (wide)UINT64_MAX);
    }
    int64_t carry = 0;
    for (size_t i = part_size; i-- > 0;) {
        carry += (part[i] - '0') * factor;
        result.rounded = result.rounded || carry % 10 != 0;
        carry /= 10;
    }
    result.value = MIN(result.value * (wide)factor + (wide)carry, (wide)UINT64_MAX);
    return result;
}

static bool take_term(const char **text, const unit *units, term *result)
{
    const char *whole = *text;
    size_t whole_size = strspn(whole, "0123456789");
    const char *part = whole + whole_size + (whole[whole_size] == '.');
    size_t part_size = strspn(part, "0123456789");
    const char *name = part + part_size + strspn(part + part_size, " \t");
    size_t name_size = strcspn(name, "0123456789. \t");
    if (whole_size + part_size == 0 || name_size > 16) {
        return false;
    }
    char spelling[20];
    g_snprintf(spelling, sizeof spelling, " %.*s ", (int)name_size, name);
    for (; units->spellings != NULL; units++) {
        if (strstr(units->spellings, spelling) != NULL) {
            *result = multiply(whole, whole_size, part, part_size, units->factor);
            result->has_unit = name_size > 0;
            *text = name + name_size + strspn(name + name_size, " \t");
            return true;
        }
    }
    return false;
}

typedef struct {
    const unit *units;
    const char *expected;
    bool is_signed;
    bool compound; /* Terms add up, if each has a unit. */
    bool whole;    /* A fraction is refused rather than dropped. */
} quantity;

static bool parse_quantity(const quantity *kind, const char *text, int64_t *value, GError **error)
{
    g_autofree char *folded = fold(text);
    bool negative = kind->is_signed && *folded == '-';
    const char *rest = folded + (negative || *folded == '+');
    wide total = 0;
    for (bool first = true; first || *rest != '\0'; first = false) {
        term next;
        if (!take_term(&rest, kind->units, &next) || (kind->whole && next.rounded)) {
            return fail_syntax(text, kind->expected, error);
        }
        bool alone = first && *rest == '\0';
        if (!alone && !(kind->compound && next.has_unit)) {
            return fail_syntax(text, kind->expected, error);
        }
        total += next.value;
    }
    if (total > (wide)INT64_MAX + negative) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "'%.100s' is too large: expected %s", text,
                        kind->expected);
    }
    *value = (int64_t)(negative ? 0 - (uint64_t)total : (uint64_t)total);
    return true;
}

bool tmk_parse_number(const char *text, int64_t *value, GError **error)
{
    static const quantity kind = {.units = number_units,
                                  .expected = "a whole number such as 42 or 1.5k",
                                  .is_signed = true,
                                  .whole = true};
    return parse_quantity(&kind, text, value, error);
}

bool tmk_parse_size(const char *text, int64_t *bytes, GError **error)
{
    static const quantity kind = {.units = size_units,
                                  .expected = "a size such as 4096, 64KiB, 1.5G or inf"};
    g_autofree char *folded = fold(text);
    if (g_str_equal(folded, "inf")) {
        *bytes = INT64_MAX;
        return true;
    }
    return parse_quantity(&kind, text, bytes, error);
}

bool tmk_parse_duration(const char *text, int64_t *ns, GError **error)
{
    static const quantity kind = {
        .units = duration_units,
        .expected = "a duration such as 500ms, 10s or 1h30m (units: ns, us, ms, s, m, h, d, w)",
        .is_signed = true,
        .compound = true};
    /* systemd and Grafana read it as months, and a store that took minutes would lose its data. */
    if (strchr(text, 'M') != NULL &&
        g_regex_match_simple("^[-+0-9. \\t]+M\\s*$", text, G_REGEX_RAW, 0)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the M in '%.100s' could be minutes or months; write m for minutes, or "
                        "give days, as in 180d",
                        text);
    }
    return parse_quantity(&kind, text, ns, error);
}

bool tmk_parse_bool(const char *text, bool *value, GError **error)
{
    static const char *const yes[] = {"true", "yes", "y", "on", "1", NULL};
    static const char *const no[] = {"false", "no", "n", "off", "0", NULL};
    g_autofree char *folded = fold(text);
    if (!g_strv_contains(yes, folded) && !g_strv_contains(no, folded)) {
        return fail_syntax(text, "true or false (or yes/no, on/off, 1/0)", error);
    }
    *value = g_strv_contains(yes, folded);
    return true;
}

bool tmk_parse_signal(const char *text, int *number, GError **error)
{
    g_autofree char *folded = fold(text);
    const char *name = g_str_has_prefix(folded, "sig") ? folded + 3 : folded;
    guint64 parsed = 0;
    bool found = g_str_equal(folded, "none") ||
                 g_ascii_string_to_unsigned(folded, 10, 0, NSIG - 1, &parsed, NULL);
    for (int candidate = 1; !found && candidate < NSIG; candidate++) {
        const char *known = sigabbrev_np(candidate);
        found = known != NULL && g_ascii_strcasecmp(name, known) == 0;
        parsed = (guint64)candidate;
    }
    if (!found) {
        return fail_syntax(text, "a signal such as HUP, SIGUSR1, 10 or none", error);
    }
    *number = (int)parsed;
    return true;
}

bool tmk_parse_choice(const char *text, const char *const *choices, int *index, GError **error)
{
    g_autofree char *folded = fold(text);
    for (int i = 0; choices[i] != NULL; i++) {
        if (g_ascii_strcasecmp(folded, choices[i]) == 0) {
            *index = i;
            return true;
        }
    }
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    g_autofree char *hint = tmk_did_you_mean(folded, choices);
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "expected one of %s, not '%.100s'%s", all, text,
                    hint);
}

/* How far past `at` the bracket or the perf terms that start there end; 0 if none start. */
static size_t enclosed_size(const char *item, const char *at)
{
    const char *end = NULL;
    if (*at == '[' || *at == '{') {
        end = strchr(at, *at == '[' ? ']' : '}');
    } else if (*at == '/' && at > item &&
               strcspn(item, "=:/") == (size_t)(at - item)) { /* It follows a bare PMU name. */
        end = strchr(at + 1, '/');
        /* Only modifiers may follow the terms, which tells them from two relative paths. */
        bool closes =
            end != NULL && strchr(", ", end[1 + strspn(end + 1, "ukhIGHpPSDWe:")]) != NULL;
        end = closes ? end : NULL;
    }
    return end != NULL ? (size_t)(end - at) : 0;
}

GStrv tmk_parse_list(const char *text)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    while (*text != '\0') {
        text += strspn(text, " \t");
        const char *end = text;
        while (*end != '\0' && *end != ',') {
            end += enclosed_size(text, end) + 1;
        }
        g_autofree char *item = g_strstrip(g_strndup(text, (size_t)(end - text)));
        if (*item != '\0') {
            g_strv_builder_add(items, item);
        }
        text = end + (*end == ',');
    }
    return g_strv_builder_end(items);
}

char *tmk_print_size(int64_t bytes)
{
    static const char *const names[] = {"", "KiB", "MiB", "GiB", "TiB", "PiB"};
    if (bytes == INT64_MAX) {
        return g_strdup("inf");
    }
    size_t index = 0;
    for (; bytes != 0 && bytes % 1024 == 0 && index + 1 < G_N_ELEMENTS(names); index++) {
        bytes /= 1024;
    }
    return g_strdup_printf("%" PRId64 "%s", bytes, names[index]);
}

char *tmk_print_duration(int64_t ns)
{
    static const unit parts[] = {
        {"d", 24 * TMK_HOUR}, {"h", TMK_HOUR}, {"m", TMK_MINUTE}, {"s", TMK_SECOND},
        {"ms", TMK_MS},       {"us", TMK_US},  {"ns", 1},
    };
    if (ns == 0) {
        return g_strdup("0s");
    }
    GString *text = g_string_new(ns < 0 ? "-" : "");
    uint64_t left = ns < 0 ? 0 - (uint64_t)ns : (uint64_t)ns;
    for (const unit *part = parts; left > 0; part++) {
        uint64_t factor = (uint64_t)part->factor;
        /* From seconds down, one unit takes all that is left: 1500ms. */
        if (left >= factor && (part->factor > TMK_SECOND || left % factor == 0)) {
            g_string_append_printf(text, "%" PRIu64 "%s", left / factor, part->spellings);
            left %= factor;
        }
    }
    return g_string_free(text, FALSE);
}

char *tmk_print_signal(int number)
{
    const char *name = number == 0 ? "none" : sigabbrev_np(number);
    return name != NULL ? g_strdup(name) : g_strdup_printf("%d", number);
}
