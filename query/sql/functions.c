#include "query/sql/functions.h"

#include "base/clock.h"
#include "base/values.h"
#include "query/sql/counter_functions.h"
#include "query/sql/histogram.h"
#include "query/sql/percentile.h"
#include "storage/bucket.h"

#include <sys/stat.h>

static void fail(sqlite3_context *context, const char *function, const GError *error)
{
    g_autofree char *message = g_strdup_printf("%s: %s", function, error->message);
    sqlite3_result_error(context, message, -1);
}

static bool value_as_duration(sqlite3_value *value, int64_t *ns, GError **error)
{
    if (sqlite3_value_type(value) <= SQLITE_FLOAT) {
        *ns = sqlite3_value_int64(value);
        return true;
    }
    return tmk_parse_duration((const char *)sqlite3_value_text(value), ns, error);
}

bool tmk_value_as_step(sqlite3_value *value, int64_t *ns, GError **error)
{
    return value_as_duration(value, ns, error) &&
           (*ns > 0 || tmk_fail(error, TMK_INVALID_ARGUMENT,
                                "the step must be longer than zero, such as '10s'"));
}

static bool is_null(sqlite3_value *value)
{
    return sqlite3_value_type(value) == SQLITE_NULL;
}

bool tmk_function_read_time(sqlite3_context *context, const char *function, sqlite3_value *value,
                            int64_t *ts)
{
    if (!is_null(value) && sqlite3_value_numeric_type(value) > SQLITE_FLOAT) {
        g_autofree char *message = g_strdup_printf("%s: '%s' is not a time in nanoseconds",
                                                   function, sqlite3_value_text(value));
        sqlite3_result_error(context, message, -1);
        return false;
    }
    *ts = sqlite3_value_int64(value);
    return !is_null(value);
}

static bool read_duration(sqlite3_context *context, const char *function, sqlite3_value *value,
                          int64_t *ns)
{
    g_autoptr(GError) error = NULL;
    if (!is_null(value) && !value_as_duration(value, ns, &error)) {
        fail(context, function, error);
        return false;
    }
    return !is_null(value);
}

static void call_now(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc, (void)argv;
    tmk_session *session = sqlite3_user_data(context);
    tmk_session_enter(session);
    sqlite3_result_int64(context, session->now_ns);
}

static void call_ago(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc;
    tmk_session *session = sqlite3_user_data(context);
    tmk_session_enter(session);
    int64_t ns = 0;
    if (read_duration(context, "ago", argv[0], &ns)) {
        sqlite3_result_int64(context, tmk_saturating_sub(session->now_ns, ns));
    }
}

static void call_ns(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc;
    int64_t ns = 0;
    if (read_duration(context, "ns", argv[0], &ns)) {
        sqlite3_result_int64(context, ns);
    }
}

static void call_iso(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc;
    int64_t ts;
    if (!tmk_function_read_time(context, "iso", argv[0], &ts)) {
        return;
    }
    int64_t fraction = (ts % TMK_SECOND + TMK_SECOND) % TMK_SECOND;
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_utc(ts / TMK_SECOND - (ts % TMK_SECOND < 0));
    g_autofree char *seconds = g_date_time_format(time, "%FT%T");
    int digits = 9;
    for (; digits > 0 && fraction % 1000 == 0; digits -= 3) {
        fraction /= 1000;
    }
    sqlite3_result_text(context,
                        digits > 0 ? g_strdup_printf("%s.%0*dZ", seconds, digits, (int)fraction)
                                   : g_strconcat(seconds, "Z", NULL),
                        -1, g_free);
}

static void call_bucket(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc;
    int64_t ts;
    if (is_null(argv[1]) || !tmk_function_read_time(context, "bucket", argv[0], &ts)) {
        return;
    }
    /* SQLite keeps the parsed step for as long as the argument is constant. */
    int64_t step_ns = (int64_t)GPOINTER_TO_SIZE(sqlite3_get_auxdata(context, 1));
    if (step_ns == 0) {
        g_autoptr(GError) error = NULL;
        if (!tmk_value_as_step(argv[1], &step_ns, &error)) {
            fail(context, "bucket", error);
            return;
        }
        sqlite3_set_auxdata(context, 1, GSIZE_TO_POINTER(step_ns), NULL);
    }
    sqlite3_result_int64(context, tmk_bucket_start(ts, step_ns));
}

static int64_t file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static void call_store_bytes(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc, (void)argv;
    const char *path = sqlite3_db_filename(sqlite3_context_db_handle(context), "main");
    sqlite3_result_int64(context, file_size(path) + file_size(sqlite3_filename_wal(path)));
}

const tmk_function tmk_functions[] = {
    {.name = "now", .arguments = 0, .call = call_now},
    {.name = "ago", .arguments = 1, .call = call_ago},
    {.name = "ns", .arguments = 1, .call = call_ns},
    {.name = "iso", .arguments = 1, .call = call_iso},
    {.name = "bucket", .arguments = 2, .call = call_bucket},
    {.name = "percentile",
     .arguments = 2,
     .call = tmk_percentile_step,
     .finish = tmk_percentile_finish},
    {.name = "histogram",
     .arguments = -1,
     .call = tmk_histogram_step,
     .finish = tmk_histogram_finish},
    {.name = "value_at", .arguments = 4, .call = tmk_call_value_at},
    {.name = "increase", .arguments = 5, .call = tmk_call_increase},
    {.name = "store_bytes", .arguments = 0, .call = call_store_bytes},
    {0},
};

void tmk_functions_register(tmk_session *session)
{
    for (const tmk_function *function = tmk_functions; function->name != NULL; function++) {
        bool aggregate = function->finish != NULL;
        /* All are constant within a query, which lets SQLite call them once. */
        tmk_db_result(session->db, sqlite3_create_function(
                                       tmk_db_handle(session->db), function->name,
                                       function->arguments, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                       session, aggregate ? NULL : function->call,
                                       aggregate ? function->call : NULL, function->finish));
    }
}
