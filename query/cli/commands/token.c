/* telemark token: adds, lists and revokes a collector's tokens, in its access folder. */
#include "query/cli/command.h"

#include "access/tokens.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"

static bool add(const tmk_options *options, const tmk_folder *folder, tmk_tokens *tokens,
                GError **error)
{
    g_autofree char *host = tmk_options_source(options, "bind-host") == TMK_FROM_FLAG
                                ? g_strstrip(g_strdup(tmk_options_text(options, "bind-host")))
                                : NULL;
    g_autofree char *secret =
        tmk_tokens_add(tokens, tmk_options_arguments(options)[1],
                       (tmk_role)tmk_options_int(options, "role"), host, error);
    if (secret == NULL || !tmk_tokens_write(tokens, folder, error)) {
        return false;
    }
    g_autoptr(GString) line = g_string_new(secret);
    return tmk_stdout_write(g_string_append_c(line, '\n'), error);
}

static bool revoke_token(const tmk_options *options, const tmk_folder *folder, tmk_tokens *tokens,
                         GError **error)
{
    if (!tmk_tokens_remove(tokens, tmk_options_arguments(options)[1], error) ||
        !tmk_tokens_write(tokens, folder, error)) {
        return false;
    }
    tmk_hint("Revoked. A running collector ends the token's calls within a second.");
    return true;
}

static bool list(const tmk_options *options, const tmk_folder *folder G_GNUC_UNUSED,
                 tmk_tokens *tokens, GError **error)
{
    static const tmk_output_column columns[] = {
        {.name = "name"}, {.name = "role"}, {.name = "host"}, {.name = "created"}};
    g_autoptr(tmk_output) output = tmk_output_new(tmk_format_of(options));
    tmk_output_set_columns(output, columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < tokens->all->len; i++) {
        const tmk_token *token = tokens->all->pdata[i];
        Telemark__V1__Value values[] = {tmk_sql_text(token->name),
                                        tmk_sql_text(tmk_role_names[token->role]),
                                        tmk_sql_text(token->host), tmk_sql_text(token->created)};
        if (!tmk_output_add_values(output, values, error)) {
            return false;
        }
    }
    return tmk_output_finish(output, error);
}

typedef struct {
    const char *word;
    bool takes_name;
    bool (*run)(const tmk_options *options, const tmk_folder *folder, tmk_tokens *tokens,
                GError **error);
} action;

static const action actions[] = {
    {"add", true, add}, {"list", false, list}, {"revoke", true, revoke_token}};

static bool carry_out(const tmk_options *options, const action *chosen, GError **error)
{
    g_autoptr(tmk_folder) folder = tmk_command_open_access(options, false, error);
    if (folder == NULL) {
        return false;
    }
    g_autofree char *path = tmk_folder_file(folder, TMK_ACCESS_TOKENS);
    g_autoptr(tmk_tokens) tokens = tmk_tokens_read(path, error);
    return tokens != NULL && chosen->run(options, folder, tokens, error);
}

static int run(const tmk_options *options)
{
    const char *const *words = tmk_options_arguments(options);
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (g_str_equal(words[0], actions[i].word) && actions[i].takes_name == (words[1] != NULL)) {
            g_autoptr(GError) error = NULL;
            carry_out(options, &actions[i], &error);
            return tmk_command_finish(options, error);
        }
    }
    return tmk_usage_error(options, "expected add NAME, list or revoke NAME");
}

static const tmk_option token_options[] = {
    TMK_ACCESS_OPTION,
    {.name = "role",
     .type = TMK_OPTION_ENUM,
     .initial = "publish",
     .choices = tmk_role_names,
     .flag_only = true,
     .help = "What a new token may do: publish data, read it, or everything"},
    {.name = "bind-host",
     .placeholder = "NAME",
     .flag_only = true,
     .help = "The only host that a new token may publish as"},
    {0},
};

const tmk_command tmk_command_token = {
    .name = "token",
    .arguments = "add NAME | list | revoke NAME",
    .summary = "Add, list or revoke a collector's tokens",
    .description = "Run it on the collector's host; a running collector follows at once. A new\n"
                   "token is printed once, and only its hash is kept:\n\n"
                   "  (umask 077; telemark token add web-1 --bind-host web-1 > web-1.token)",
    .options = token_options,
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run,
};
