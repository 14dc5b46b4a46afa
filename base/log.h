/* The levelled log: one line for each message, on stderr until it is opened elsewhere. Control
 * characters in a message are escaped and tokens hidden, so foreign text can be passed as it is.
 *
 * Threads: any, but not signal handlers. A call waits for its write. */
#pragma once

#include "base/options.h"

typedef enum {
    TMK_LOG_ERROR,
    TMK_LOG_WARN,
    TMK_LOG_INFO,
    TMK_LOG_DEBUG,
    TMK_LOG_TRACE
} tmk_log_level;

/* log-level and log-file. Every program has them: tmk_options_new adds this table. */
extern const tmk_option tmk_log_options[];

/* Appends to the file `path`, in which %h is the host's name, %p the process id and %% a percent
 * sign, or writes to stderr if `path` is empty. On failure the log stays as it was. */
bool tmk_log_open(const char *path, tmk_log_level level, GError **error);

/* Opens the log as the options say. */
bool tmk_log_configure(const tmk_options *options, GError **error);

/* Longer messages are cut, and so much of a payload is shown. At first: no limit, and nothing. */
void tmk_log_set_sizes(size_t message_size, size_t data_size);

/* `function`, unless it is NULL, gets each message of at least `level` once that is written. */
typedef void (*tmk_log_trigger)(const char *message);
void tmk_log_set_trigger(tmk_log_level level, tmk_log_trigger function);

/* Where the log goes now. A signal handler may call this. */
int tmk_log_descriptor(void);

/* While it is on, debug messages are logged whatever the level. */
void tmk_log_set_debugging(bool on);

/* For a tool that people run by hand: lines on stderr read "PROGRAM: warning: ...", with no time.
 */
void tmk_log_set_plain(const char *program);

/* Fills in %h, %p and %%, as for the log's file. The caller owns the result. */
char *tmk_expand_path(const char *pattern, GError **error);

bool tmk_log_is_enabled(tmk_log_level level);
void tmk_log(tmk_log_level level, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define tmk_log_error(...) tmk_log(TMK_LOG_ERROR, __VA_ARGS__)
#define tmk_log_warn(...) tmk_log(TMK_LOG_WARN, __VA_ARGS__)
#define tmk_log_info(...) tmk_log(TMK_LOG_INFO, __VA_ARGS__)
#define tmk_log_debug(...) tmk_log(TMK_LOG_DEBUG, __VA_ARGS__)
#define tmk_log_trace(...) tmk_log(TMK_LOG_TRACE, __VA_ARGS__)

/* Logs a message that was sent or received: at trace, or at debug if its bytes are to be shown. */
void tmk_log_payload(const void *data, size_t size, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Logs why the program cannot do as it was told: whole, on stderr too if the log is a file, and
 * without the trigger. Gives TMK_EXIT_FAILURE. */
int tmk_log_failure(const GError *error);
