#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static const char *const level_names[] = {"error", "warn", "info", "debug", "trace", NULL};

static atomic_int threshold = TMK_LOG_INFO;
static atomic_bool debugging;
static GMutex lock; /* Keeps lines whole, and guards what follows. */
static int destination = STDERR_FILENO;
static const char *plain_program;

static char *expand_path(const char *pattern, GError **error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at != '%' || *++at == '%') {
            g_string_append_c(path, *at);
        } else if (*at == 'h') {
            g_string_append(path, g_get_host_name());
        } else if (*at == 'p') {
            g_string_append_printf(path, "%d", getpid());
        } else {
            g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                        "expected %%h (host), %%p (process id) or %%%% after each %% in '%s'",
                        pattern);
            return NULL;
        }
    }
    return g_strdup(path->str);
}

static bool check_path(const char *pattern, GError **error)
{
    g_autofree char *path = expand_path(pattern, error);
    return path != NULL;
}

const tmk_option tmk_log_options[] = {
    {.name = "log-level",
     .type = TMK_OPTION_ENUM,
     .initial = "info",
     .choices = level_names,
     .placeholder = "LEVEL",
     .help = "The least severe messages to log"},
    {.name = "log-file",
     .placeholder = "FILE",
     .check = check_path,
     .help = "Append the log to this file instead of stderr; %h is the host's name and %p the "
             "process id"},
    {0},
};

bool tmk_log_open(const char *path, tmk_log_level level, GError **error)
{
    int opened = STDERR_FILENO;
    if (*path != '\0') {
        g_autofree char *expanded = expand_path(path, error);
        if (expanded == NULL) {
            return false;
        }
        opened = open(expanded, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0640);
        if (opened < 0) {
            int number = errno;
            return tmk_fail(error, tmk_code_from_errno(number),
                            "cannot open the log '%s': %s; check --log-file", expanded,
                            g_strerror(number));
        }
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (destination != STDERR_FILENO) {
        close(destination);
    }
    destination = opened;
    threshold = level;
    return true;
}

const char *const tmk_log_live_names[] = {"log-level", "log-file", NULL};

bool tmk_log_configure(const tmk_options *options, GError **error)
{
    return tmk_log_open(tmk_options_text(options, "log-file"),
                        (tmk_log_level)tmk_options_int(options, "log-level"), error);
}

void tmk_log_set_debugging(bool on)
{
    debugging = on;
}

void tmk_log_set_plain(const char *program)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    plain_program = program;
}

bool tmk_log_is_enabled(tmk_log_level level)
{
    return (int)level <= threshold || (debugging && level <= TMK_LOG_DEBUG);
}

static char *format_line(int descriptor, tmk_log_level level, const char *message)
{
    g_autofree char *safe = tmk_text_for_terminal(message, -1);
    if (plain_program != NULL && descriptor == STDERR_FILENO) {
        return g_strdup_printf("%s: %s%s\n", plain_program,
                               level == TMK_LOG_WARN ? "warning: " : "", safe);
    }
    int64_t now_ns = tmk_clock_wall_ns();
    time_t seconds = now_ns / TMK_SECOND;
    struct tm fields;
    char date[32];
    size_t date_size = strftime(date, sizeof date, "%FT%T", gmtime_r(&seconds, &fields));
    return g_strdup_printf("%.*s.%03dZ %-5s %s\n", (int)date_size, date,
                           (int)(now_ns % TMK_SECOND / TMK_MS), level_names[level], safe);
}

/* With the lock held. A log that cannot be written has nowhere to say so. */
static void write_line(int descriptor, tmk_log_level level, const char *message)
{
    g_autofree char *line = format_line(descriptor, level, message);
    for (const char *rest = line; *rest != '\0';) {
        ssize_t written = write(descriptor, rest, strlen(rest));
        if (written < 0 && errno != EINTR) {
            return;
        }
        rest += MAX(written, 0);
    }
}

void tmk_log(tmk_log_level level, const char *format, ...)
{
    if (!tmk_log_is_enabled(level)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    write_line(destination, level, message);
}

int tmk_log_failure(const GError *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    write_line(destination, TMK_LOG_ERROR, error->message);
    if (destination != STDERR_FILENO) {
        write_line(STDERR_FILENO, TMK_LOG_ERROR, error->message);
    }
    return TMK_EXIT_FAILURE;
}
