#include "agent/trigger_rules.h"

#include "agent/sources/source.h"
#include "base/text.h"
#include "base/values.h"
#include "schema/limits.h"

#include <math.h>

static void free_rule(tmk_trigger_rule *rule)
{
    g_free(rule->text);
    g_free(rule->name);
    g_free(rule->tile);
    g_free(rule);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_trigger_rule, free_rule)

/* Cuts "NAME > LIMIT" at its last sign, since a name may hold one. Gives the limit, or NULL. */
static char *split_comparison(char *text, tmk_trigger_rule *rule)
{
    char *sign = text + strlen(text);
    while (sign > text && *sign != '<' && *sign != '>') {
        sign--;
    }
    if (sign == text) {
        return NULL;
    }
    rule->below = *sign == '<';
    *sign = '\0';
    rule->name = g_strdup(g_strstrip(text));
    return g_strstrip(sign + 1);
}

static bool parse_span(char *text, tmk_trigger_rule *rule, GError **error)
{
    const char *limit = split_comparison(text, rule);
    if (limit == NULL || rule->below) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "write it like 'span checkout > 200ms'");
    }
    return tmk_parse_duration(limit, &rule->duration_ns, error) &&
           (rule->duration_ns > 0 ||
            tmk_fail(error, TMK_INVALID_ARGUMENT, "the threshold must be more than 0"));
}

static bool parse_quantity(const char *text, double *value)
{
    char *end;
    *value = g_ascii_strtod(text, &end);
    if (end != text && (*end == '\0' || g_str_equal(end, "%"))) {
        *value /= *end == '%' ? 100 : 1;
        return isfinite(*value);
    }
    /* A number takes "m" too, as a million, so a capital is what tells that from minutes. */
    int64_t whole = 0;
    bool known = g_str_has_suffix(text, "B")
                     ? tmk_parse_size(text, &whole, NULL)
                     : (!g_str_has_suffix(text, "M") && tmk_parse_duration(text, &whole, NULL)) ||
                           tmk_parse_number(text, &whole, NULL);
    *value = (double)whole;
    return known;
}

/* Programs and modules name counters as they run, so only a built-in space can show a typo. */
static bool check_counter_name(const char *name, GError **error)
{
    const char *dot = strchr(name, '.');
    if (tmk_is_glob(name)) {
        return true;
    }
    if (dot == NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "a counter's name is space.stream, such as cpu.user");
    }
    g_autofree char *space = g_strndup(name, (size_t)(dot - name));
    const tmk_source *source = tmk_source_find(space);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; source != NULL && i < source->field_count; i++) {
        g_strv_builder_add(builder, source->fields[i].stream.name);
    }
    g_auto(GStrv) streams = g_strv_builder_end(builder);
    g_autofree char *nearest = tmk_suggest(dot + 1, (const char *const *)streams);
    return nearest == NULL || g_strv_contains((const char *const *)streams, dot + 1) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "%s has no '%s'; did you mean '%s.%s'?", space,
                    dot + 1, space, nearest);
}

static bool parse_counter(char *text, tmk_trigger_rule *rule, GError **error)
{
    char *limit = split_comparison(text, rule);
    if (limit == NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "write it like 'counter memory.available < 1GiB' or "
                        "'counter vm.major_faults > 100/s'");
    }
    rule->per_second = g_str_has_suffix(limit, "/s");
    limit[strlen(limit) - (rule->per_second ? strlen("/s") : 0)] = '\0';
    if (!parse_quantity(g_strchomp(limit), &rule->limit)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "'%s' is no limit; write one like 0.5, 90%%, 10k, 200ms or 1GiB, and add "
                        "/s for a rate",
                        limit);
    }
    char *on = strstr(rule->name, " on ");
    rule->tile = g_strdup(on != NULL ? g_strchug(on + strlen(" on ")) : "*");
    if (on != NULL) {
        *on = '\0';
    }
    return check_counter_name(g_strchomp(rule->name), error);
}

static bool parse_rule(tmk_trigger_rule *rule, GError **error)
{
    static const char *const kinds[] = {"span", "counter", "call", NULL};
    if (!g_utf8_validate(rule->text, -1, NULL) || strlen(rule->text) > TMK_MAX_TRIGGER_TEXT_BYTES) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "a rule is UTF-8 of at most %d bytes",
                        TMK_MAX_TRIGGER_TEXT_BYTES);
    }
    size_t length = strcspn(rule->text, " \t");
    g_autofree char *kind = g_ascii_strdown(rule->text, (gssize)length);
    g_autofree char *rest = g_strchug(g_strdup(rule->text + length));
    if (g_str_equal(kind, "span")) {
        rule->cause = TELEMARK__V1__CAUSE__CAUSE_SPAN;
        return parse_span(rest, rule, error);
    }
    if (g_str_equal(kind, "counter")) {
        rule->cause = TELEMARK__V1__CAUSE__CAUSE_COUNTER;
        return parse_counter(rest, rule, error);
    }
    rule->cause = TELEMARK__V1__CAUSE__CAUSE_CALL;
    rule->name = g_strdup(*rest != '\0' ? rest : "*");
    g_autofree char *hint = tmk_did_you_mean(kind, kinds);
    return g_str_equal(kind, "call") ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "a rule begins with span, counter or call%s",
                    hint);
}

GPtrArray *tmk_trigger_rules_parse(const char *text, GError **error)
{
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func((GDestroyNotify)free_rule);
    g_auto(GStrv) items = tmk_parse_list(text);
    if (g_strv_length(items) > TMK_MAX_TRIGGER_RULES) {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "there may be %d rules, not %u; use a *",
                 TMK_MAX_TRIGGER_RULES, g_strv_length(items));
        return NULL;
    }
    for (char **item = items; *item != NULL; item++) {
        if (g_ascii_strcasecmp(*item, "none") == 0 ||
            g_strv_contains((const char *const *)item + 1, *item)) {
            continue;
        }
        g_autoptr(tmk_trigger_rule) rule = g_new0(tmk_trigger_rule, 1);
        rule->text = g_strdup(*item);
        if (!parse_rule(rule, error)) {
            g_prefix_error(error, "in rule %d: ", (int)(item - items) + 1);
            return NULL;
        }
        g_ptr_array_add(rules, g_steal_pointer(&rule));
    }
    return g_steal_pointer(&rules);
}

bool tmk_trigger_rules_check(const char *text, GError **error)
{
    g_autoptr(GPtrArray) rules = tmk_trigger_rules_parse(text, error);
    return rules != NULL;
}
