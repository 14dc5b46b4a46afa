/* telemark call: any method of any server, found by reflection, with JSON in and out. */
#include "query/cli/command.h"

#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "rpc/transcode.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_REQUEST_BYTES = 64 << 20
};

static const tmk_option call_options[] = {
    {.name = "describe",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Show the method's messages instead of calling it"},
    {.name = "defaults",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Also print the fields that are zero or empty"},
    {.name = "metadata",
     .type = TMK_OPTION_LIST,
     .placeholder = "KEY=VALUE,...",
     .secret = true,
     .flag_only = true,
     .help = "Metadata to send with the call"},
    {.name = "timeout",
     .type = TMK_OPTION_DURATION,
     .flag_only = true,
     .help = "Give up after so long; 0 for never"},
    {0},
};

static bool list_methods(const tmk_rpc_catalog *catalog, tmk_format format, GError **error)
{
    static const tmk_output_column columns[] = {
        {.name = "method"}, {.name = "kind"}, {.name = "request"}, {.name = "response"}};
    g_autoptr(tmk_output) output = tmk_output_new(format);
    tmk_output_set_columns(output, columns, G_N_ELEMENTS(columns));
    const GPtrArray *methods = tmk_rpc_catalog_methods(catalog);
    for (unsigned i = 0; i < methods->len; i++) {
        const tmk_rpc_signature *method = methods->pdata[i];
        Telemark__V1__Value values[] = {tmk_sql_text(method->name),
                                        tmk_sql_text(method->streaming ? "stream" : "unary"),
                                        tmk_sql_text(method->input), tmk_sql_text(method->output)};
        if (!tmk_output_add_values(output, values, error)) {
            return false;
        }
    }
    return tmk_output_finish(output, error);
}

static bool read_stdin(GString *text, GError **error)
{
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, stdin)) > 0;) {
        if (text->len + size > MAX_REQUEST_BYTES) {
            return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                            "the request has more than %d MiB of JSON", MAX_REQUEST_BYTES >> 20);
        }
        g_string_append_len(text, block, (gssize)size);
    }
    return !ferror(stdin) || tmk_fail(error, tmk_code_from_errno(errno),
                                      "cannot read the request: %s", g_strerror(errno));
}

static GBytes *read_request(const tmk_rpc_catalog *catalog, const tmk_rpc_signature *method,
                            const char *argument, GError **error)
{
    bool from_stdin = strcmp(argument, "-") == 0 || strcmp(argument, "@") == 0;
    g_autoptr(GString) text = g_string_new(from_stdin ? "" : argument);
    if (from_stdin && !read_stdin(text, error)) {
        return NULL;
    }
    GBytes *request = tmk_rpc_from_json(catalog, method->input, text->str, text->len, error);
    g_prefix_error(error, "bad request: ");
    return request;
}

static GStrv read_metadata(const tmk_options *options, GError **error)
{
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    for (const char *const *item = tmk_options_list(options, "metadata"); *item != NULL; item++) {
        g_auto(GStrv) pair = g_strsplit(*item, "=", 2);
        if (g_strv_length(pair) != 2) {
            g_set_error(error, TMK_USAGE_ERROR, 0, "--metadata takes KEY=VALUE");
            return NULL;
        }
        g_strv_builder_add_many(pairs, g_strstrip(pair[0]), g_strstrip(pair[1]), NULL);
    }
    return g_strv_builder_end(pairs);
}

static bool print_responses(const tmk_options *options, const tmk_rpc_catalog *catalog,
                            const char *type, tmk_rpc_stream *stream, GError **error)
{
    for (;;) {
        GError *status = NULL;
        g_autoptr(GBytes) response = tmk_rpc_stream_next_packed(stream, &status);
        if (status != NULL) {
            g_propagate_prefixed_error(error, status, "%s: ", tmk_code_name(status->code));
        }
        if (response == NULL) {
            return status == NULL;
        }
        g_autoptr(GString) text = g_string_new("");
        tmk_json_writer json = {.out = text,
                                .indent = tmk_format_of(options) == TMK_FORMAT_JSON ? 0 : 2};
        if (!tmk_rpc_to_json(catalog, type, response, tmk_options_bool(options, "defaults"), &json,
                             error) ||
            !tmk_stdout_write(g_string_append_c(text, '\n'), error)) {
            return false;
        }
    }
}

static bool use_method(const tmk_options *options, tmk_rpc_client *client,
                       const tmk_rpc_catalog *catalog, const tmk_rpc_options *settings,
                       GError **error)
{
    const char *const *arguments = tmk_options_arguments(options);
    const tmk_rpc_signature *method = tmk_rpc_catalog_find(catalog, arguments[0], error);
    if (method == NULL) {
        return false;
    }
    if (tmk_options_bool(options, "describe")) {
        g_autofree char *description = tmk_rpc_catalog_describe(catalog, method);
        g_autoptr(GString) text = g_string_new(description);
        return tmk_stdout_write(text, error);
    }
    g_autoptr(GBytes) request = read_request(catalog, method, arguments[1] ?: "{}", error);
    if (request == NULL) {
        return false;
    }
    g_autoptr(tmk_rpc_stream) stream =
        tmk_rpc_stream_open_packed(client, method->name, request, settings);
    return print_responses(options, catalog, method->output, stream, error);
}

static bool call(const tmk_options *options, tmk_target *target, GError **error)
{
    g_auto(GStrv) metadata = read_metadata(options, error);
    tmk_rpc_client *client = metadata != NULL ? tmk_target_client(target, error) : NULL;
    if (client == NULL) {
        return false;
    }
    tmk_rpc_options settings = {.timeout_ns = tmk_options_int(options, "timeout"),
                                .metadata = (const char *const *)metadata};
    g_autoptr(tmk_rpc_catalog) catalog = tmk_rpc_catalog_fetch(client, &settings, error);
    if (catalog == NULL) {
        tmk_target_explain(target, error);
        return false;
    }
    if (tmk_options_arguments(options)[0] == NULL) {
        return list_methods(catalog, tmk_format_of(options), error);
    }
    return use_method(options, client, catalog, &settings, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, call);
}

const tmk_command tmk_command_call = {
    .name = "call",
    .arguments = "[METHOD [JSON | -]]",
    .summary = "List the collector's RPC methods, or call one with JSON",
    .description =
        "METHOD is a full name or the end of one. The request is {} unless it is given;\n"
        "- reads it from stdin. With --format json each response takes one line.\n"
        "\n"
        "  telemark call\n"
        "  telemark call --describe sql\n"
        "  telemark call sql '{\"sql\": \"SELECT host FROM hosts\"}'",
    .options = call_options,
    .max_arguments = 2,
    .run = run,
};
