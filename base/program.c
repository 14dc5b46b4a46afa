/* The start that every program shares. */
#include "base/options_private.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

static void complain(const tmk_options *options, const char *prefix, const char *message)
{
    g_autofree char *safe = tmk_text_for_terminal(message, -1);
    (void)fprintf(stderr, "%s: %s%s\n", options->program->name, prefix, safe);
}

int tmk_usage_error(const tmk_options *options, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    complain(options, "", message);
    const tmk_command *command = options->command;
    (void)fprintf(stderr, "See '%s%s%s --help'.\n", options->program->name,
                  command != NULL ? " " : "", command != NULL ? command->name : "");
    return TMK_EXIT_USAGE;
}

/* By the choice of --generate. */
static void (*const generators[])(const tmk_options *options, GString *out) = {
    tmk_options_append_manual,
    tmk_options_append_template,
    tmk_options_append_bash,
    tmk_options_append_zsh,
};

static int answer(const tmk_options *options, tmk_asked asked, FILE *stream)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (asked == TMK_ASKED_HELP) {
        tmk_options_append_help(options, text);
    } else if (asked == TMK_ASKED_CONFIG) {
        tmk_options_append_config(options, text);
    } else if (asked == TMK_ASKED_GENERATE) {
        generators[tmk_options_int(options, "generate")](options, text);
    } else {
        g_string_printf(text, "%s %s\n", options->program->name, TMK_VERSION);
    }
    if (fputs(text->str, stream) == EOF || fflush(stream) == EOF) {
        complain(options, "cannot write the output: ", g_strerror(errno));
        return TMK_EXIT_FAILURE;
    }
    return TMK_EXIT_OK;
}

static void log_warnings(const tmk_options *options, const GPtrArray *warnings)
{
    if (!tmk_options_bool(options, "warn-unused")) {
        return;
    }
    for (guint i = 0; i < warnings->len; i++) {
        tmk_log_warn("%s (--no-warn-unused silences this)", (const char *)warnings->pdata[i]);
    }
}

/* Whether the program should go on; if not, it sets *status. */
static bool start(tmk_options *options, char **words, int *status)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    tmk_asked asked = TMK_ASKED_NOTHING;
    options->words = words;
    bool read = tmk_options_read_flags(options, words, &asked, &error);
    if (read && asked != TMK_ASKED_NOTHING && asked != TMK_ASKED_CONFIG) {
        *status = answer(options, asked, stdout);
        return false;
    }
    if (!read || !tmk_options_read_variables(options, warnings, &error) ||
        !tmk_options_read_file(options, warnings, &error)) {
        *status = tmk_usage_error(options, "%s", error->message);
        return false;
    }
    if (asked == TMK_ASKED_CONFIG) {
        log_warnings(options, warnings);
        *status = answer(options, asked, stdout);
        return false;
    }
    if (options->program->commands != NULL && options->command == NULL) {
        answer(options, TMK_ASKED_HELP, stderr);
        *status = TMK_EXIT_USAGE;
        return false;
    }
    if (!tmk_log_configure(options, &error)) {
        *status = tmk_log_failure(error);
        return false;
    }
    log_warnings(options, warnings);
    return true;
}

tmk_options *tmk_program_start(const tmk_program *program, char **argv, int *status)
{
    g_autoptr(tmk_options) options = tmk_options_new(program, NULL);
    tmk_log_set_plain(program->plain_log ? program->name : NULL);
    *status = TMK_EXIT_OK;
    return start(options, argv + (*argv != NULL), status) ? g_steal_pointer(&options) : NULL;
}

/* Nobody can edit a running program's variables, and it may have unset those that are secret. */
static void keep_variables(tmk_options *fresh, const tmk_options *options)
{
    for (guint i = 0; i < options->settings->len; i++) {
        const tmk_setting *setting = &g_array_index(options->settings, tmk_setting, i);
        if (setting->source == TMK_FROM_VARIABLE) {
            tmk_options_copy(fresh, options, setting->option->name);
        }
    }
}

tmk_options *tmk_options_reread(const tmk_options *options, GError **error)
{
    g_autoptr(tmk_options) fresh = tmk_options_new(options->program, NULL);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    tmk_asked asked = TMK_ASKED_NOTHING;
    fresh->words = options->words;
    if (!tmk_options_read_flags(fresh, fresh->words, &asked, error)) {
        return NULL;
    }
    keep_variables(fresh, options);
    if (!tmk_options_read_file(fresh, warnings, error)) {
        return NULL;
    }
    log_warnings(fresh, warnings);
    return g_steal_pointer(&fresh);
}
