#include "query/clickhouse/tables.h"

#include "query/sql/timeline_cursor.h"

#define BATCH "run UInt64, sequence Int64"
#define IN_BATCH ", run, sequence"
#define WEEK_NS "604800000000000"

G_STATIC_ASSERT((int)TMK_CLICKHOUSE_SAMPLES == TMK_TIMELINE_TABLES);

extern const tmk_table tmk_table_spans, tmk_table_events, tmk_table_entities, tmk_table_labels,
    tmk_table_event_classes, tmk_table_links, tmk_table_flows, tmk_table_sched, tmk_table_threads;

const tmk_clickhouse_table tmk_clickhouse_tables[TMK_CLICKHOUSE_TABLES] = {
    /* A span's end comes in another batch than its beginning. */
    [TMK_SPANS] = {"spans", &tmk_table_spans, BATCH ", version Int64", "host, id", true},
    [TMK_EVENTS] = {"events", &tmk_table_events, BATCH, "host, ts, id" IN_BATCH, false},
    [TMK_ENTITIES] = {"entities", &tmk_table_entities, BATCH, "host, id" IN_BATCH, false},
    [TMK_LABELS] = {"labels", &tmk_table_labels, BATCH, "host, id" IN_BATCH, false},
    [TMK_EVENT_CLASSES] = {"event_classes", &tmk_table_event_classes, BATCH, "host, id" IN_BATCH,
                           false},
    [TMK_LINKS] = {"links", &tmk_table_links, BATCH, "host, id" IN_BATCH, false},
    [TMK_FLOWS] = {"flows", &tmk_table_flows, BATCH,
                   "host, ts, `key`, ifNull(span_id, 0), role" IN_BATCH, false},
    [TMK_SCHED] = {"sched", &tmk_table_sched, BATCH, "host, ts, cpu, tid, dur" IN_BATCH, false},
    [TMK_THREADS] = {"threads", &tmk_table_threads, BATCH, "host, ts, pid, tid, name" IN_BATCH,
                     false},
    [TMK_CLICKHOUSE_SAMPLES] = {"samples", NULL,
                                "host String, name String, tile String, ts Int64, value Float64, "
                                "remainder Int16, flags UInt8, " BATCH ", ordinal UInt16",
                                "name, host, tile, ts" IN_BATCH ", ordinal", false},
    [TMK_CLICKHOUSE_HOSTS] = {"hosts", NULL,
                              "host String, labels String, last_seen Nullable(Int64), "
                              "cpu_model Nullable(String), kernel Nullable(String), "
                              "architecture Nullable(String), cpus Nullable(Int64), "
                              "agent_version Nullable(String), first_seen Nullable(Int64), "
                              "publish_interval_ns Nullable(Int64), stopped Nullable(Int64), state "
                              "String, version Int64",
                              "host", true},
    [TMK_CLICKHOUSE_GAPS] = {"gaps", NULL,
                             "ts Int64, dur Nullable(Int64), host String, source String, "
                             "count Nullable(Int64), reason String, ordinal Int64, version Int64",
                             "host, ts, source, ordinal", true},
    [TMK_CLICKHOUSE_STREAMS] = {"streams", NULL,
                                "name String, unit String, kind String, description String, "
                                "space String, type String, version Int64",
                                "name", true},
};

bool tmk_clickhouse_is_nullable(const tmk_column *column)
{
    return column->source & (TMK_ZERO_IS_NULL | TMK_NULL_WHILE_OPEN | TMK_NEGATIVE_IS_NULL);
}

/* Each is "NAME TYPE". */
static GStrv list_columns(const tmk_clickhouse_table *table)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (int i = 0; table->timeline != NULL && i < table->timeline->column_count; i++) {
        const tmk_column *column = &table->timeline->columns[i];
        if (!column->hidden) {
            g_string_append_printf(
                all, tmk_clickhouse_is_nullable(column) ? "%s Nullable(%s), " : "%s %s, ",
                column->name, g_str_equal(column->type, TMK_SQL_TEXT) ? "String" : "Int64");
        }
    }
    return g_strsplit(g_string_append(all, table->columns)->str, ", ", -1);
}

static char *join_columns(const tmk_clickhouse_table *table, bool with_types)
{
    g_auto(GStrv) columns = list_columns(table);
    GString *out = g_string_new(NULL);
    for (char **column = columns; *column != NULL; column++) {
        const char *type = strchr(*column, ' ');
        g_string_append_printf(out, "%s`%.*s`%s", out->len > 0 ? ", " : "", (int)(type - *column),
                               *column, with_types ? type : "");
    }
    return g_string_free(out, FALSE);
}

static void add(GStrvBuilder *statements, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void add(GStrvBuilder *statements, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *statement = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add(statements, statement);
}

static void define(GStrvBuilder *statements, const tmk_clickhouse_table *table,
                   const char *database, const char *cluster)
{
    g_autofree char *columns = join_columns(table, true);
    g_autofree char *name = g_strdup_printf("`%s`.%s", database, table->name);
    add(statements,
        "CREATE TABLE IF NOT EXISTS %s_%s (%s) ENGINE = ReplacingMergeTree(%s)%s ORDER BY (%s)",
        name, cluster != NULL ? "local" : "all", columns, table->has_version ? "version" : "",
        strstr(columns, "`ts`") != NULL ? " PARTITION BY intDiv(ts, " WEEK_NS ")" : "", table->key);
    if (cluster != NULL) {
        add(statements,
            "CREATE TABLE IF NOT EXISTS %s_all AS %s_local"
            " ENGINE = Distributed('%s', '%s', '%s_local', cityHash64(%s))",
            name, name, cluster, database, table->name,
            strstr(columns, "`host`") != NULL ? "host" : "name");
    }
    add(statements, "CREATE VIEW IF NOT EXISTS %s AS SELECT * FROM %s_all FINAL", name, name);
}

GStrv tmk_clickhouse_definitions(const char *database, const char *cluster)
{
    g_autoptr(GStrvBuilder) statements = g_strv_builder_new();
    add(statements, "CREATE DATABASE IF NOT EXISTS `%s`", database);
    for (size_t i = 0; i < TMK_CLICKHOUSE_TABLES; i++) {
        define(statements, &tmk_clickhouse_tables[i], database, cluster);
    }
    return g_strv_builder_end(statements);
}

char *tmk_clickhouse_insert_statement(const tmk_clickhouse_table *table)
{
    g_autofree char *columns = join_columns(table, false);
    return g_strdup_printf("INSERT INTO %s_all (%s) FORMAT RowBinary", table->name, columns);
}
