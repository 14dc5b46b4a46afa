/* The environment and the config file. */
#include "base/options_private.h"

#include "base/text.h"
#include "base/text_file.h"

#define VARIABLE_PREFIX "TELEMARK_"

char *tmk_option_variable(const char *name)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name, -1), "-", '_');
    return g_strconcat(VARIABLE_PREFIX, upper, NULL);
}

/* Whether one of the program's commands has a variable and a key of this name. */
static bool is_for_a_command(const tmk_program *program, const char *name)
{
    for (const tmk_command *const *command = program->commands; command != NULL && *command != NULL;
         command++) {
        for (const tmk_option *option = (*command)->options; option != NULL && option->name != NULL;
             option++) {
            if (!option->flag_only && g_str_equal(option->name, name)) {
                return true;
            }
        }
    }
    return false;
}

static char *describe_unused(const tmk_options *options, const char *variable, const char *name)
{
    g_auto(GStrv) names = tmk_options_names(options, false);
    g_autofree char *nearest = tmk_suggest(name, (const char *const *)names);
    if (nearest == NULL) {
        nearest = tmk_suggest(name, tmk_option_names);
    }
    if (nearest == NULL) {
        return g_strdup_printf("unused variable %s", variable);
    }
    g_autofree char *meant = tmk_option_variable(nearest);
    return g_strdup_printf("unused variable %s; did you mean %s?", variable, meant);
}

static bool read_variable(tmk_options *options, const char *variable, GPtrArray *warnings,
                          GError **error)
{
    g_autofree char *name = tmk_option_fold_name(variable + strlen(VARIABLE_PREFIX));
    tmk_setting *setting = tmk_options_find(options, name);
    if (setting == NULL || setting->option->flag_only) {
        if (!g_strv_contains(tmk_option_names, name) && !is_for_a_command(options->program, name)) {
            g_ptr_array_add(warnings, describe_unused(options, variable, name));
        }
        return true;
    }
    /* Templates leave variables empty to mean "not set", but an empty list is a real value. */
    const char *text = g_getenv(variable);
    tmk_option_type type = setting->option->type;
    if (*text == '\0' && type != TMK_OPTION_LIST && type != TMK_OPTION_SET) {
        return true;
    }
    g_autofree char *origin = g_strconcat("variable ", variable, NULL);
    return tmk_setting_assign(setting, text, TMK_FROM_VARIABLE, origin, error);
}

bool tmk_options_read_variables(tmk_options *options, GPtrArray *warnings, GError **error)
{
    g_auto(GStrv) variables = g_listenv();
    for (char **variable = variables; *variable != NULL; variable++) {
        if (g_str_has_prefix(*variable, VARIABLE_PREFIX) &&
            !read_variable(options, *variable, warnings, error)) {
            return false;
        }
    }
    return true;
}

char *tmk_option_unquote(const char *text)
{
    text += strspn(text, " \t");
    char quote = *text;
    if (quote != '"' && quote != '\'') {
        size_t size = 0;
        while (text[size] != '\0' &&
               !(text[size] == '#' && (size == 0 || g_ascii_isspace(text[size - 1])))) {
            size++;
        }
        return g_strchomp(g_strndup(text, size));
    }
    const char *end = text + 1;
    for (; *end != quote; end += quote == '"' && end[0] == '\\' && end[1] != '\0' ? 2 : 1) {
        if (*end == '\0') {
            return NULL;
        }
    }
    char after = end[1 + strspn(end + 1, " \t")];
    if (after != '\0' && after != '#') {
        return NULL;
    }
    g_autofree char *inside = g_strndup(text + 1, (size_t)(end - text - 1));
    return quote == '"' ? g_strcompress(inside) : g_steal_pointer(&inside);
}

static char *describe_unknown(const tmk_options *options, const char *name, const char *origin)
{
    if (tmk_options_find(options, name) != NULL) {
        return g_strdup_printf("%s: '%s' has no effect in a config file; use --%s", origin, name,
                               name);
    }
    g_auto(GStrv) names = tmk_options_names(options, false);
    g_autofree char *hint = tmk_did_you_mean(name, (const char *const *)names);
    return g_strdup_printf("%s: unknown key '%s'%s", origin, name, hint);
}

/* A no-break space in the key or around the value, or a curly quote before that. */
static bool is_typeset(const char *line)
{
    return g_regex_match_simple(
        "^[^=]*(\u00a0|= *(\u00a0|\u2018|\u201c|\u201e))|^[^#]*\u00a0 *(#|$)", line, G_REGEX_RAW,
        0);
}

static bool read_line(tmk_options *options, char *line, const char *origin, GPtrArray *warnings,
                      GError **error)
{
    if (!g_str_is_ascii(line) && is_typeset(line)) {
        return tmk_fail(
            error, TMK_INVALID_ARGUMENT,
            "%s has a no-break space or a curly quote, as text that is copied from a page may; "
            "type it again, with straight quotes around a value that needs one",
            origin);
    }
    char *equals = strchr(line, '=');
    g_autofree char *text = equals != NULL ? tmk_option_unquote(equals + 1) : NULL;
    if (text == NULL || equals == line) {
        /* The line is not shown: it may hold a secret. */
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "%s: expected key = value, key = \"value\" or a # comment", origin);
    }
    *equals = '\0';
    g_autofree char *key = tmk_option_fold_name(line + strspn(line, "-"));
    const char *name = g_str_has_prefix(key, "telemark-") ? key + strlen("telemark-") : key;
    tmk_setting *setting = tmk_options_find(options, name);
    if (setting == NULL || setting->option->flag_only || g_str_equal(name, "config")) {
        if (!is_for_a_command(options->program, name)) {
            g_ptr_array_add(warnings, describe_unknown(options, name, origin));
        }
        return true;
    }
    if (setting->source == TMK_FROM_FILE) {
        g_ptr_array_add(warnings, g_strdup_printf("%s: '%s' replaces the value from %s", origin,
                                                  name, setting->origin));
    }
    return tmk_setting_assign(setting, text, TMK_FROM_FILE, origin, error);
}

bool tmk_options_read_file(tmk_options *options, GPtrArray *warnings, GError **error)
{
    g_autofree char *usual = g_strdup_printf("/etc/telemark/%s.conf", options->program->name);
    const char *path = tmk_options_text(options, "config");
    if (tmk_options_source(options, "config") == TMK_FROM_DEFAULT &&
        g_file_test(usual, G_FILE_TEST_EXISTS)) {
        path = usual;
    }
    if (*path == '\0') {
        return true;
    }
    g_autofree char *text = tmk_text_file_read(path, "the config file", error);
    if (text == NULL) {
        g_prefix_error(error, "--config: ");
        return false;
    }
    g_auto(GStrv) lines = g_strsplit(text, strchr(text, '\n') != NULL ? "\n" : "\r", -1);
    for (size_t i = 0; lines[i] != NULL; i++) {
        char *line = g_strstrip(lines[i]);
        g_autofree char *origin = g_strdup_printf("%s line %zu", path, i + 1);
        if (*line != '\0' && *line != '#' && !read_line(options, line, origin, warnings, error)) {
            return false;
        }
    }
    return true;
}
