/* telemark secure: the certificate and the first tokens of a collector, and how to use them. */
#include "query/cli/command.h"

#include "access/authority.h"
#include "access/tokens.h"
#include "base/text.h"
#include "base/text_file.h"
#include "query/cli/terminal.h"

/* The first tokens, by role. */
static const char *const token_names[] = {"agent", "reader", "admin"};

/* Only once, so that a token which was revoked does not come back. The hashes are written last: a
 * run that is cut short is done again. */
static bool make_tokens(const tmk_folder *folder, const tmk_folder *out, GError **error)
{
    g_autoptr(tmk_tokens) tokens = tmk_tokens_new();
    for (unsigned role = 0; role < G_N_ELEMENTS(token_names); role++) {
        g_autofree char *secret = tmk_tokens_add(tokens, token_names[role], role, NULL, error);
        g_autofree char *file = g_strconcat(token_names[role], ".token", NULL);
        g_autofree char *line = g_strconcat(secret ?: "", "\n", NULL);
        if (secret == NULL || !tmk_folder_write(out, file, line, TMK_MODE_SECRET, error)) {
            return false;
        }
    }
    return tmk_tokens_write(tokens, folder, error);
}

static bool copy_authority(const tmk_folder *folder, const tmk_folder *out, GError **error)
{
    g_autofree char *path = tmk_folder_file(folder, TMK_ACCESS_AUTHORITY);
    g_autofree char *text = tmk_text_file_read(path, "the certificate file", error);
    return text != NULL &&
           tmk_folder_write(out, TMK_ACCESS_AUTHORITY, text, TMK_MODE_PUBLIC, error);
}

static GStrv wanted_names(const tmk_options *options)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    const char *const *given = tmk_options_arguments(options);
    g_strv_builder_addv(names, (const char **)given);
    g_strv_builder_add_many(names, "localhost", "127.0.0.1", NULL);
    return g_strv_builder_end(names);
}

static void append_commands(GString *text, const tmk_folder *folder, const tmk_folder *out,
                            const char *name, int port)
{
    g_autofree char *access = tmk_text_for_shell(folder->path);
    g_autofree char *plain_url = g_strdup_printf(
        strchr(name, ':') != NULL ? "tls+tcp://[%s]:%d" : "tls+tcp://%s:%d", name, port);
    g_autofree char *url = tmk_text_for_shell(plain_url);
    g_string_append_printf(
        text,
        "\nOn this host:\n"
        "  telemark-collector --access %s --listen %s:%d\n"
        "\nOn each host to record, with ca.pem and agent.token from %s:\n"
        "  telemark-agent --collector %s --tls-ca ca.pem --token-file agent.token\n"
        "\nTo ask, with ca.pem and reader.token (or admin.token, which may do everything):\n"
        "  telemark --collector %s --tls-ca ca.pem --token-file reader.token status\n"
        "\nThe collector keeps only the tokens' hashes, so move the .token files away.\n"
        "`telemark token --help` shows how to add more, bind one to a host, and revoke them.\n",
        access, strchr(name, ':') != NULL ? "'tls+tcp://[::]'" : "tls+tcp://0.0.0.0", port,
        out->path, url, url);
}

static tmk_folder *open_out(const tmk_options *options, const tmk_folder *folder, GError **error)
{
    const char *given = tmk_options_text(options, "output");
    g_autofree char *path = *given != '\0' ? g_strdup(given) : tmk_folder_file(folder, "clients");
    if (tmk_folder_is(folder, path)) {
        g_set_error(error, TMK_USAGE_ERROR, 0, "--output must be another folder than --access");
        return NULL;
    }
    return tmk_folder_open(path, true, error);
}

static bool secure(const tmk_options *options, GError **error)
{
    g_autoptr(tmk_folder) folder = tmk_command_open_access(options, true, error);
    g_autoptr(tmk_folder) out = folder != NULL ? open_out(options, folder, error) : NULL;
    if (out == NULL) {
        return false;
    }
    bool had_certificate = tmk_folder_has(folder, TMK_ACCESS_CERTIFICATE);
    bool had_tokens = tmk_folder_has(folder, TMK_ACCESS_TOKENS);
    bool issued;
    g_auto(GStrv) wanted = wanted_names(options);
    g_auto(GStrv) names = tmk_authority_provide(folder, (const char **)wanted, &issued, error);
    if (names == NULL || !copy_authority(folder, out, error) ||
        (!had_tokens && !make_tokens(folder, out, error))) {
        return false;
    }
    g_autofree char *listed = g_strjoinv(", ", names);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    "%s for: %s\n"
                    "Clients must dial one of those. To add one, run this again with it.\n%s\n",
                    !issued           ? "Kept the certificate"
                    : had_certificate ? "Send HUP to the collector, which has a new certificate"
                                      : "Made a certificate",
                    listed,
                    had_tokens ? "Kept the tokens." : "Made the tokens agent, reader and admin.");
    append_commands(text, folder, out, names[0], (int)tmk_options_int(options, "port"));
    return tmk_stdout_write(text, error);
}

static int run(const tmk_options *options)
{
    g_autoptr(GError) error = NULL;
    secure(options, &error);
    return tmk_command_finish(options, error);
}

static const tmk_option secure_options[] = {
    TMK_ACCESS_OPTION,
    {.name = "output",
     .letter = 'o',
     .placeholder = "DIR",
     .flag_only = true,
     .help = "Where to put the files for agents and users. Empty: clients, in --access"},
    {.name = "port",
     .type = TMK_OPTION_NUMBER,
     .initial = "7470",
     .minimum = 1,
     .maximum = UINT16_MAX,
     .flag_only = true,
     .help = "The port in the commands that it prints"},
    {0},
};

const tmk_command tmk_command_secure = {
    .name = "secure",
    .arguments = "NAME...",
    .summary = "Make a collector's certificate and tokens, and say how to use them",
    .description =
        "Run it on the collector's host. Each NAME is a DNS name or an IP address by\n"
        "which other hosts will dial it, as in:\n\n"
        "  telemark secure --access /var/lib/telemark/access collector.example.com\n\n"
        "It is safe to run again: it adds names, renews a certificate in its last year,\n"
        "and keeps the authority and the tokens.",
    .options = secure_options,
    .min_arguments = 1,
    .max_arguments = -1,
    .run = run,
};
