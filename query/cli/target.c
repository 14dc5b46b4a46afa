#include "query/cli/target.h"

#include "access/credentials.h"
#include "base/clock.h"
#include "base/values.h"
#include "query/cli/command.h"
#include "query/cli/interrupt.h"
#include "query/clickhouse/result.h"
#include "query/results/row.h"

#include <math.h>
#include <signal.h>

#define INTERRUPT_POLL_NS (50 * TMK_MS)

struct tmk_target {
    tmk_rpc_client *client; /* Or else: */
    char *store_path;
    tmk_option_source store_source;
    tmk_engine *engine; /* Or else: */
    tmk_endpoint *cluster;
    char *database;
};

static tmk_rpc_client *new_client(const tmk_options *options, GError **error)
{
    /* The client's threads inherit this mask, so that signals reach the main thread. */
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    g_autoptr(GError) cause = NULL;
    tmk_rpc_client_options settings = {.patience_ns = 5 * TMK_SECOND, .max_redial_ns = TMK_SECOND};
    tmk_rpc_client *client =
        tmk_credentials_connect(options, tmk_options_text(options, "collector"), &settings, &cause);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (client == NULL) {
        g_set_error(error, TMK_USAGE_ERROR, 0, "%s", cause->message);
    }
    return client;
}

tmk_target *tmk_target_open(const tmk_options *options, GError **error)
{
    const char *path = tmk_options_text(options, "store");
    tmk_option_source store = tmk_options_source(options, "store");
    tmk_option_source collector = tmk_options_source(options, "collector");
    if (*path == '\0' && store == TMK_FROM_FLAG) {
        g_set_error(error, TMK_USAGE_ERROR, 0, "--store needs the name of a file");
        return NULL;
    }
    if (*path != '\0' && store == collector) {
        g_set_error(error, TMK_USAGE_ERROR, 0, "%s name two places to read from; give only one",
                    store == TMK_FROM_FLAG       ? "--collector and --store"
                    : store == TMK_FROM_VARIABLE ? "TELEMARK_COLLECTOR and TELEMARK_STORE"
                                                 : "the config file's collector and store");
        return NULL;
    }
    g_autoptr(tmk_target) target = g_new0(tmk_target, 1);
    if (*path != '\0' && store > collector) {
        target->store_path = g_strdup(path);
        target->store_source = store;
        return g_steal_pointer(&target);
    }
    g_auto(GStrv) collectors = tmk_parse_list(tmk_options_text(options, "collector"));
    if (g_strv_length(collectors) > 1) {
        g_set_error(error, TMK_USAGE_ERROR, 0,
                    "a command asks one collector, not a list; name one with --collector, or ask "
                    "them all with `telemark query --clickhouse URL`");
        return NULL;
    }
    target->client = new_client(options, error);
    return target->client != NULL ? g_steal_pointer(&target) : NULL;
}

tmk_target *tmk_target_open_clickhouse(const tmk_options *options, GError **error)
{
    g_autoptr(tmk_target) target = g_new0(tmk_target, 1);
    target->database = g_strdup(tmk_options_text(options, "clickhouse-database"));
    target->cluster =
        tmk_endpoint_new(options, "clickhouse", tmk_options_text(options, "clickhouse"), error);
    return target->cluster != NULL ? g_steal_pointer(&target) : NULL;
}

void tmk_target_close(tmk_target *target)
{
    g_clear_pointer(&target->cluster, tmk_endpoint_free);
    g_free(target->database);
    g_clear_pointer(&target->client, tmk_rpc_client_free);
    g_clear_pointer(&target->engine, tmk_engine_close);
    g_free(target->store_path);
    g_free(target);
}

const char *tmk_target_name(const tmk_target *target)
{
    return target->client != NULL    ? tmk_rpc_client_url(target->client)
           : target->cluster != NULL ? tmk_endpoint_name(target->cluster)
                                     : target->store_path;
}

bool tmk_target_is_store(const tmk_target *target)
{
    return target->store_path != NULL;
}

tmk_rpc_client *tmk_target_client(tmk_target *target, GError **error)
{
    if (target->client == NULL) {
        g_set_error(error, TMK_USAGE_ERROR, 0,
                    "this command needs a collector, and %s names the store '%s' instead; give "
                    "--collector URL",
                    target->store_source == TMK_FROM_FLAG       ? "--store"
                    : target->store_source == TMK_FROM_VARIABLE ? "TELEMARK_STORE"
                                                                : "the config file",
                    target->store_path);
    }
    return target->client;
}

Telemark__V1__StatusResponse *tmk_ask_status(tmk_rpc_client *client, int64_t timeout_ns,
                                             GError **error)
{
    Telemark__V1__StatusRequest request = TELEMARK__V1__STATUS_REQUEST__INIT;
    return tmk_rpc_unary(client, &telemark__v1__admin__descriptor, "Status", &request.base,
                         &(tmk_rpc_options){.timeout_ns = timeout_ns}, error);
}

void tmk_target_explain(tmk_target *target, GError **error)
{
    if (error == NULL || tmk_error_code(*error) != TMK_UNAVAILABLE ||
        tmk_rpc_client_wait(target->client, 0, NULL) ||
        g_str_has_prefix(tmk_rpc_client_url(target->client), "tls+")) {
        return;
    }
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE,
                "%s; `telemark up` starts a collector, and --collector URL names another",
                cause->message);
}

Telemark__V1__Value tmk_sql_int(int64_t value)
{
    Telemark__V1__Value result = TELEMARK__V1__VALUE__INIT;
    result.kind_case = TELEMARK__V1__VALUE__KIND_INTEGER;
    result.integer = value;
    return result;
}

Telemark__V1__Value tmk_sql_real(double value)
{
    Telemark__V1__Value result = TELEMARK__V1__VALUE__INIT;
    result.kind_case = isnan(value) ? result.kind_case : TELEMARK__V1__VALUE__KIND_REAL;
    result.real = value;
    return result;
}

Telemark__V1__Value tmk_sql_bound(int64_t ts)
{
    return ts == INT64_MIN || ts == INT64_MAX ? tmk_sql_text(NULL) : tmk_sql_int(ts);
}

Telemark__V1__Value tmk_sql_text(const char *text)
{
    Telemark__V1__Value result = TELEMARK__V1__VALUE__INIT;
    if (text != NULL && g_utf8_validate(text, -1, NULL)) {
        result.kind_case = TELEMARK__V1__VALUE__KIND_TEXT;
        result.text = (char *)text;
    } else if (text != NULL) {
        result.kind_case = TELEMARK__V1__VALUE__KIND_RAW_TEXT;
        result.raw_text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    }
    return result;
}

Telemark__V1__Value tmk_sql_glob(const char *glob)
{
    if (glob == NULL) {
        return tmk_sql_text(NULL);
    }
    g_autoptr(GString) text = g_string_new(glob);
    g_string_replace(text, "[!", "[^", 0);
    return tmk_sql_text(g_intern_string(text->str));
}

void *tmk_target_call(tmk_target *target, const ProtobufCServiceDescriptor *service,
                      const char *method, const ProtobufCMessage *request, int64_t timeout_ns,
                      GError **error)
{
    if (tmk_target_client(target, error) == NULL) {
        return NULL;
    }
    void *response = tmk_rpc_unary(target->client, service, method, request,
                                   &(tmk_rpc_options){.timeout_ns = timeout_ns}, error);
    if (response == NULL) {
        tmk_target_explain(target, error);
    }
    return response;
}

bool tmk_target_stream(tmk_target *target, const ProtobufCServiceDescriptor *service,
                       const char *method, const ProtobufCMessage *request, tmk_message_sink sink,
                       void *data, GError **error)
{
    g_autoptr(tmk_rpc_stream) stream =
        tmk_rpc_stream_open(target->client, service, method, request, NULL);
    while (tmk_interrupt_check(error)) { /* Freeing the stream cancels the call. */
        if (!tmk_rpc_stream_wait(stream, INTERRUPT_POLL_NS)) {
            continue;
        }
        GError *failure = NULL;
        void *part = tmk_rpc_stream_next(stream, &failure);
        if (failure != NULL) {
            tmk_target_explain(target, &failure);
            g_propagate_error(error, failure);
            return false;
        }
        if (part == NULL) {
            return true;
        }
        bool taken = sink(part, data, error);
        tmk_message_free(part);
        if (!taken) {
            return false;
        }
    }
    return false;
}

typedef struct {
    tmk_result_sink sink;
    void *data;
} result_taker;

static bool take_result(const void *part, void *data, GError **error)
{
    const result_taker *taker = data;
    return taker->sink(part, taker->data, error);
}

static bool query_collector(tmk_target *target, const Telemark__V1__SqlRequest *request,
                            tmk_result_sink sink, void *data, GError **error)
{
    return tmk_target_stream(target, &telemark__v1__query__descriptor, "Sql", &request->base,
                             take_result, &(result_taker){sink, data}, error);
}

static bool query_store(tmk_target *target, const Telemark__V1__SqlRequest *request,
                        tmk_result_sink sink, void *data, GError **error)
{
    if (target->engine == NULL) {
        target->engine = tmk_engine_open(target->store_path, error);
    }
    if (target->engine == NULL) {
        return false;
    }
    tmk_interrupt_forward_to(target->engine);
    bool done =
        tmk_interrupt_check(error) && tmk_engine_query(target->engine, request, sink, data, error);
    tmk_interrupt_forward_to(NULL);
    return done;
}

bool tmk_target_query(tmk_target *target, const tmk_sql *sql, tmk_result_sink sink, void *data,
                      GError **error)
{
    if (target->cluster != NULL) {
        return tmk_clickhouse_query(target->cluster, target->database, sql->text,
                                    tmk_interrupt_is_set, sink, data, error);
    }
    Telemark__V1__Value *parameters[TMK_SQL_MAX_PARAMETERS];
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = (char *)sql->text;
    request.parameters = parameters;
    for (size_t i = 0; i < TMK_SQL_MAX_PARAMETERS && sql->parameters[i].base.descriptor; i++) {
        parameters[request.n_parameters++] = (Telemark__V1__Value *)&sql->parameters[i];
    }
    return (target->client != NULL ? query_collector : query_store)(target, &request, sink, data,
                                                                    error);
}

static bool keep_rows(const Telemark__V1__SqlResponse *part, void *rows, GError **error)
{
    for (size_t i = 0; i < part->n_rows; i++) {
        Telemark__V1__Row *copy = tmk_row_copy(part->rows[i], error);
        if (copy == NULL) {
            return false;
        }
        g_ptr_array_add(rows, copy);
    }
    return true;
}

GPtrArray *tmk_target_rows(tmk_target *target, const tmk_sql *sql, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(tmk_message_free);
    return tmk_target_query(target, sql, keep_rows, rows, error) ? g_steal_pointer(&rows) : NULL;
}

static bool keep_texts(const Telemark__V1__SqlResponse *part, void *texts,
                       GError **error G_GNUC_UNUSED)
{
    for (size_t i = 0; i < part->n_rows; i++) {
        g_strv_builder_add(texts, tmk_row_text(part->rows[i], 0));
    }
    return true;
}

GStrv tmk_target_texts(tmk_target *target, const tmk_sql *sql, GError **error)
{
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    return tmk_target_query(target, sql, keep_texts, texts, error) ? g_strv_builder_end(texts)
                                                                   : NULL;
}
