/* A program's options as a set of values, by name. */
#include "base/options_private.h"

#include "base/log.h"
#include "base/text.h"

/* In the order of `generators` in program.c. */
static const char *const generated[] = {"man", "config", "bash", "zsh", NULL};

static const tmk_option common_options[] = {
    {.name = "config",
     .placeholder = "FILE",
     .help = "Read options from this file instead of /etc/telemark/PROGRAM.conf"},
    {.name = "warn-unused",
     .type = TMK_OPTION_BOOL,
     .initial = "true",
     .help = "Warn of unknown keys in the config file and of unused TELEMARK_ variables"},
    {.name = "generate",
     .type = TMK_OPTION_ENUM,
     .choices = generated,
     .flag_only = true,
     .help = "Print the man page, a commented config file or a shell's completion, and exit"},
    {0},
};

static void add_table(tmk_options *options, const tmk_option *table)
{
    for (const tmk_option *option = table; option != NULL && option->name != NULL; option++) {
        tmk_setting setting = {.option = option, .origin = g_strdup("default")};
        g_autoptr(GError) error = NULL;
        if (!tmk_setting_parse(&setting, option->initial != NULL ? option->initial : "", &error)) {
            g_error("the default of '%s' is wrong: %s", option->name, error->message);
        }
        g_array_append_val(options->settings, setting);
    }
}

void tmk_options_add_command(tmk_options *options, const tmk_command *command)
{
    options->command = command;
    add_table(options, command->options);
}

tmk_options *tmk_options_new(const tmk_program *program, const tmk_command *command)
{
    tmk_options *options = g_new0(tmk_options, 1);
    options->program = program;
    options->settings = g_array_new(FALSE, FALSE, sizeof(tmk_setting));
    g_array_set_clear_func(options->settings, (GDestroyNotify)tmk_setting_clear);
    options->arguments = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(program->tables); i++) {
        add_table(options, program->tables[i]);
    }
    add_table(options, tmk_log_options);
    add_table(options, common_options);
    options->program_count = options->settings->len;
    if (command != NULL) {
        tmk_options_add_command(options, command);
    }
    return options;
}

static void copy_setting(tmk_setting *copy, const tmk_setting *original)
{
    tmk_setting_clear(copy);
    *copy = *original;
    copy->text = g_strdup(copy->text);
    copy->list = g_strdupv(copy->list);
    copy->origin = g_strdup(copy->origin);
}

void tmk_options_copy(tmk_options *options, const tmk_options *from, const char *name)
{
    copy_setting(tmk_options_find(options, name), tmk_options_find(from, name));
}

tmk_options *tmk_options_clone(const tmk_options *options)
{
    tmk_options *clone = tmk_options_new(options->program, options->command);
    for (guint i = 0; i < options->settings->len; i++) {
        copy_setting(&g_array_index(clone->settings, tmk_setting, i),
                     &g_array_index(options->settings, tmk_setting, i));
    }
    clone->words = options->words;
    for (guint i = 0; i < options->arguments->len; i++) {
        g_ptr_array_add(clone->arguments, g_strdup(options->arguments->pdata[i]));
    }
    return clone;
}

void tmk_options_free(tmk_options *options)
{
    g_array_unref(options->settings);
    g_ptr_array_unref(options->arguments);
    g_free(options);
}

char *tmk_option_fold_name(const char *name)
{
    return g_strdelimit(g_strstrip(g_ascii_strdown(name, -1)), "_", '-');
}

tmk_setting *tmk_options_find(const tmk_options *options, const char *name)
{
    for (guint i = options->settings->len; i-- > 0;) {
        tmk_setting *setting = &g_array_index(options->settings, tmk_setting, i);
        if (g_str_equal(setting->option->name, name)) {
            return setting;
        }
    }
    return NULL;
}

GStrv tmk_options_names(const tmk_options *options, bool with_flag_only)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint i = 0; i < options->settings->len; i++) {
        const tmk_option *option = g_array_index(options->settings, tmk_setting, i).option;
        if (with_flag_only || !option->flag_only) {
            g_strv_builder_add(names, option->name);
        }
    }
    return g_strv_builder_end(names);
}

bool tmk_setting_assign(tmk_setting *setting, const char *text, tmk_option_source source,
                        const char *origin, GError **error)
{
    const tmk_option *option = setting->option;
    tmk_setting parsed = {.option = option, .source = source, .origin = g_strdup(origin)};
    g_autoptr(GError) cause = NULL;
    if (!tmk_setting_parse(&parsed, text, &cause)) {
        tmk_setting_clear(&parsed);
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "bad value for %s (%s): %s", option->name,
                        origin,
                        option->secret ? "it is secret, so it is not shown" : cause->message);
    }
    if (source < setting->source) {
        tmk_setting_clear(&parsed);
    } else {
        tmk_setting_clear(setting);
        *setting = parsed;
    }
    return true;
}

static tmk_setting *find_for_user(const tmk_options *options, const char *name, GError **error)
{
    g_autofree char *folded = tmk_option_fold_name(name);
    tmk_setting *setting = tmk_options_find(options, folded);
    if (setting == NULL) {
        g_auto(GStrv) names = tmk_options_names(options, true);
        g_autofree char *hint = tmk_did_you_mean(folded, (const char *const *)names);
        g_set_error(error, TMK_ERROR, TMK_NOT_FOUND, "unknown option '%s'%s", name, hint);
    }
    return setting;
}

bool tmk_options_set(tmk_options *options, const char *name, const char *text, GError **error)
{
    tmk_setting *setting = find_for_user(options, name, error);
    return setting != NULL &&
           tmk_setting_assign(setting, text, TMK_FROM_SET, "set while running", error);
}

char *tmk_options_get(const tmk_options *options, const char *name, GError **error)
{
    const tmk_setting *setting = find_for_user(options, name, error);
    if (setting == NULL) {
        return NULL;
    }
    return g_strdup(setting->option->secret && *setting->text != '\0' ? "(secret)" : setting->text);
}

static const tmk_setting *find_known(const tmk_options *options, const char *name)
{
    const tmk_setting *setting = tmk_options_find(options, name);
    if (setting == NULL) {
        g_error("%s has no option '%s'", options->program->name, name);
    }
    return setting;
}

const char *tmk_options_text(const tmk_options *options, const char *name)
{
    return find_known(options, name)->text;
}

bool tmk_options_bool(const tmk_options *options, const char *name)
{
    return find_known(options, name)->number != 0;
}

int64_t tmk_options_int(const tmk_options *options, const char *name)
{
    return find_known(options, name)->number;
}

const char *const *tmk_options_list(const tmk_options *options, const char *name)
{
    static const char *const empty[] = {NULL};
    GStrv list = find_known(options, name)->list;
    return list != NULL ? (const char *const *)list : empty;
}

tmk_option_source tmk_options_source(const tmk_options *options, const char *name)
{
    return find_known(options, name)->source;
}

const tmk_command *tmk_options_command(const tmk_options *options)
{
    return options->command;
}

const char *const *tmk_options_arguments(const tmk_options *options)
{
    return (const char *const *)options->arguments->pdata;
}
