#include "query/cli/shell.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/values.h"
#include "query/cli/completion.h"
#include "query/cli/editor.h"
#include "query/cli/interrupt.h"
#include "query/cli/lookup.h"
#include "query/cli/terminal.h"
#include "query/sql/statements.h"

#include <signal.h>

#define VOCABULARY_LIFE_NS (10 * TMK_SECOND)

typedef struct {
    tmk_target *target;
    tmk_format format;
    bool timer, quit;
    tmk_statements statements;
    GString *entry; /* The lines of the open statement. */
    tmk_vocabulary vocabulary;
    int64_t vocabulary_expires_ns;
} shell_state;

bool tmk_shell_execute(tmk_target *target, const char *statement, tmk_format format, GError **error)
{
    size_t rows = 0;
    if (!tmk_output_query(target, TMK_SQL(statement), format, &rows, error)) {
        return false;
    }
    if (rows == 0 && format == TMK_FORMAT_TABLE) {
        tmk_hint("No rows. `telemark status` shows what is stored, and for which times.");
    }
    return true;
}

static bool list_tables(shell_state *shell, const char *argument G_GNUC_UNUSED, GError **error)
{
    return tmk_output_query(
        shell->target,
        TMK_SQL("SELECT name || ifnull('(' || group_concat(\"column\", ', ') "
                "FILTER (WHERE role = 'argument') || ')', '') AS name FROM schema "
                "WHERE kind = 'table' GROUP BY schema.name ORDER BY schema.name"),
        shell->format, NULL, error);
}

static bool show_schema(shell_state *shell, const char *name, GError **error)
{
    g_auto(GStrv) names =
        tmk_target_texts(shell->target, TMK_SQL("SELECT DISTINCT name FROM schema"), error);
    const char *glob = *name != '\0' ? name : "*";
    return names != NULL && tmk_lookup_among("table", glob, names, "try .tables", error) &&
           tmk_output_query(shell->target,
                            TMK_SQL("SELECT * FROM schema WHERE name GLOB ?1", tmk_sql_glob(glob)),
                            shell->format, NULL, error);
}

static bool set_format(shell_state *shell, const char *name, GError **error)
{
    int index = 0;
    if (!tmk_parse_choice(name, tmk_format_names, &index, error)) {
        return false;
    }
    shell->format = (tmk_format)index;
    return true;
}

static bool set_timer(shell_state *shell, const char *argument, GError **error)
{
    return tmk_parse_bool(argument, &shell->timer, error);
}

static bool quit(shell_state *shell, const char *argument G_GNUC_UNUSED,
                 GError **error G_GNUC_UNUSED)
{
    shell->quit = true;
    return true;
}

static bool show_help(shell_state *shell, const char *argument, GError **error);

static const struct {
    const char *name, *argument, *help;
    bool (*run)(shell_state *shell, const char *argument, GError **error);
} dot_commands[] = {
    {".tables", "", "List the tables, with the arguments that some take", list_tables},
    {".schema", "[NAME]", "Describe a table or a function, or all of them", show_schema},
    {".format", "table|csv|json", "Choose how results are printed", set_format},
    {".timer", "on|off", "Say how long each statement took", set_timer},
    {".help", "", "Show this", show_help},
    {".quit", "", "Leave, as Ctrl-D does", quit},
    {".exit", "", "The same", quit},
};

static bool show_help(shell_state *shell G_GNUC_UNUSED, const char *argument G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dot_commands); i++) {
        tmk_hint("%-7s %-15s %s", dot_commands[i].name, dot_commands[i].argument,
                 dot_commands[i].help);
    }
    tmk_hint("End SQL with a semicolon. Tab completes, in quotes also counters and hosts.");
    tmk_hint("Ctrl-C cancels a query, and Ctrl-R searches the history.");
    return true;
}

static bool run_dot_command(shell_state *shell, char *line, GError **error)
{
    g_strstrip(g_strdelimit(line, ";\t", ' '));
    size_t length = strcspn(line, " ");
    g_autofree char *name = g_ascii_strdown(line, (gssize)length);
    for (size_t i = 0; i < G_N_ELEMENTS(dot_commands); i++) {
        if (strcmp(name, dot_commands[i].name) == 0) {
            return dot_commands[i].run(shell, g_strchug(line + length), error);
        }
    }
    g_autofree char *nearest = tmk_suggest(name, shell->vocabulary.dot_commands);
    return tmk_fail(error, TMK_NOT_FOUND, "there is no command '%s'; try %s", name,
                    nearest != NULL ? nearest : ".help");
}

static bool run_sql_line(shell_state *shell, const char *line, GError **error)
{
    for (const guchar *at = (const guchar *)line; *at != '\0'; at++) {
        g_autofree char *statement = NULL;
        if (!tmk_statements_feed(&shell->statements, *at, &statement, error)) {
            return false;
        }
        if (statement == NULL) {
            continue;
        }
        int64_t start_ns = tmk_clock_boot_ns();
        if (!tmk_shell_execute(shell->target, statement, shell->format, error)) {
            return false;
        }
        if (shell->timer) {
            g_autofree char *took = tmk_human_duration((double)(tmk_clock_boot_ns() - start_ns));
            tmk_hint("It took %s.", took);
        }
    }
    return true;
}

/* Replaces *names, leaving out any that a terminal should not be shown as they are. */
static bool load_names(tmk_target *target, const char *sql, GStrv *names, GError **error)
{
    g_auto(GStrv) found = tmk_target_texts(target, TMK_SQL(sql), error);
    if (found == NULL) {
        return false;
    }
    g_autoptr(GStrvBuilder) plain = g_strv_builder_new();
    for (char **name = found; *name != NULL; name++) {
        g_autofree char *escaped = tmk_terminal_escape(*name, -1);
        if (*escaped != '\0' && strcmp(escaped, *name) == 0) {
            g_strv_builder_add(plain, *name);
        }
    }
    g_strfreev(*names);
    *names = g_strv_builder_end(plain);
    return true;
}

static bool load_vocabulary(shell_state *shell, GError **error)
{
    shell->vocabulary_expires_ns = tmk_clock_boot_ns() + VOCABULARY_LIFE_NS;
    return load_names(shell->target,
                      "SELECT name || iif(kind = 'function', '(', '') FROM schema "
                      "UNION SELECT \"column\" FROM schema WHERE kind = 'table'",
                      &shell->vocabulary.words, error) &&
           load_names(shell->target, "SELECT name FROM streams UNION SELECT host FROM hosts",
                      &shell->vocabulary.quoted, error);
}

static GStrv complete(const char *line, size_t *typed_bytes, void *data)
{
    shell_state *shell = data;
    if (tmk_clock_boot_ns() > shell->vocabulary_expires_ns) {
        load_vocabulary(shell, NULL); /* If the collector is away, the old names will do. */
    }
    g_autofree char *text = g_strconcat(shell->entry->str, line, NULL);
    return tmk_complete(&shell->vocabulary, text, typed_bytes);
}

static void take_line(shell_state *shell, tmk_editor *editor, const char *line)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *trimmed = g_strstrip(g_strdup(line));
    g_string_append(shell->entry, line);
    if (*trimmed == '.' && !tmk_statements_is_open(&shell->statements)) {
        run_dot_command(shell, trimmed, &error);
    } else if (!run_sql_line(shell, line, &error)) {
        tmk_statements_clear(&shell->statements);
    }
    if (tmk_interrupt_is_set()) {
        (void)fputs("\nCancelled.\n", stderr);
    } else if (error != NULL && !tmk_stdout_is_closed()) {
        tmk_log_failure(error);
    }
    if (!tmk_statements_is_open(&shell->statements)) {
        if (*g_strstrip(shell->entry->str) != '\0') {
            tmk_editor_remember(editor, shell->entry->str);
        }
        g_string_truncate(shell->entry, 0);
    }
}

static void converse(shell_state *shell)
{
    g_autofree char *history =
        g_build_filename(g_get_user_state_dir(), "telemark", "history", NULL);
    g_autoptr(tmk_editor) editor = tmk_editor_new(history, complete, shell);
    tmk_interrupt_catch(SIGINT);
    tmk_hint("Telemark " TMK_VERSION " on %s", tmk_target_name(shell->target));
    tmk_hint("End SQL with a semicolon. Tab completes, .help says more, and Ctrl-D leaves.");
    while (!shell->quit && !tmk_stdout_is_closed()) {
        tmk_interrupt_clear();
        bool is_open = tmk_statements_is_open(&shell->statements);
        const char *line = tmk_editor_read(editor, is_open ? "      ... " : "telemark> ");
        if (line != NULL) {
            take_line(shell, editor, line);
            continue;
        }
        (void)fputc('\n', stderr);
        shell->quit = !tmk_interrupt_is_set();
        tmk_statements_clear(&shell->statements);
        g_string_truncate(shell->entry, 0);
    }
}

bool tmk_shell_run(tmk_target *target, tmk_format format, GError **error)
{
    const char *dot_names[G_N_ELEMENTS(dot_commands) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(dot_commands); i++) {
        dot_names[i] = dot_commands[i].name;
    }
    g_autoptr(GString) entry = g_string_new(NULL);
    shell_state shell = {
        .target = target, .format = format, .entry = entry, .vocabulary.dot_commands = dot_names};
    bool reachable = load_vocabulary(&shell, error);
    if (reachable) {
        converse(&shell);
    }
    g_strfreev(shell.vocabulary.words);
    g_strfreev(shell.vocabulary.quoted);
    tmk_statements_clear(&shell.statements);
    return reachable;
}
