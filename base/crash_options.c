/* The options about crashes, and the plan that is made of them. */
#include "base/crash_private.h"

#include "base/log.h"
#include "base/text.h"
#include "base/values.h"

#include <unistd.h>

enum {
    MAX_RECIPIENTS_BYTES = 900 /* A line of a mail may have 998. */
};

static const char *const handlings[] = {"backtrace", "freeze", "debug", "none", NULL};

/* One before each tmk_log_level. */
static const char *const trigger_levels[] = {"none", "error", "warn", NULL};

static struct {
    const char *program;
    char *host, *record_path;
} self;

static bool parse_signals(const char *text, sigset_t *signals, GError **error)
{
    sigemptyset(signals);
    g_auto(GStrv) names = tmk_parse_list(text);
    for (char **name = names; *name != NULL; name++) {
        int number;
        if (!tmk_parse_signal(*name, &number, error)) {
            return false;
        }
        switch (number) {
        case SIGSEGV:
        case SIGBUS:
        case SIGILL:
        case SIGFPE:
        case SIGABRT:
        case SIGTRAP:
        case SIGSYS:
        case SIGQUIT:
        case SIGXCPU:
            sigaddset(signals, number);
            break;
        case 0:
            break;
        default:
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "expected any of SEGV, BUS, ILL, FPE, ABRT, TRAP, SYS, QUIT and XCPU, "
                            "or none, not '%s'",
                            *name);
        }
    }
    return true;
}

static bool check_signals(const char *text, GError **error)
{
    sigset_t signals;
    return parse_signals(text, &signals, error);
}

static bool check_handling(const char *text, GError **error)
{
    return !g_str_has_suffix(text, ",none") ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "expected none alone, or a list without it");
}

static bool check_command(const char *text, GError **error)
{
    return g_shell_parse_argv(text, NULL, NULL, NULL) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "expected a program and its arguments, with every quote closed");
}

/* Some mailers take an address that starts with / or | for a file or a command. */
static bool check_recipients(const char *text, GError **error)
{
    static const char pattern[] = "\\A((\\w[\\w.+=%'-]*(@[\\w.-]+)?)(,(?2))*)?\\z";
    return (strlen(text) <= MAX_RECIPIENTS_BYTES && g_str_is_ascii(text) &&
            g_regex_match_simple(pattern, text, 0, 0)) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "expected bare addresses with commas, such as root,ops@example.org, in at most "
                    "%d bytes of ASCII",
                    MAX_RECIPIENTS_BYTES);
}

const tmk_option tmk_crash_options[] = {
    {.name = "error-signals",
     .type = TMK_OPTION_LIST,
     .initial = "SEGV,BUS,ILL,FPE,ABRT,TRAP,SYS",
     .check = check_signals,
     .help = "The signals that are handled as a crash; QUIT and XCPU may be added. none: a crash "
             "is left to the kernel"},
    {.name = "handle-errors",
     .type = TMK_OPTION_SET,
     .initial = "backtrace",
     .choices = handlings,
     .check = check_handling,
     .help = "What to do at a crash: log a backtrace, freeze until told to stop, or run "
             "--gdb-command"},
    {.name = "log-level-trigger",
     .type = TMK_OPTION_ENUM,
     .initial = "none",
     .choices = trigger_levels,
     .help = "A logged message that is at least this severe is handled as a crash, and aborts"},
    {.name = "gdb-command",
     .initial = "gdb -quiet",
     .placeholder = "COMMAND",
     .check = check_command,
     .help = "The debugger, which is given -p PID. No shell runs it"},
    {.name = "error-mail-to",
     .type = TMK_OPTION_LIST,
     .placeholder = "ADDRESS,...",
     .check = check_recipients,
     .help = "Mail each crash to these addresses"},
    {.name = "error-mail-footer", .help = "Text to end that mail with"},
    {.name = "sendmail-command",
     .initial = "/usr/sbin/sendmail",
     .placeholder = "COMMAND",
     .check = check_command,
     .help = "The mailer, which is given -t -i and the mail. No shell runs it"},
    {0},
};

static GStrv find_command(const tmk_options *options, const char *name, const char *first,
                          const char *second)
{
    g_auto(GStrv) words = NULL;
    g_shell_parse_argv(tmk_options_text(options, name), NULL, &words, NULL);
    g_autofree char *path = g_find_program_in_path(words[0]);
    if (path == NULL) {
        tmk_log_warn("cannot find the program '%s'; install it, or change --%s", words[0], name);
    }
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add(command, path != NULL ? path : words[0]);
    g_strv_builder_addv(command, (const char **)words + 1);
    g_strv_builder_add_many(command, first, second, NULL);
    return g_strv_builder_end(command);
}

static void plan_mail(tmk_crash_plan *plan, const tmk_options *options)
{
    g_autofree char *subject_host = g_strescape(self.host, NULL);
    g_autofree char *host = tmk_text_for_terminal(self.host, -1);
    g_autofree char *footer = g_utf8_make_valid(tmk_options_text(options, "error-mail-footer"), -1);
    plan->mailer = find_command(options, "sendmail-command", "-t", "-i");
    plan->mail_head = g_strdup_printf("To: %s\n"
                                      "Subject: %s crashed on %.255s\n"
                                      "Auto-Submitted: auto-generated\n"
                                      "MIME-Version: 1.0\n"
                                      "Content-Type: text/plain; charset=utf-8\n"
                                      "Content-Transfer-Encoding: 8bit\n"
                                      "\n"
                                      "Host: %s\n"
                                      "Process: %d\n"
                                      "Time: ",
                                      tmk_options_text(options, "error-mail-to"), self.program,
                                      subject_host, host, getpid());
    plan->mail_foot = *footer != '\0' ? g_strconcat("\n", footer, "\n", NULL) : g_strdup("");
}

static tmk_crash_plan *make_plan(const tmk_options *options)
{
    const char *const *handling = tmk_options_list(options, "handle-errors");
    tmk_crash_plan *plan = g_new(tmk_crash_plan, 1);
    *plan = (tmk_crash_plan){.program = self.program,
                             .record_path = self.record_path,
                             .backtrace = g_strv_contains(handling, "backtrace"),
                             .freeze = g_strv_contains(handling, "freeze"),
                             .debug = g_strv_contains(handling, "debug"),
                             .environment = g_environ_unsetenv(g_get_environ(), "TELEMARK_TOKEN")};
    parse_signals(tmk_options_text(options, "error-signals"), &plan->signals, NULL);
    if (plan->debug || plan->freeze) {
        g_autofree char *pid = g_strdup_printf("%d", getpid());
        plan->debugger = find_command(options, "gdb-command", "-p", pid);
    }
    if (*tmk_options_text(options, "error-mail-to") != '\0') {
        plan_mail(plan, options);
    }
    return plan;
}

static void free_plan(tmk_crash_plan *plan)
{
    g_strfreev(plan->debugger);
    g_strfreev(plan->mailer);
    g_strfreev(plan->environment);
    g_free(plan->mail_head);
    g_free(plan->mail_foot);
    g_free(plan);
}

static bool apply(void *data G_GNUC_UNUSED, const tmk_options *options,
                  GError **error G_GNUC_UNUSED)
{
    tmk_crash_plan *old = tmk_crash_follow(make_plan(options));
    g_clear_pointer(&old, free_plan);
    int64_t trigger = tmk_options_int(options, "log-level-trigger");
    tmk_log_set_trigger((tmk_log_level)MAX(trigger - 1, 0),
                        trigger > 0 ? tmk_crash_of_message : NULL);
    return true;
}

bool tmk_crash_watch(tmk_controls *controls, const char *program, const char *host,
                     const char *record_path, GError **error)
{
    static const char *const names[] = {
        "error-signals", "handle-errors",     "log-level-trigger", "gdb-command",
        "error-mail-to", "error-mail-footer", "sendmail-command",  NULL};
    static const tmk_live_part part = {.names = names, .apply = apply};
    self.program = program;
    self.host = g_strdup(*host != '\0' ? host : g_get_host_name());
    self.record_path = g_strdup(record_path);
    g_autoptr(tmk_options) options = tmk_controls_options(controls);
    tmk_controls_add_part(controls, &part, NULL);
    return tmk_crash_prepare(error) && apply(NULL, options, error);
}
