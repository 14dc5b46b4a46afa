/* What the files behind base/options.h share. */
#pragma once

#include "base/options.h"

typedef struct {
    const tmk_option *option;
    char *text; /* Canonical. */
    int64_t number;
    GStrv list;
    tmk_option_source source;
    char *origin; /* For people: "default", "flag --store", "/etc/x.conf line 3". */
} tmk_setting;

struct tmk_options {
    const tmk_program *program;
    const tmk_command *command;
    GArray *settings;     /* tmk_setting: the program's, then the command's. */
    guint program_count;  /* How many are the program's. */
    GPtrArray *arguments; /* Ends with NULL. */
    char **words;         /* Borrowed from main, for a reload. NULL if it was not started so. */
};

/* option_types.c */

/* Fills in the text, number and list of a setting that has only its option. */
bool tmk_setting_parse(tmk_setting *setting, const char *text, GError **error);
void tmk_setting_clear(tmk_setting *setting);

/* Such as "duration, at least 10ms". */
char *tmk_option_syntax(const tmk_option *option);

/* Such as "DURATION", or an enum's "csv|json". */
char *tmk_option_placeholder(const tmk_option *option);

/* Whether it is a bool whose default is true, so that --no-NAME is worth showing. */
bool tmk_option_is_on(const tmk_option *option);

/* options.c */

void tmk_options_add_command(tmk_options *options, const tmk_command *command);

/* By a folded name; NULL if there is none. A command's option hides the program's. */
tmk_setting *tmk_options_find(const tmk_options *options, const char *name);

GStrv tmk_options_names(const tmk_options *options, bool with_flag_only);

/* Checks `text`, and takes it unless the value is from a stronger source. */
bool tmk_setting_assign(tmk_setting *setting, const char *text, tmk_option_source source,
                        const char *origin, GError **error);

/* Takes one option's value from other options of the same program. */
void tmk_options_copy(tmk_options *options, const tmk_options *from, const char *name);

/* program.c */

/* Reads the config file again, under the same flags and variables, and logs any warnings. */
tmk_options *tmk_options_reread(const tmk_options *options, GError **error);

/* option_flags.c */

typedef enum {
    TMK_ASKED_NOTHING,
    TMK_ASKED_HELP,
    TMK_ASKED_VERSION,
    TMK_ASKED_CONFIG,
    TMK_ASKED_GENERATE
} tmk_asked;

/* Reads the flags, the command and its arguments. `words` does not hold the program's name. */
bool tmk_options_read_flags(tmk_options *options, char **words, tmk_asked *asked, GError **error);

/* option_sources.c. Both add to `warnings` what they did not know. */

bool tmk_options_read_variables(tmk_options *options, GPtrArray *warnings, GError **error);
bool tmk_options_read_file(tmk_options *options, GPtrArray *warnings, GError **error);

/* A config file's value, without its quotes or its comment. NULL if a quote is not closed, or text
 * follows it. */
char *tmk_option_unquote(const char *text);

/* Such as TELEMARK_LOG_LEVEL. */
char *tmk_option_variable(const char *name);

/* option_names.c */

/* Every name that some part of Telemark reads from the environment. Ends with NULL. */
extern const char *const tmk_option_names[];

/* option_help.c */

void tmk_options_append_help(const tmk_options *options, GString *out);
void tmk_options_append_config(const tmk_options *options, GString *out);

/* A config file of the defaults, all commented out. */
void tmk_options_append_template(const tmk_options *options, GString *out);

/* Such as "-o, --output FILE". */
char *tmk_option_spelling(const tmk_option *option);

/* Its help, with a set's choices and its default. */
char *tmk_option_meaning(const tmk_option *option);

/* option_manual.c */

void tmk_options_append_manual(const tmk_options *options, GString *out);

/* option_completion.c */

void tmk_options_append_bash(const tmk_options *options, GString *out);
void tmk_options_append_zsh(const tmk_options *options, GString *out);
