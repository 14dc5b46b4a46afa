/* The command line. */
#include "base/options_private.h"

#include "base/text.h"

typedef struct {
    tmk_options *options;
    char **next; /* The words that are left. */
    bool flags_ended;
    tmk_asked asked;
} parser;

/* Indexed by tmk_asked, less one. */
static const char *const questions[] = {"help", "version", "print-config", NULL};

/* A negative number is no flag, and nor is SQL that starts with a comment. */
static bool is_flag(const char *word)
{
    const char *name = word + strspn(word, "-");
    return name != word && g_ascii_isalpha(*name) &&
           (word[1] != '-' || !g_ascii_isspace(name[strcspn(name, "= \t\n")]));
}

static bool assign(tmk_setting *setting, const char *text, GError **error)
{
    const tmk_option *option = setting->option;
    if (option->no_flag) {
        g_autofree char *variable = tmk_option_variable(option->name);
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "there is no flag --%s, since other users could read it; set %s",
                        option->name, variable);
    }
    bool adds = setting->source == TMK_FROM_FLAG &&
                (option->type == TMK_OPTION_LIST || option->type == TMK_OPTION_SET);
    g_autofree char *all = adds ? g_strconcat(setting->text, ",", text, NULL) : g_strdup(text);
    g_autofree char *origin = g_strconcat("flag --", option->name, NULL);
    return tmk_setting_assign(setting, all, TMK_FROM_FLAG, origin, error);
}

/* `attached` is the value that was in the flag's own word, or NULL. */
static bool take_value(parser *line, tmk_setting *setting, const char *attached, GError **error)
{
    if (attached != NULL) {
        return assign(setting, attached, error);
    }
    if (setting->option->type == TMK_OPTION_BOOL) {
        return assign(setting, "true", error);
    }
    const char *word = *line->next;
    if (word == NULL || (g_str_has_prefix(word, "--") && is_flag(word))) {
        const char *name = setting->option->name;
        g_autofree char *placeholder = tmk_option_placeholder(setting->option);
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "--%s needs a value: --%s %s", name, name,
                        placeholder);
    }
    line->next++;
    return assign(setting, word, error);
}

static bool fail_unknown_flag(const parser *line, const char *flag, GError **error)
{
    g_autofree char *name = tmk_option_fold_name(flag + strspn(flag, "-"));
    g_auto(GStrv) names = tmk_options_names(line->options, true);
    g_autofree char *nearest = tmk_suggest(name, (const char *const *)names);
    if (nearest == NULL) {
        nearest = tmk_suggest(name, questions);
    }
    if (nearest == NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "unknown flag %s", flag);
    }
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "unknown flag %s; did you mean --%s?", flag,
                    nearest);
}

static bool take_long_flag(parser *line, const char *word, GError **error)
{
    size_t size = strcspn(word, "=");
    const char *attached = word[size] == '=' ? word + size + 1 : NULL;
    g_autofree char *flag = g_strndup(word, size);
    g_autofree char *name = tmk_option_fold_name(flag + 2);
    tmk_setting *setting = tmk_options_find(line->options, name);
    if (setting != NULL) {
        return take_value(line, setting, attached, error);
    }
    setting = g_str_has_prefix(name, "no-") ? tmk_options_find(line->options, name + 3) : NULL;
    if (setting != NULL && setting->option->type == TMK_OPTION_BOOL && attached == NULL) {
        return assign(setting, "false", error);
    }
    for (size_t i = 0; questions[i] != NULL; i++) {
        if (g_str_equal(name, questions[i])) {
            line->asked = (tmk_asked)(i + 1);
            return true;
        }
    }
    return fail_unknown_flag(line, flag, error);
}

static bool take_short_flag(parser *line, const char *word, GError **error)
{
    GArray *settings = line->options->settings;
    const char *attached = word[2] != '\0' ? word + 2 + (word[2] == '=') : NULL;
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));
    /* "-output" is a long flag short of a hyphen, not -o with the value "utput". */
    bool meant_long = tmk_options_find(line->options, flag + 1) != NULL && strlen(flag) > 2;
    for (guint i = settings->len; !meant_long && i-- > 0;) {
        tmk_setting *setting = &g_array_index(settings, tmk_setting, i);
        if (setting->option->letter == word[1]) {
            return take_value(line, setting, attached, error);
        }
    }
    if (g_str_equal(word, "-h")) {
        line->asked = TMK_ASKED_HELP;
        return true;
    }
    return fail_unknown_flag(line, flag, error);
}

static bool take_command(parser *line, const char *word, GError **error)
{
    if (g_str_equal(word, "help")) {
        line->asked = TMK_ASKED_HELP;
        return true;
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const tmk_command *const *command = line->options->program->commands; *command != NULL;
         command++) {
        if (g_ascii_strcasecmp((*command)->name, word) == 0) {
            tmk_options_add_command(line->options, *command);
            return true;
        }
        g_strv_builder_add(builder, (*command)->name);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *hint = tmk_did_you_mean(word, (const char *const *)names);
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "unknown command '%s'%s", word, hint);
}

static bool take_argument(parser *line, const char *word, GError **error)
{
    tmk_options *options = line->options;
    const tmk_command *command = options->command;
    if (command == NULL && options->program->commands != NULL) {
        return take_command(line, word, error);
    }
    int most = command != NULL ? command->max_arguments : 0;
    if (command == NULL || (int)options->arguments->len == most) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "unexpected argument '%s'%s", word,
                        most > 0 ? "; put quotes around an argument that has spaces or *" : "");
    }
    g_ptr_array_add(options->arguments, g_strdup(word));
    line->flags_ended = line->flags_ended || command->stops_at_argument;
    return true;
}

static bool take_word(parser *line, GError **error)
{
    const char *word = *line->next++;
    if (!line->flags_ended && g_str_equal(word, "--")) {
        line->flags_ended = true;
        return true;
    }
    if (line->flags_ended || !is_flag(word)) {
        return take_argument(line, word, error);
    }
    return word[1] == '-' ? take_long_flag(line, word, error) : take_short_flag(line, word, error);
}

bool tmk_options_read_flags(tmk_options *options, char **words, tmk_asked *asked, GError **error)
{
    parser line = {.options = options, .next = words};
    while (*line.next != NULL) {
        if (!take_word(&line, error)) {
            return false;
        }
    }
    if (line.asked == TMK_ASKED_NOTHING && *tmk_options_text(options, "generate") != '\0') {
        line.asked = TMK_ASKED_GENERATE;
    }
    *asked = line.asked;
    const tmk_command *command = options->command;
    if (line.asked == TMK_ASKED_NOTHING && command != NULL &&
        (int)options->arguments->len < command->min_arguments) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "an argument is missing: %s %s %s",
                        options->program->name, command->name, command->arguments);
    }
    return true;
}
