/* ClickHouse's answer to a query, from a server of the target's own on loopback. The input is a
 * byte that picks the status, and the body. */
#include "tests/fuzz/fuzz.h"

#include "query/clickhouse/client.h"
#include "query/clickhouse/result.h"
#include "query/results/row.h"

#include <arpa/inet.h>
#include <unistd.h>

#define SQL "SELECT 1"

static const tmk_option rows[] = {TMK_CLICKHOUSE_OPTIONS, {0}};
static const int statuses[] = {200, 500, 401, 404, 429, 301, 400};

static tmk_endpoint *endpoint;
static GAsyncQueue *answers; /* Of GString. */

static bool read_request(int client)
{
    g_autoptr(GString) request = g_string_new(NULL);
    while (!g_str_has_suffix(request->str, SQL)) {
        char part[1024];
        ssize_t size = TEMP_FAILURE_RETRY(read(client, part, sizeof part));
        if (size <= 0) {
            return false;
        }
        g_string_append_len(request, part, size);
    }
    return true;
}

static void *serve(void *listener)
{
    for (int client; (client = TEMP_FAILURE_RETRY(
                          accept4(GPOINTER_TO_INT(listener), NULL, NULL, SOCK_CLOEXEC))) >= 0;) {
        while (read_request(client)) {
            g_autoptr(GString) answer = g_async_queue_pop(answers);
            (void)send(client, answer->str, answer->len, MSG_NOSIGNAL);
        }
        fuzz_reset(client);
    }
    return NULL;
}

static void start(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
             listen(listener, 1) == 0 &&
             getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    g_setenv("no_proxy", "*", TRUE);
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d", ntohs(address.sin_port));
    static const tmk_program program = {.name = "fuzz", .tables = {rows}};
    g_autoptr(tmk_options) options = tmk_options_new(&program, NULL);
    endpoint = tmk_endpoint_new(options, "clickhouse", url, NULL);
    answers = g_async_queue_new();
    g_thread_unref(g_thread_new("server", serve, GINT_TO_POINTER(listener)));

    const char table[] =
        "ts\tna\\tme\tv\nNullable(Int64)\tLowCardinality(String)\tFloat64\n"
        "1\ta\\0\\n\\\\\xff\tnan\n\\N\t\t-1e999\n\n18446744073709551615\t\\N\t0.5\n";
    fuzz_seed_after(0, table, strlen(table));
    const char binary[] = "\0\n\0\n";
    fuzz_seed_after(0, binary, sizeof binary - 1);
    const char fault[] = "Code: 60. DB::Exception: Table \x1b[1m\xc3\xa9 doesn't exist.\n";
    for (size_t status = 1; status < G_N_ELEMENTS(statuses); status++) {
        fuzz_seed_after((uint8_t)status, fault, strlen(fault));
    }
}

static bool never(void)
{
    return false;
}

static bool take(const Telemark__V1__SqlResponse *part, void *data, G_GNUC_UNUSED GError **error)
{
    size_t *columns = data;
    *columns = part->n_rows == 0 ? part->n_columns : *columns;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; row < part->n_rows; row++) {
        g_assert(part->rows[row]->n_values == *columns);
        for (size_t i = 0; i < *columns; i++) {
            tmk_value_append(text, part->rows[row]->values[i]);
        }
    }
    return true;
}

static void run(const uint8_t *data, size_t size)
{
    int status = statuses[fuzz_take_byte(&data, &size) % G_N_ELEMENTS(statuses)];
    GString *answer = g_string_new(NULL);
    g_string_printf(answer, "HTTP/1.1 %d X\r\nContent-Length: %zu\r\n\r\n", status, size);
    g_async_queue_push(answers, g_string_append_len(answer, (const char *)data, (gssize)size));
    g_autoptr(GError) error = NULL;
    bool done = tmk_clickhouse_query(endpoint, "db", SQL, never, take, &(size_t){0}, &error);
    g_assert(!fuzz_outcome(done, &error) || status == 200);
}

const fuzz_target fuzz_clickhouse = {.name = "clickhouse", .start = start, .run = run};
