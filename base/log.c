#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum {
    LEAST_TOKEN_DIGITS = 16
};

static const char *const level_names[] = {"error", "warn", "info", "debug", "trace", NULL};

static atomic_int threshold = TMK_LOG_INFO;
static atomic_bool debugging;
static atomic_size_t message_bytes = SIZE_MAX, data_bytes;
static atomic_int trigger_level;
static _Atomic(tmk_log_trigger) trigger;
static GMutex lock; /* Keeps lines whole, and guards what follows. */
static atomic_int destination = STDERR_FILENO;
static int file = -1; /* Never closed, so that a crash cannot be written to some other file. */
static const char *plain_program;

char *tmk_expand_path(const char *pattern, GError **error)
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
    g_autofree char *path = tmk_expand_path(pattern, error);
    return path != NULL;
}

const tmk_option tmk_log_options[] = {
    {.name = "log-level",
     .type = TMK_OPTION_ENUM,
     .initial = "info",
     .choices = level_names,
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
        g_autofree char *expanded = tmk_expand_path(path, error);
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
    if (*path != '\0' && file < 0) {
        file = opened;
    } else if (*path != '\0') {
        dup3(opened, file, O_CLOEXEC);
        close(opened);
    }
    destination = *path != '\0' ? file : STDERR_FILENO;
    threshold = level;
    return true;
}

bool tmk_log_configure(const tmk_options *options, GError **error)
{
    return tmk_log_open(tmk_options_text(options, "log-file"),
                        (tmk_log_level)tmk_options_int(options, "log-level"), error);
}

void tmk_log_set_debugging(bool on)
{
    debugging = on;
}

void tmk_log_set_sizes(size_t message_size, size_t data_size)
{
    message_bytes = message_size;
    data_bytes = data_size;
}

void tmk_log_set_trigger(tmk_log_level level, tmk_log_trigger function)
{
    trigger_level = level;
    trigger = function;
}

int tmk_log_descriptor(void)
{
    return destination;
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

/* Someone may paste a token into a query or a mark. Its form is access/tokens.h's. */
static void hide_tokens(char *bytes, size_t size)
{
    char *end = bytes + size;
    for (char *at = bytes; (at = memmem(at, (size_t)(end - at), "tmk_", 4)) != NULL;) {
        char *digits = at + 4;
        for (at = digits; at < end && g_ascii_isxdigit(*at); at++) {
        }
        if (at - digits >= LEAST_TOKEN_DIGITS) {
            memset(digits, '*', (size_t)(at - digits));
        }
    }
}

static char *make_safe(const char *message, size_t limit)
{
    g_autofree char *safe = tmk_text_for_terminal(message, -1);
    size_t size = strlen(safe);
    hide_tokens(safe, size);
    if (size <= limit) {
        return g_steal_pointer(&safe);
    }
    size_t kept = (size_t)(g_utf8_find_prev_char(safe, safe + limit + 1) - safe);
    return g_strdup_printf("%.*s... (%zu more bytes)", (int)kept, safe, size - kept);
}

G_GNUC_PRINTF(1, 0) static char *print_safely(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    return make_safe(message, message_bytes);
}

static char *format_line(int descriptor, tmk_log_level level, const char *safe)
{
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
static void write_line(int descriptor, tmk_log_level level, const char *safe)
{
    g_autofree char *line = format_line(descriptor, level, safe);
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
    g_autofree char *safe = print_safely(format, arguments);
    va_end(arguments);
    g_mutex_lock(&lock);
    write_line(destination, level, safe);
    g_mutex_unlock(&lock);
    tmk_log_trigger function = trigger;
    if (function != NULL && (int)level <= trigger_level) {
        function(safe);
    }
}

static void append_hex(GString *out, const void *data, size_t size, size_t shown)
{
    size_t searched = MIN(size, shown + LEAST_TOKEN_DIGITS);
    g_autofree char *copy = g_memdup2(data, searched);
    hide_tokens(copy, searched);
    g_string_append(out, ": ");
    for (size_t i = 0; i < shown; i++) {
        g_string_append_printf(out, "%02x", (unsigned char)copy[i]);
    }
    g_string_append(out, shown < size ? "..." : "");
}

void tmk_log_payload(const void *data, size_t size, const char *format, ...)
{
    size_t wanted = data_bytes;
    tmk_log_level level = wanted > 0 ? TMK_LOG_DEBUG : TMK_LOG_TRACE;
    if (!tmk_log_is_enabled(level)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *safe = print_safely(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(safe);
    g_string_append_printf(line, ", %zu bytes", size);
    if (wanted > 0 && size > 0) {
        append_hex(line, data, size, MIN(size, wanted));
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    write_line(destination, level, line->str);
}

int tmk_log_failure(const GError *error)
{
    g_autofree char *safe = make_safe(error->message, SIZE_MAX);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    write_line(destination, TMK_LOG_ERROR, safe);
    if (destination != STDERR_FILENO) {
        write_line(STDERR_FILENO, TMK_LOG_ERROR, safe);
    }
    return TMK_EXIT_FAILURE;
}
