/* What the files behind base/crash.h share. Whatever runs after a crash is async-signal-safe: it
 * takes no lock and no memory, so all that it needs is made beforehand. */
#pragma once

#include "base/crash.h"

#include <signal.h>

typedef struct {
    const char *program, *record_path; /* They last as the process does. */
    sigset_t signals;
    bool backtrace, freeze, debug;
    GStrv debugger;    /* Whole command lines, whose first word is a path. Or NULL. */
    GStrv mailer;      /* NULL for no mail. */
    GStrv environment; /* Theirs. */
    char *mail_head, *mail_foot;
} tmk_crash_plan;

/* crash.c */

bool tmk_crash_prepare(GError **error);

/* Takes the plan, and gives back the one that it replaces, or NULL. */
tmk_crash_plan *tmk_crash_follow(tmk_crash_plan *plan);

/* A tmk_log_trigger. */
G_GNUC_NORETURN void tmk_crash_of_message(const char *message);

/* crash_report.c */

bool tmk_crash_report_prepare(GError **error);

/* Logs and records the cause: `info`, or else the message that was logged. */
void tmk_crash_report_cause(const tmk_crash_plan *plan, const siginfo_t *info, const char *logged);
void tmk_crash_report_backtrace(void);
void tmk_crash_report_close(void);

/* Logs a line, which ends with a line feed. */
void tmk_crash_report_note(const char *note);

/* A descriptor that reads the whole mail. */
int tmk_crash_report_mail(const tmk_crash_plan *plan);

/* crash_stacks.c */

/* Gives this thread, and each one that starts later, a stack to handle its overflow on. */
void tmk_crash_give_stacks(void);
