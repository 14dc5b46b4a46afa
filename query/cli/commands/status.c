/* telemark status: is everything being recorded, and if not, why not. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "query/results/row.h"

#define STATUS_TIMEOUT_NS (10 * TMK_SECOND)

#define TROUBLED_SOURCES "sources WHERE state NOT IN ('ok', 'off')"

/* By each host's latest reading. */
#define WRONG_CLOCKS                                                                               \
    "(SELECT c.host, offset, error FROM hosts h CROSS JOIN clocks c ON c.host = h.host"            \
    " AND c.arrival = (SELECT arrival FROM clocks WHERE host = h.host ORDER BY arrival DESC "      \
    "LIMIT 1)"                                                                                     \
    " AND c.ts = (SELECT max(ts) FROM clocks WHERE host = h.host AND arrival = c.arrival)"         \
    " WHERE abs(offset) - error > ns('100ms'))"

/* The collector's own figures go in as parameters, so that every format prints one row. */
static const char summary_sql[] =
    "WITH states AS (SELECT state FROM hosts) "
    "SELECT ?1 AS store, store_bytes() AS store_bytes, format, samples, records, first_ts, last_ts,"
    " (SELECT count(*) FROM states WHERE state = 'live') AS live_hosts,"
    " (SELECT count(*) FROM states WHERE state = 'silent') AS silent_hosts,"
    " (SELECT count(*) FROM states WHERE state = 'stopped') AS stopped_hosts,"
    " (SELECT count(*) FROM " TROUBLED_SOURCES ") AS troubled_sources,"
    " (SELECT count(*) FROM gaps) AS gaps,"
    " (SELECT count(since_ts) FROM retention) AS expired_kinds,"
    " (SELECT count(*) FROM conflicts) AS conflicts,"
    " (SELECT count(*) FROM " WRONG_CLOCKS ") AS wrong_clocks,"
    " (SELECT count(*) FROM forwarders WHERE state != 'off') AS forwarders,"
    " ?2 AS collector, ?3 AS version, ?4 AS started_ts, ?5 AS connected_agents,"
    " ?6 AS batches_stored, ?7 AS batches_refused, ?8 AS problem FROM store";

enum {
    STORE,
    BYTES,
    FORMAT,
    SAMPLES,
    RECORDS,
    FIRST,
    LAST,
    LIVE,
    SILENT,
    STOPPED,
    TROUBLED,
    GAPS,
    EXPIRED,
    CONFLICTS,
    CLOCKS,
    FORWARDERS
};

static const struct {
    const char *key, *title;
    int count_column; /* Of the summary. A table leaves the section out if that is 0. */
    const char *for_programs, *for_people;
} sections[] = {
    {"retention", "Retention has deleted what arrived before these times", EXPIRED,
     "SELECT kind, bytes, since_ts FROM retention",
     "SELECT kind, since_ts AS since, bytes AS size FROM retention WHERE since_ts IS NOT NULL"},
    {"silent_hosts", "Silent hosts", SILENT,
     "SELECT host, last_seen FROM hosts WHERE state = 'silent' ORDER BY host",
     "SELECT host, last_seen FROM hosts WHERE state = 'silent' "
     "ORDER BY last_seen DESC, host LIMIT 10"},
    {"conflicts", "Agents that share a name or an id", CONFLICTS,
     "SELECT host, kind, shared, reason FROM conflicts ORDER BY kind, shared, host",
     "SELECT iif(count(*) <= 3, group_concat(host), min(host) || ' and ' || (count(*) - 1) || "
     "' more') AS hosts, kind, reason FROM conflicts GROUP BY kind, shared LIMIT 10"},
    {"sources", "Sources that are not ok", TROUBLED,
     "SELECT host, source, state, reason FROM " TROUBLED_SOURCES " ORDER BY host, source",
     "SELECT source, state, iif(count(*) <= 3, group_concat(host), min(host) || ' and ' || "
     "(count(*) - 1) || ' more') AS hosts, reason FROM " TROUBLED_SOURCES
     " GROUP BY source, state, reason ORDER BY count(*) DESC, source LIMIT 20"},
    {"clocks",
     "Hosts whose clocks are far behind the collector's (+) or ahead (-); their data is "
     "corrected",
     CLOCKS, "SELECT * FROM " WRONG_CLOCKS " ORDER BY host",
     "SELECT * FROM " WRONG_CLOCKS " ORDER BY abs(offset) DESC, host LIMIT 10"},
    {"forwarders", "Forwarders", FORWARDERS, "SELECT * FROM forwarders ORDER BY name",
     "SELECT name, state, lag_ns AS lag, held_hosts, sent, skipped, refused,"
     " coalesce(problem, 'the last refusal: ' || last_refusal, '') AS problem"
     " FROM forwarders WHERE state != 'off' ORDER BY name"},
    {"gaps", "Latest gaps", GAPS,
     "SELECT ts, dur, host, source, count, reason FROM gaps ORDER BY ts DESC LIMIT 100",
     "SELECT ts, dur, host, source, count, reason FROM gaps ORDER BY ts DESC LIMIT 5"},
};

static tmk_sql summary_query(tmk_target *target, const Telemark__V1__StatusResponse *collector)
{
    tmk_sql sql = {.text = summary_sql};
    const Telemark__V1__StatusResponse none = TELEMARK__V1__STATUS_RESPONSE__INIT;
    const Telemark__V1__StatusResponse *known = collector != NULL ? collector : &none;
    const Telemark__V1__Value figures[] = {
        tmk_sql_text(tmk_target_name(target)),
        tmk_sql_text(known->version),
        tmk_sql_int(known->started_ts),
        tmk_sql_int(known->connected_agents),
        tmk_sql_int((int64_t)known->batches_stored),
        tmk_sql_int((int64_t)known->batches_refused),
        tmk_sql_text(*known->problem != '\0' ? known->problem : NULL),
    };
    sql.parameters[0] = tmk_sql_text(collector != NULL ? known->store : tmk_target_name(target));
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        sql.parameters[i + 1] = collector != NULL ? figures[i] : tmk_sql_text(NULL);
    }
    return sql;
}

static void append_escaped(GString *out, const char *text)
{
    g_autofree char *safe = tmk_terminal_escape(text, -1);
    g_string_append(out, safe);
}

static void append_count(GString *out, const char *before, int64_t count, const char *one,
                         const char *many)
{
    g_string_append(out, before);
    tmk_readable_integer(out, count, "");
    g_string_append_printf(out, " %s", count == 1 ? one : many);
}

static void describe_collector(GString *out, tmk_target *target,
                               const Telemark__V1__StatusResponse *collector)
{
    g_string_append(out, "Collector  ");
    append_escaped(out, tmk_target_name(target));
    g_string_append(out, ", version ");
    append_escaped(out, collector->version);
    g_string_append(out, ", up since ");
    tmk_readable_date(out, collector->started_ts, "%F %T");
    append_count(out, "\n           ", collector->connected_agents, "agent connected",
                 "agents connected");
    append_count(out, ", ", (int64_t)collector->batches_stored, "batch stored", "batches stored");
    append_count(out, ", ", (int64_t)collector->batches_refused, "refused", "refused");
    if (*collector->problem != '\0') {
        g_string_append(out, "\n           NOT STORING: ");
        append_escaped(out, collector->problem);
    }
    g_string_append_c(out, '\n');
}

static void describe_store(GString *out, const Telemark__V1__Row *summary)
{
    g_string_append(out, "Store      ");
    append_escaped(out, tmk_row_text(summary, STORE));
    g_string_append(out, ", ");
    tmk_readable_quantity(out, tmk_row_real(summary, BYTES), "bytes");
    append_count(out, "\n           ", tmk_row_int(summary, SAMPLES), "sample", "samples");
    append_count(out, ", ", tmk_row_int(summary, RECORDS), "timeline record", "timeline records");
    if (!tmk_row_is_null(summary, FIRST)) {
        g_string_append(out, "\n           from ");
        tmk_readable_date(out, tmk_row_int(summary, FIRST), "%F %T");
        tmk_readable_date(g_string_append(out, " to "), tmk_row_int(summary, LAST), "%F %T");
    }
    append_count(out, "\nHosts      ", tmk_row_int(summary, LIVE), "live", "live");
    append_count(out, ", ", tmk_row_int(summary, SILENT), "silent", "silent");
    append_count(out, ", ", tmk_row_int(summary, STOPPED), "stopped", "stopped");
    append_count(out, "\nProblems   ", tmk_row_int(summary, TROUBLED), "source not ok",
                 "sources not ok");
    append_count(out, ", ", tmk_row_int(summary, GAPS), "gap\n", "gaps\n");
}

static bool print_for_people(tmk_target *target, const Telemark__V1__StatusResponse *collector,
                             const tmk_sql *sql, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (collector != NULL) { /* First, because it may say why the query fails. */
        describe_collector(text, target, collector);
    }
    g_autoptr(GPtrArray) rows =
        tmk_stdout_write(text, error) ? tmk_target_rows(target, sql, error) : NULL;
    if (rows == NULL) {
        return false;
    }
    if (rows->len != 1) {
        return tmk_fail(error, TMK_INTERNAL, "the table `store` has %u rows", rows->len);
    }
    const Telemark__V1__Row *summary = rows->pdata[0];
    describe_store(text, summary);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (tmk_row_int(summary, (size_t)sections[i].count_column) == 0) {
            continue;
        }
        g_string_append_printf(text, "\n%s:\n", sections[i].title);
        if (!tmk_stdout_write(text, error) ||
            !tmk_output_query(target, TMK_SQL(sections[i].for_people), TMK_FORMAT_TABLE, NULL,
                              error)) {
            return false;
        }
    }
    if (!tmk_stdout_write(text, error)) {
        return false;
    }
    if (tmk_row_int(summary, SAMPLES) == 0 && tmk_row_int(summary, RECORDS) == 0) {
        tmk_hint("No samples have arrived yet: " TMK_EMPTY_STORE_ADVICE ".");
    }
    return true;
}

static bool print_json(tmk_target *target, const tmk_sql *sql, GError **error)
{
    g_autoptr(GString) text = g_string_new("{\"summary\":");
    if (!tmk_stdout_write(text, error) ||
        !tmk_output_query(target, sql, TMK_FORMAT_JSON_LINES, NULL, error)) {
        return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        g_string_printf(text, ",\"%s\":", sections[i].key);
        if (!tmk_stdout_write(text, error) ||
            !tmk_output_query(target, TMK_SQL(sections[i].for_programs), TMK_FORMAT_JSON, NULL,
                              error)) {
            return false;
        }
    }
    return tmk_stdout_write(g_string_assign(text, "}\n"), error);
}

static bool status(const tmk_options *options, tmk_target *target, GError **error)
{
    g_autoptr(Telemark__V1__StatusResponse) collector = NULL;
    if (!tmk_target_is_store(target)) {
        collector = tmk_ask_status(tmk_target_client(target, NULL), STATUS_TIMEOUT_NS, error);
        if (collector == NULL) {
            tmk_target_explain(target, error);
            return false;
        }
    } else if (!tmk_lookup_host(target, "*", error)) { /* Fail before any of it is printed. */
        return false;
    }
    tmk_sql sql = summary_query(target, collector);
    switch (tmk_format_of(options)) {
    case TMK_FORMAT_TABLE:
        return print_for_people(target, collector, &sql, error);
    case TMK_FORMAT_CSV:
        return tmk_output_query(target, &sql, TMK_FORMAT_CSV, NULL, error);
    default:
        return print_json(target, &sql, error);
    }
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, status);
}

const tmk_command tmk_command_status = {
    .name = "status",
    .summary = "Show the collector, the store, and what is not being recorded",
    .description = "JSON gives one object, with the summary and each list. CSV gives the summary.",
    .run = run,
};
