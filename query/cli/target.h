/* Where a command gets its answers: a collector, or a store that this process reads itself.
 *
 * Threads: one at a time. */
#pragma once

#include "base/options.h"
#include "query/sql/engine.h"
#include "rpc/client.h"
#include "telemark/v1/admin.pb-c.h"

typedef struct tmk_target tmk_target;

/* By --collector or --store, whichever came from the stronger source; a tie is a usage error. It
 * does not wait for the collector, and opens a store when that is first read. */
tmk_target *tmk_target_open(const tmk_options *options, GError **error);

/* The cluster of --clickhouse, for tmk_target_query alone, with SQL of its own dialect. */
tmk_target *tmk_target_open_clickhouse(const tmk_options *options, GError **error);

void tmk_target_close(tmk_target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_target, tmk_target_close)

/* The collector's URL or the store's path. */
const char *tmk_target_name(const tmk_target *target);
bool tmk_target_is_store(const tmk_target *target);

/* Borrowed. For a store it fails, saying that this command needs a collector. */
tmk_rpc_client *tmk_target_client(tmk_target *target, GError **error);

/* Calls Admin.Status on any client. */
Telemark__V1__StatusResponse *tmk_ask_status(tmk_rpc_client *client, int64_t timeout_ns,
                                             GError **error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__StatusResponse, tmk_message_free)

/* If `*error`, from a call on the client, means that there is no connection, adds what to do. */
void tmk_target_explain(tmk_target *target, GError **error);

/* Calls a collector's unary method, and explains a failure as above. For a store it fails as
 * tmk_target_client does. Release the response with tmk_message_free. */
void *tmk_target_call(tmk_target *target, const ProtobufCServiceDescriptor *service,
                      const char *method, const ProtobufCMessage *request, int64_t timeout_ns,
                      GError **error);

/* Calls a collector's streaming method, and lends each message to `sink`. An interrupt ends it. */
typedef bool (*tmk_message_sink)(const void *message, void *data, GError **error);
bool tmk_target_stream(tmk_target *target, const ProtobufCServiceDescriptor *service,
                       const char *method, const ProtobufCMessage *request, tmk_message_sink sink,
                       void *data, GError **error);

enum {
    TMK_SQL_MAX_PARAMETERS = 12
};

/* A statement and the values of its ?1, ?2, ... It borrows its texts:
 * TMK_SQL("SELECT * FROM spans WHERE name = ?1", tmk_sql_text(name)). */
typedef struct {
    const char *text;
    Telemark__V1__Value parameters[TMK_SQL_MAX_PARAMETERS];
} tmk_sql;

#define TMK_SQL(statement, ...) (&(tmk_sql){.text = (statement), .parameters = {__VA_ARGS__}})

Telemark__V1__Value tmk_sql_int(int64_t value);
Telemark__V1__Value tmk_sql_real(double value); /* NaN gives NULL. */
/* An end of a range, for a table-valued function: NULL if it is the least or greatest integer. */
Telemark__V1__Value tmk_sql_bound(int64_t ts);
Telemark__V1__Value tmk_sql_text(const char *text); /* NULL gives SQL's NULL. */

/* A glob as people type it, for SQL's GLOB, which knows [^a] but not [!a]. */
Telemark__V1__Value tmk_sql_glob(const char *glob);

/* Streams the result to `sink`. Fails with TMK_CANCELLED after an interrupt (see interrupt.h), and
 * the collector then stops the query too. */
bool tmk_target_query(tmk_target *target, const tmk_sql *sql, tmk_result_sink sink, void *data,
                      GError **error);

/* For a small result: all its rows, as Telemark__V1__Row (see row.h). The caller owns them. */
GPtrArray *tmk_target_rows(tmk_target *target, const tmk_sql *sql, GError **error);

/* For a small result: the texts in its first column. The caller owns them. */
GStrv tmk_target_texts(tmk_target *target, const tmk_sql *sql, GError **error);
