/* Options. One table row gives an option its flag (--log-level), its variable (TELEMARK_LOG_LEVEL),
 * its config-file key (log-level), its default and its help. docs/options.md is the user's view.
 *
 *     static const tmk_option table[] = {
 *         {.name = "interval", .type = TMK_OPTION_DURATION, .initial = "1s",
 *          .minimum = 10 * TMK_MS, .help = "How often to read"},
 *         {0},
 *     };
 *     static const tmk_program program = {.name = "telemark-x", .tables = {table}};
 *
 *     int status;
 *     g_autoptr(tmk_options) options = tmk_program_start(&program, argv, &status);
 *     if (options == NULL) {
 *         return status;
 *     }
 *     int64_t interval_ns = tmk_options_int(options, "interval");
 *
 * Threads: any number may read at once while none sets. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    TMK_EXIT_OK = 0,
    TMK_EXIT_FAILURE = 1,
    TMK_EXIT_USAGE = 2
};

/* base/values.h has each type's syntax. */
typedef enum {
    TMK_OPTION_TEXT,     /* Read it with tmk_options_text. */
    TMK_OPTION_GLOB,     /* tmk_options_text */
    TMK_OPTION_BOOL,     /* tmk_options_bool. Its flags are --name, --no-name and --name=VALUE. */
    TMK_OPTION_NUMBER,   /* tmk_options_int */
    TMK_OPTION_SIZE,     /* tmk_options_int: bytes. */
    TMK_OPTION_DURATION, /* tmk_options_int: nanoseconds. */
    TMK_OPTION_SIGNAL,   /* tmk_options_int */
    TMK_OPTION_ENUM,     /* tmk_options_int: the index in `choices`. Or tmk_options_text. */
    TMK_OPTION_SET,      /* tmk_options_int: bit N for `choices[N]`. Or tmk_options_list. */
    TMK_OPTION_LIST,     /* tmk_options_list. Repeating its flag, or a set's, adds to it. */
} tmk_option_type;

/* A table ends with {0}. */
typedef struct {
    const char *name; /* Lower case, with hyphens. */
    tmk_option_type type;
    char letter;             /* Its short flag. Optional. */
    bool secret;             /* Its value is never printed. */
    bool flag_only;          /* No variable and no key: it belongs to one run, as --once does. */
    bool no_flag;            /* For a secret: every user of a host can read a command line. */
    bool needs_unit;         /* Of a duration, where seconds are not what a bare number means. */
    const char *initial;     /* The default, as a user would write it. NULL: empty, 0 or false. */
    const char *help;        /* A sentence or two, without the last full stop. */
    const char *placeholder; /* Stands for the value in the help, such as "FILE". Optional. */
    const char *const *choices; /* Of an enum or a set. Ends with NULL. */
    int64_t minimum;            /* Of a number, size or duration. */
    int64_t maximum;            /* 0: none. */
    /* Refuses a value that is of the right type but still wrong, with the expected syntax. It is
     * given the value as tmk_options_text would give it. Optional. */
    bool (*check)(const char *text, GError **error);
} tmk_option;

typedef struct tmk_options tmk_options;

/* The word after the program's name, such as `query`. */
typedef struct {
    const char *name;
    const char *arguments;     /* For the usage line, such as "[GLOB]". Optional. */
    const char *summary;       /* One line. */
    const char *description;   /* More for its --help, printed as it is. Optional. */
    const tmk_option *options; /* Its own, which follow its name. Optional. */
    int min_arguments;
    int max_arguments;                      /* -1: any number. */
    bool stops_at_argument;                 /* From its first argument on, nothing is a flag. */
    int (*run)(const tmk_options *options); /* For the program to call; gives the exit status. */
} tmk_command;

enum {
    TMK_MAX_OPTION_TABLES = 16
};

typedef struct {
    const char *name;
    const char *summary;
    const char *description; /* More for --help, printed as it is. Optional. */
    const tmk_option *tables[TMK_MAX_OPTION_TABLES];
    const tmk_command *const *commands; /* Ends with NULL. With none it takes no arguments. */
    bool plain_log;                     /* See tmk_log_set_plain. */
} tmk_program;

/* A program's standard start: reads the flags, the environment and the config file, opens the log,
 * and logs any warnings. It gives NULL when the program should exit with *status, having answered
 * --help, --version or --print-config, or having said what is wrong. `argv` is main's. */
tmk_options *tmk_program_start(const tmk_program *program, char **argv, int *status);

/* The defaults of the program's tables, of the options that every program has, and of `command`,
 * which may be NULL. `program` and `command` must outlive the result. */
tmk_options *tmk_options_new(const tmk_program *program, const tmk_command *command);
tmk_options *tmk_options_clone(const tmk_options *options);
void tmk_options_free(tmk_options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_options, tmk_options_free)

/* Where a value came from, weakest first. */
typedef enum {
    TMK_FROM_DEFAULT,
    TMK_FROM_FILE,
    TMK_FROM_VARIABLE,
    TMK_FROM_FLAG,
    TMK_FROM_SET,
} tmk_option_source;

/* For names that users give. An unknown one fails with TMK_NOT_FOUND and the nearest name. A bad
 * value fails with TMK_INVALID_ARGUMENT and the expected syntax, and the old one stays. */
bool tmk_options_set(tmk_options *options, const char *name, const char *text, GError **error);

/* A name as typed, in lower case and with hyphens for underscores. The caller owns the result. */
char *tmk_option_fold_name(const char *name);

/* As it may be shown: a secret is "(secret)". The caller owns the result. */
char *tmk_options_get(const tmk_options *options, const char *name, GError **error);

/* For names in our code: an unknown one is a bug. Results are borrowed until the option is set, and
 * are never NULL. tmk_options_text gives any type, in its canonical spelling. */
const char *tmk_options_text(const tmk_options *options, const char *name);
bool tmk_options_bool(const tmk_options *options, const char *name);
int64_t tmk_options_int(const tmk_options *options, const char *name);
const char *const *tmk_options_list(const tmk_options *options, const char *name);
tmk_option_source tmk_options_source(const tmk_options *options, const char *name);

/* The command that was named, and the arguments that followed it, ending with NULL. */
const tmk_command *tmk_options_command(const tmk_options *options);
const char *const *tmk_options_arguments(const tmk_options *options);

/* Says on stderr what is wrong and where the help is, and gives TMK_EXIT_USAGE. */
int tmk_usage_error(const tmk_options *options, const char *format, ...) G_GNUC_PRINTF(2, 3);
