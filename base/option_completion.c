/* --generate bash and zsh: completion of commands, flags, choices and paths, from the tables. */
#include "base/options_private.h"

static const tmk_option questions[] = {
    {.name = "print-config", .type = TMK_OPTION_BOOL, .help = "Print the options in effect"},
    {.name = "help", .type = TMK_OPTION_BOOL, .letter = 'h', .help = "Print the options"},
    {.name = "version", .type = TMK_OPTION_BOOL, .help = "Print the version"},
    {0},
};

static void add_flags(GPtrArray *flags, const tmk_option *table)
{
    for (const tmk_option *option = table; option != NULL && option->name != NULL; option++) {
        if (!option->no_flag) {
            g_ptr_array_add(flags, (void *)option);
        }
    }
}

/* The options that have a flag: a command's own or, with NULL, the program's. */
static GPtrArray *flags_of(const tmk_options *options, const tmk_command *command)
{
    GPtrArray *flags = g_ptr_array_new();
    for (guint i = 0; command == NULL && i < options->program_count; i++) {
        const tmk_option *option = g_array_index(options->settings, tmk_setting, i).option;
        if (!option->no_flag) {
            g_ptr_array_add(flags, (void *)option);
        }
    }
    add_flags(flags, command != NULL ? command->options : questions);
    return flags;
}

static const tmk_command *const *commands_of(const tmk_options *options)
{
    static const tmk_command *const none[] = {NULL};
    return options->program->commands != NULL ? options->program->commands : none;
}

static bool names_path(const char *placeholder)
{
    return placeholder != NULL &&
           (strstr(placeholder, "FILE") != NULL || strstr(placeholder, "PATH") != NULL ||
            strstr(placeholder, "DIR") != NULL);
}

/* Entries of the array `takes`: "" for no value, "/" for a path, else a space and any choices. */
static void append_bash_flags(GString *out, const tmk_options *options, const tmk_command *command)
{
    g_autoptr(GPtrArray) flags = flags_of(options, command);
    for (guint i = 0; i < flags->len; i++) {
        const tmk_option *option = flags->pdata[i];
        g_autofree char *choices =
            option->choices != NULL ? g_strjoinv(" ", (char **)option->choices) : g_strdup("");
        const char *kind = option->type == TMK_OPTION_BOOL   ? ""
                           : names_path(option->placeholder) ? "/"
                                                             : " ";
        g_string_append_printf(out, "    [--%s]='%s%s'\n", option->name, kind, choices);
        if (option->letter != '\0') {
            g_string_append_printf(out, "    [-%c]='%s%s'\n", option->letter, kind, choices);
        }
        if (tmk_option_is_on(option)) {
            g_string_append_printf(out, "    [--no-%s]=''\n", option->name);
        }
    }
}

/* Bash parts --flag=value into three words, and a URL into more. */
static const char bash_ending[] =
    "    esac\n"
    "  done\n"
    "  local current=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "  [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "  [[ $current == = ]] && current=\n"
    "  if [[ $flag == -* && ${takes[$flag]-} ]]; then\n"
    "    words=${takes[$flag]}\n"
    "  elif [[ $current == -* || -z $words ]]; then\n"
    "    words=${!takes[*]}\n"
    "  fi\n"
    "  COMPREPLY=()\n"
    "  if [[ $words == / ]]; then\n"
    "    compopt -o default 2>/dev/null\n"
    "  else\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
    "  fi\n"
    "}\n";

void tmk_options_append_bash(const tmk_options *options, GString *out)
{
    const char *name = options->program->name;
    g_string_append_printf(out, "# Bash completion for %s\n_%s() {\n  local -A takes=(\n", name,
                           name);
    append_bash_flags(out, options, NULL);
    g_string_append(out, "  )\n  local i words='");
    for (const tmk_command *const *command = commands_of(options); *command != NULL; command++) {
        g_string_append_printf(out, " %s", (*command)->name);
    }
    g_string_append(out,
                    "'\n"
                    "  for ((i = 1; i < COMP_CWORD; i++)); do\n"
                    "    [[ ${COMP_WORDS[i - 1]} == = || ${takes[${COMP_WORDS[i - 1]:-_}]-} ]] "
                    "&& continue\n"
                    "    case ${COMP_WORDS[i]} in\n");
    for (const tmk_command *const *command = commands_of(options); *command != NULL; command++) {
        g_string_append_printf(out, "    %s) words=%s; takes+=(\n", (*command)->name,
                               names_path((*command)->arguments) ? "/" : "");
        append_bash_flags(out, options, *command);
        g_string_append(out, "    ); break ;;\n");
    }
    g_string_append_printf(out, "%scomplete -F _%s %s\n", bash_ending, name, name);
}

/* For within single quotes, with a backslash before each of `special`. */
static void append_zsh_text(GString *out, const char *text, const char *special)
{
    for (; *text != '\0'; text++) {
        if (*text == '\'') {
            g_string_append(out, "'\\'");
        } else if (strchr(special, *text) != NULL) {
            g_string_append_c(out, '\\');
        }
        g_string_append_c(out, *text);
    }
}

static void append_zsh_flag(GString *out, const tmk_option *option, const char *hyphens,
                            const char *name)
{
    bool takes_value = option->type != TMK_OPTION_BOOL;
    g_string_append_printf(out, "    '*%s%s%s[", hyphens, name, takes_value ? "=" : "");
    append_zsh_text(out, option->help, "\\[]:");
    g_string_append_c(out, ']');
    if (takes_value) {
        g_string_append_c(out, ':');
        g_autofree char *placeholder = tmk_option_placeholder(option);
        append_zsh_text(out, placeholder, "\\:");
        if (option->choices != NULL) {
            g_autofree char *choices = g_strjoinv(" ", (char **)option->choices);
            g_string_append_printf(out, ":(%s)", choices);
        } else {
            g_string_append(out, names_path(option->placeholder) ? ":_files" : ": ");
        }
    }
    g_string_append(out, "'\n");
}

static void append_zsh_flags(GString *out, const tmk_options *options, const tmk_command *command)
{
    g_autoptr(GPtrArray) flags = flags_of(options, command);
    for (guint i = 0; i < flags->len; i++) {
        const tmk_option *option = flags->pdata[i];
        append_zsh_flag(out, option, "--", option->name);
        if (option->letter != '\0') {
            append_zsh_flag(out, option, "-", (char[]){option->letter, '\0'});
        }
        if (tmk_option_is_on(option)) {
            append_zsh_flag(out, option, "--no-", option->name);
        }
    }
}

void tmk_options_append_zsh(const tmk_options *options, GString *out)
{
    const tmk_program *program = options->program;
    g_string_append_printf(out, "#compdef %s\nlocal -a flags=(\n", program->name);
    append_zsh_flags(out, options, NULL);
    if (program->commands == NULL) {
        g_string_append(out, ")\n_arguments $flags\n");
        return;
    }
    g_string_append(out, ")\nlocal -a commands=(\n");
    for (const tmk_command *const *command = program->commands; *command != NULL; command++) {
        g_string_append_printf(out, "    '%s:", (*command)->name);
        append_zsh_text(out, (*command)->summary, "\\");
        g_string_append(out, "'\n");
    }
    g_string_append(out, ")\nlocal -a names=(${commands%%:*})\n"
                         "local at=${words[(i)(${(~j:|:)names})]}\n"
                         "if ((at >= CURRENT)); then\n"
                         "  _arguments $flags '1:command:{_describe command commands}'\n"
                         "  return\n"
                         "fi\n"
                         "words=(\"${(@)words[at,-1]}\")\n"
                         "((CURRENT -= at - 1))\n"
                         "case $words[1] in\n");
    for (const tmk_command *const *command = program->commands; *command != NULL; command++) {
        g_string_append_printf(out, "  %s) flags+=(\n", (*command)->name);
        append_zsh_flags(out, options, *command);
        g_string_append_printf(out, "    '*:argument:%s') ;;\n",
                               names_path((*command)->arguments) ? "_files" : "_nothing");
    }
    g_string_append(out, "esac\n_arguments $flags\n");
}
