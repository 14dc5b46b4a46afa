/* What each type of option accepts, and how it is spelt back. */
#include "base/options_private.h"

#include "base/values.h"

#include <inttypes.h>

typedef struct {
    const char *name;
    const char *placeholder;
    bool (*parse)(tmk_setting *setting, const char *text, GError **error);
    /* The types that have a range give these instead. */
    bool (*parse_number)(const char *text, int64_t *number, GError **error);
    char *(*print_number)(int64_t number);
} option_type;

static bool parse_text(tmk_setting *setting, const char *text, GError **error G_GNUC_UNUSED)
{
    setting->text = g_strdup(text);
    return true;
}

static bool parse_glob(tmk_setting *setting, const char *text, GError **error)
{
    const char *bracket = strchr(text, '[');
    while (bracket != NULL) {
        const char *first = bracket + 1 + (bracket[1] == '^' || bracket[1] == '!');
        const char *end = *first != '\0' ? strchr(first + 1, ']') : NULL;
        if (end == NULL) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "expected a glob such as web-* or node[0-9], but '%s' lacks a ]", text);
        }
        bracket = strchr(end, '[');
    }
    return parse_text(setting, text, error);
}

static bool parse_bool(tmk_setting *setting, const char *text, GError **error)
{
    bool value = false;
    if (!tmk_parse_bool(text, &value, error)) {
        return false;
    }
    setting->number = value;
    setting->text = g_strdup(value ? "true" : "false");
    return true;
}

static bool parse_signal(tmk_setting *setting, const char *text, GError **error)
{
    int number = 0;
    if (!tmk_parse_signal(text, &number, error)) {
        return false;
    }
    setting->number = number;
    setting->text = tmk_print_signal(number);
    return true;
}

static bool parse_enum(tmk_setting *setting, const char *text, GError **error)
{
    int index = 0;
    if (!tmk_parse_choice(text, setting->option->choices, &index, error)) {
        return false;
    }
    setting->number = index;
    setting->text = g_strdup(setting->option->choices[index]);
    return true;
}

static bool parse_list(tmk_setting *setting, const char *text, GError **error G_GNUC_UNUSED)
{
    setting->list = tmk_parse_list(text);
    setting->text = g_strjoinv(",", setting->list);
    return true;
}

static bool parse_set(tmk_setting *setting, const char *text, GError **error)
{
    const char *const *choices = setting->option->choices;
    g_auto(GStrv) items = tmk_parse_list(text);
    for (char **item = items; *item != NULL; item++) {
        int index = 0;
        if (!tmk_parse_choice(*item, choices, &index, error)) {
            return false;
        }
        setting->number |= INT64_C(1) << index;
    }
    g_autoptr(GStrvBuilder) members = g_strv_builder_new();
    for (int i = 0; choices[i] != NULL; i++) {
        if (setting->number >> i & 1) {
            g_strv_builder_add(members, choices[i]);
        }
    }
    setting->list = g_strv_builder_end(members);
    setting->text = g_strjoinv(",", setting->list);
    return true;
}

static char *print_number(int64_t number)
{
    return g_strdup_printf("%" PRId64, number);
}

static const option_type types[] = {
    [TMK_OPTION_TEXT] = {.name = "text", .placeholder = "TEXT", .parse = parse_text},
    [TMK_OPTION_GLOB] = {.name = "glob", .placeholder = "GLOB", .parse = parse_glob},
    [TMK_OPTION_BOOL] = {.name = "true or false", .placeholder = "BOOL", .parse = parse_bool},
    [TMK_OPTION_NUMBER] = {.name = "number",
                           .placeholder = "N",
                           .parse_number = tmk_parse_number,
                           .print_number = print_number},
    [TMK_OPTION_SIZE] = {.name = "size",
                         .placeholder = "SIZE",
                         .parse_number = tmk_parse_size,
                         .print_number = tmk_print_size},
    [TMK_OPTION_DURATION] = {.name = "duration",
                             .placeholder = "DURATION",
                             .parse_number = tmk_parse_duration,
                             .print_number = tmk_print_duration},
    [TMK_OPTION_SIGNAL] = {.name = "signal", .placeholder = "SIGNAL", .parse = parse_signal},
    [TMK_OPTION_ENUM] = {.name = "one of", .parse = parse_enum},
    [TMK_OPTION_SET] = {.name = "any of", .placeholder = "LIST", .parse = parse_set},
    [TMK_OPTION_LIST] = {.name = "list, with commas", .placeholder = "LIST", .parse = parse_list},
};

char *tmk_option_syntax(const tmk_option *option)
{
    const option_type *type = &types[option->type];
    if (option->choices != NULL) {
        g_autofree char *choices = g_strjoinv(", ", (char **)option->choices);
        return g_strdup_printf("%s %s", type->name, choices);
    }
    if (type->print_number == NULL) {
        return g_strdup(type->name);
    }
    g_autofree char *minimum = type->print_number(option->minimum);
    g_autofree char *maximum = type->print_number(option->maximum);
    return option->maximum != 0 ? g_strdup_printf("%s from %s to %s", type->name, minimum, maximum)
                                : g_strdup_printf("%s of at least %s", type->name, minimum);
}

char *tmk_option_placeholder(const tmk_option *option)
{
    return option->type == TMK_OPTION_ENUM
               ? g_strjoinv("|", (char **)option->choices)
               : g_strdup(option->placeholder ?: types[option->type].placeholder);
}

bool tmk_option_is_on(const tmk_option *option)
{
    return option->type == TMK_OPTION_BOOL && g_strcmp0(option->initial, "true") == 0;
}

static bool parse_ranged(tmk_setting *setting, const char *text, GError **error)
{
    const tmk_option *option = setting->option;
    const option_type *type = &types[option->type];
    if (!type->parse_number(text, &setting->number, error)) {
        return false;
    }
    if (option->needs_unit && text[strspn(text, "+.0123456789 \t\r\n")] == '\0') {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a unit after '%s', as in %s", text,
                        option->initial);
    }
    if (setting->number < option->minimum ||
        (option->maximum != 0 && setting->number > option->maximum)) {
        g_autofree char *syntax = tmk_option_syntax(option);
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a %s, not '%s'", syntax, text);
    }
    setting->text = type->print_number(setting->number);
    return true;
}

bool tmk_setting_parse(tmk_setting *setting, const char *text, GError **error)
{
    const tmk_option *option = setting->option;
    const option_type *type = &types[option->type];
    if (*text == '\0' && (option->initial == NULL || *option->initial == '\0')) {
        /* An option with no default can be put back to having no value. */
        setting->text = g_strdup(option->type == TMK_OPTION_BOOL ? "false" : "");
        return true;
    }
    if (!(type->parse != NULL ? type->parse : parse_ranged)(setting, text, error)) {
        return false;
    }
    return option->check == NULL || option->check(setting->text, error);
}

void tmk_setting_clear(tmk_setting *setting)
{
    g_free(setting->text);
    g_strfreev(setting->list);
    g_free(setting->origin);
}
