/* --generate man: a program's page in man(7)'s macros, from its tables. */
#include "base/options_private.h"

/* One or more lines that roff takes as text alone. */
static void append_text(GString *out, const char *text)
{
    for (const char *next = text; *next != '\0'; next = g_utf8_next_char(next)) {
        gunichar letter = g_utf8_get_char(next);
        if (letter == '.' && out->str[out->len - 1] == '\n') {
            g_string_append(out, "\\&.");
        } else if (letter == ',' && g_ascii_isalpha(next[1])) {
            g_string_append(out, ",\\:"); /* A long list may break here. */
        } else if (letter == '-') {
            g_string_append(out, "\\-");
        } else if (letter > '~' || strchr("\\'`\"^~", *next) != NULL) {
            g_string_append_printf(out, "\\[u%04X]", letter);
        } else {
            g_string_append_c(out, *next);
        }
    }
    if (out->str[out->len - 1] != '\n') {
        g_string_append_c(out, '\n');
    }
}

static void append_description(GString *out, const char *summary, const char *description)
{
    append_text(out, summary);
    if (description != NULL) {
        g_string_append(out, ".PP\n.nf\n");
        append_text(out, description);
        g_string_append(out, ".fi\n");
    }
}

static void append_item(GString *out, const char *tag, const char *text)
{
    g_string_append(out, ".TP\n.B\n");
    append_text(out, tag);
    append_text(out, text);
}

static void append_option(GString *out, const tmk_option *option)
{
    g_autofree char *spelling = tmk_option_spelling(option);
    g_autofree char *meaning = tmk_option_meaning(option);
    append_item(out, spelling, meaning);
}

static void append_command(GString *out, const tmk_program *program, const tmk_command *command)
{
    g_autofree char *usage =
        g_strjoin(" ", program->name, command->name, "[OPTIONS]", command->arguments, NULL);
    g_string_append(out, ".SS\n");
    append_text(out, usage);
    append_description(out, command->summary, command->description);
    for (const tmk_option *option = command->options; option != NULL && option->name != NULL;
         option++) {
        append_option(out, option);
    }
}

static void append_ending(GString *out, const tmk_program *program)
{
    g_autofree char *config = g_strdup_printf("/etc/telemark/%s.conf", program->name);
    g_string_append(out, ".SH ENVIRONMENT\n");
    append_text(out, "A flag (--log-level) beats its variable (TELEMARK_LOG_LEVEL), which beats\n"
                     "its key in the config file (log-level = debug).");
    g_string_append(out, ".SH FILES\n");
    append_item(out, config, "The config file, if it exists: lines of key = value");
    g_string_append(out, ".SH EXIT STATUS\n"
                         "0 for success, 1 for failure and 2 for wrong usage.\n"
                         ".SH SEE ALSO\n"
                         ".BR telemark (1),\n"
                         ".BR telemark\\-agent (1),\n"
                         ".BR telemark\\-collector (1)\n"
                         ".PP\n"
                         "The whole manual is in share/doc/telemark, such as "
                         "/usr/share/doc/telemark.\n");
}

void tmk_options_append_manual(const tmk_options *options, GString *out)
{
    const tmk_program *program = options->program;
    g_autofree char *title = g_ascii_strup(program->name, -1);
    g_autofree char *name = g_strconcat(program->name, " - ", program->summary, NULL);
    g_autofree char *usage = g_strconcat(program->name, " [OPTIONS]",
                                         program->commands != NULL ? " COMMAND ..." : "", NULL);
    g_string_append_printf(out, ".TH %s 1 \"\" \"Telemark %s\"\n.nh\n.ad l\n.SH NAME\n", title,
                           TMK_VERSION);
    append_text(out, name);
    g_string_append(out, ".SH SYNOPSIS\n");
    append_text(out, usage);
    g_string_append(out, ".SH DESCRIPTION\n");
    append_description(out, program->summary, program->description);
    g_string_append(out, ".SH OPTIONS\n");
    for (guint i = 0; i < options->program_count; i++) {
        append_option(out, g_array_index(options->settings, tmk_setting, i).option);
    }
    append_item(out, "--print-config", "Print the options in effect, as a config file, and exit");
    append_item(out, "-h, --help", "Print the options, and exit");
    append_item(out, "--version", "Print the version, and exit");
    if (program->commands != NULL) {
        g_string_append(out, ".SH COMMANDS\n");
        for (const tmk_command *const *command = program->commands; *command != NULL; command++) {
            append_command(out, program, *command);
        }
    }
    append_ending(out, program);
}
