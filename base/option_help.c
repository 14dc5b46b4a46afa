/* --help and --print-config, from the tables. */
#include "base/options_private.h"

#include "base/text.h"

enum {
    LINE_WIDTH = 80
};

/* Breaks `text` between words, and starts each line with `margin`. */
static void append_wrapped(GString *out, const char *margin, const char *text)
{
    size_t room = LINE_WIDTH - strlen(margin);
    while (*text != '\0') {
        size_t size = strcspn(text, " ");
        while (text[size] != '\0' && size + 1 + strcspn(text + size + 1, " ") <= room) {
            size += 1 + strcspn(text + size + 1, " ");
        }
        g_string_append_printf(out, "%s%.*s\n", margin, (int)size, text);
        text += size + strspn(text + size, " ");
    }
}

char *tmk_option_spelling(const tmk_option *option)
{
    GString *out = g_string_new(NULL);
    if (option->letter != '\0') {
        g_string_append_printf(out, "-%c, ", option->letter);
    }
    g_autofree char *name =
        option->no_flag ? tmk_option_variable(option->name) : g_strconcat("--", option->name, NULL);
    g_string_append(out, name);
    if (option->type != TMK_OPTION_BOOL) {
        g_autofree char *placeholder = tmk_option_placeholder(option);
        g_string_append_printf(out, "%c%s", option->no_flag ? '=' : ' ', placeholder);
    } else if (tmk_option_is_on(option)) {
        g_string_append_printf(out, ", --no-%s", option->name);
    }
    return g_string_free(out, FALSE);
}

char *tmk_option_meaning(const tmk_option *option)
{
    bool is_bool = option->type == TMK_OPTION_BOOL;
    bool has_default = option->initial != NULL && *option->initial != '\0';
    GString *text = g_string_new(option->help);
    if (option->type == TMK_OPTION_SET) {
        g_autofree char *choices = g_strjoinv(", ", (char **)option->choices);
        g_string_append_printf(text, ". Any of %s", choices);
    }
    if (has_default && !option->secret && !(is_bool && g_str_equal(option->initial, "false"))) {
        g_string_append_printf(text, " (default: %s)", option->initial);
    }
    return g_string_free(text, FALSE);
}

static void append_option(GString *out, const tmk_option *option)
{
    g_autofree char *spelling = tmk_option_spelling(option);
    g_autofree char *meaning = tmk_option_meaning(option);
    g_string_append_printf(out, "  %s\n", spelling);
    append_wrapped(out, "        ", meaning);
}

static void append_options(GString *out, const char *title, const GArray *settings, guint first,
                           guint end)
{
    if (first < end) {
        g_string_append_printf(out, "\n%s:\n", title);
    }
    for (guint i = first; i < end; i++) {
        append_option(out, g_array_index(settings, tmk_setting, i).option);
    }
}

static void append_introduction(GString *out, const char *summary, const char *description)
{
    g_string_append(out, "\n\n");
    append_wrapped(out, "", summary != NULL ? summary : "");
    if (description != NULL) {
        g_string_append_printf(out, "\n%s%s", description,
                               g_str_has_suffix(description, "\n") ? "" : "\n");
    }
}

static void append_commands(GString *out, const tmk_program *program)
{
    g_string_append(out, "\nCommands:\n");
    for (const tmk_command *const *command = program->commands; *command != NULL; command++) {
        g_string_append_printf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    }
    g_string_append_printf(out, "\n'%s COMMAND --help' describes a command.\n", program->name);
}

/* Only their names, or they would push the command's own off the screen. */
static void append_global_flags(GString *out, const tmk_options *options)
{
    g_autoptr(GString) flags = g_string_new(NULL);
    for (guint i = 0; i < options->program_count; i++) {
        const tmk_option *option = g_array_index(options->settings, tmk_setting, i).option;
        if (!option->no_flag) {
            g_string_append_printf(flags, "--%s ", option->name);
        }
        if (tmk_option_is_on(option)) {
            g_string_append_printf(flags, "--no-%s ", option->name);
        }
    }
    g_string_append(flags, "--print-config --help --version");
    g_string_append_printf(out, "\nOptions of every command, which '%s --help' describes:\n",
                           options->program->name);
    append_wrapped(out, "  ", flags->str);
}

static void append_command_help(GString *out, const tmk_options *options)
{
    const tmk_command *command = options->command;
    g_string_append_printf(out, "%s [OPTIONS]", command->name);
    if (command->arguments != NULL) {
        g_string_append_printf(out, " %s", command->arguments);
    }
    append_introduction(out, command->summary, command->description);
    append_options(out, "Options", options->settings, options->program_count,
                   options->settings->len);
    append_global_flags(out, options);
}

void tmk_options_append_help(const tmk_options *options, GString *out)
{
    const tmk_program *program = options->program;
    g_string_append_printf(out, "Usage: %s ", program->name);
    if (options->command != NULL) {
        append_command_help(out, options);
        return;
    }
    g_string_append(out, program->commands != NULL ? "[OPTIONS] COMMAND ..." : "[OPTIONS]");
    append_introduction(out, program->summary, program->description);
    if (program->commands != NULL) {
        append_commands(out, program);
    }
    append_options(out, program->commands != NULL ? "Options of every command" : "Options",
                   options->settings, 0, options->program_count);
    g_string_append(out,
                    "  --print-config\n"
                    "        Print the options in effect, as a config file, and exit\n"
                    "  -h, --help\n"
                    "  --version\n\n"
                    "A flag (--log-level) beats its variable (TELEMARK_LOG_LEVEL), which beats\n"
                    "its key in the config file (log-level = debug).\n");
}

/* Quoted only if the file's reader would otherwise change it. */
static char *quote(const char *text)
{
    g_autofree char *safe = tmk_text_for_terminal(text, -1);
    g_autofree char *stripped = g_strstrip(g_strdup(text));
    if (g_str_equal(safe, stripped) && strpbrk(text, "#\"'") == NULL) {
        return g_strdup(text);
    }
    g_autofree char *escaped = g_strescape(text, NULL);
    return g_strdup_printf("\"%s\"", escaped);
}

static void append_setting(GString *out, const tmk_setting *setting)
{
    const tmk_option *option = setting->option;
    g_autofree char *syntax = tmk_option_syntax(option);
    g_autofree char *origin = tmk_text_for_terminal(setting->origin, -1);
    g_autofree char *help = g_strdup_printf("%s (%s).", option->help, syntax);
    g_autofree char *value = quote(setting->text);
    g_string_append_c(out, '\n');
    append_wrapped(out, "# ", help);
    g_string_append_printf(out, "# From: %s\n", origin);
    if (option->secret && *value != '\0') {
        g_string_append_printf(out, "# %s = (secret)\n", option->name);
    } else {
        g_string_append_printf(out, "%s%s =%s%s\n", g_str_equal(option->name, "config") ? "# " : "",
                               option->name, *value != '\0' ? " " : "", value);
    }
}

void tmk_options_append_config(const tmk_options *options, GString *out)
{
    g_string_append_printf(out, "# %s %s\n", options->program->name, TMK_VERSION);
    for (guint i = 0; i < options->settings->len; i++) {
        const tmk_setting *setting = &g_array_index(options->settings, tmk_setting, i);
        if (!setting->option->flag_only &&
            tmk_options_find(options, setting->option->name) == setting) {
            append_setting(out, setting);
        }
    }
}

void tmk_options_append_template(const tmk_options *options, GString *out)
{
    g_autoptr(tmk_options) defaults = tmk_options_new(options->program, NULL);
    g_string_append_printf(out,
                           "# The config file of %s. Each key shows its default: to change one,\n"
                           "# take away the # before it. --print-config shows what is in effect.\n",
                           options->program->name);
    for (guint i = 0; i < defaults->settings->len; i++) {
        const tmk_setting *setting = &g_array_index(defaults->settings, tmk_setting, i);
        const tmk_option *option = setting->option;
        if (option->flag_only || g_str_equal(option->name, "config")) {
            continue;
        }
        g_autofree char *syntax = tmk_option_syntax(option);
        g_autofree char *help = g_strdup_printf("%s (%s).", option->help, syntax);
        g_autofree char *value = quote(option->initial != NULL ? option->initial : setting->text);
        g_string_append_c(out, '\n');
        append_wrapped(out, "# ", help);
        g_string_append_printf(out, "#%s =%s%s\n", option->name, *value != '\0' ? " " : "", value);
    }
}
