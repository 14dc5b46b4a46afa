/* Turns the graph of an Arm NN capture into records. */
#include "query/formats/armnn_graph.h"

#include "base/json.h"
#include "schema/id.h"

#include <inttypes.h>

enum {
    STEPS_BETWEEN_WATCHES = 1000000 /* Of SQLite's machine. */
};

/* What the links say, by role. A role is the text of an attribute's label, because the guids of
 * labels differ from one standard library to the next. Where links disagree, the first counts. */
static const char derive_sql[] =
    "CREATE TABLE traits(entity INT, role TEXT, text TEXT, PRIMARY KEY(entity, role)) WITHOUT "
    "ROWID;"
    "INSERT OR IGNORE INTO traits SELECT head, role.text, label.text FROM links"
    " CROSS JOIN labels role ON role.guid = attribute CROSS JOIN labels label ON label.guid = tail"
    " WHERE kind = 3 AND attribute != 0 ORDER BY links.guid;"

    "CREATE TABLE owners(entity INT, role TEXT, owner INT, PRIMARY KEY(entity, role)) WITHOUT "
    "ROWID;"
    "INSERT OR IGNORE INTO owners SELECT tail, role.text, head FROM links"
    " CROSS JOIN labels role ON role.guid = attribute"
    " WHERE kind = 0 AND attribute != 0 ORDER BY links.guid;"

    "CREATE TABLE lives(entity INT, role TEXT, event INT, PRIMARY KEY(entity, role)) WITHOUT ROWID;"
    "CREATE TABLE happenings(event INTEGER PRIMARY KEY, entity INT, role TEXT);"
    "INSERT OR IGNORE INTO happenings SELECT tail, head, role.text FROM links"
    " CROSS JOIN classes ON classes.guid = attribute CROSS JOIN labels role ON role.guid = name"
    " WHERE kind = 1 AND attribute != 0 ORDER BY links.guid;"
    "INSERT OR IGNORE INTO lives SELECT entity, role, event FROM happenings;";

#define FACT(table, column, entity, role)                                                          \
    "(SELECT " column " FROM " table " f WHERE f.entity = " entity " AND f.role = '" role "')"
#define TRAIT(entity, role) FACT("traits", "text", entity, role)
#define OWNER(entity, role) FACT("owners", "owner", entity, role)
#define NAME(entity) "ifnull(" TRAIT(entity, "name") ", " TRAIT(entity, "type") ")"

// clang-format off
static const char entities_sql[] = "SELECT guid, " NAME("guid") " FROM entities";

static const char events_sql[] =
    "SELECT guid, ts, tid, h.role, " NAME("h.entity") ", h.entity"
    " FROM events LEFT JOIN happenings h ON h.event = guid";

/* An execution has two owners: its inference, and its workload, whose owner is the layer. An
 * inference is an execution of its network. The columns from GUID on are the span's arguments. */
static const char spans_sql[] =
    "SELECT t.text, opening.ts, closing.ts, opening.tid, " OWNER("t.entity", "child") ", "
    TRAIT("layer.owner", "name") ", t.entity AS guid, "
    "iif(t.text = 'inference', model.owner, " OWNER("layer.owner", "child") ") AS network_guid, "
    "layer.owner AS layer_guid, iif(t.text = 'inference', NULL, model.owner) AS workload_guid, "
    TRAIT("model.owner", "backendId") " AS backend FROM traits t"
    " LEFT JOIN events opening ON opening.guid = " FACT("lives", "event", "t.entity", "start_of_life")
    " LEFT JOIN events closing ON closing.guid = " FACT("lives", "event", "t.entity", "end_of_life")
    " LEFT JOIN owners model ON model.entity = t.entity AND model.role = 'execution_of'"
    " LEFT JOIN owners layer ON layer.entity = model.owner AND layer.role = 'child'"
    " WHERE t.role = 'type' AND t.text IN ('inference', 'workload_execution')";
// clang-format on

enum {
    TYPE,
    START,
    END,
    TID,
    PARENT,
    LAYER_NAME,
    GUID
};

typedef struct {
    const tmk_input *input;
    tmk_sink *sink;
    tmk_timeline *block;
    int64_t pid;
    const char *process_name;
    GString *args;
    GError *failure; /* Of the input or the sink. */
} resolver;

static bool is_null(tmk_rows *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL;
}

/* Dynamic guids count up from 0, so their ids compress well. Static ones have bit 63 set, which an
 * id lacks, so they count from half the range away. */
static int64_t id_at(const resolver *job, tmk_rows *row, int column)
{
    int64_t guid = sqlite3_column_int64(row, column);
    uint64_t base = tmk_sink_id_base(job->sink) + (guid < 0 ? UINT64_C(1) << 62 : 0);
    return is_null(row, column) ? 0 : tmk_id(base, (uint64_t)guid);
}

static int64_t text_at(const resolver *job, tmk_rows *row, int column)
{
    return tmk_timeline_intern(job->block, tmk_rows_text(row, column));
}

/* A text or a guid, unless it is NULL. A guid that SQL cannot hold as a number is a string. */
static void add_argument(tmk_json_writer *json, const char *key, tmk_rows *row, int column)
{
    if (is_null(row, column)) {
        return;
    }
    tmk_json_key(json, key);
    if (sqlite3_column_type(row, column) == SQLITE_TEXT) {
        tmk_json_string(json, tmk_rows_text(row, column));
        return;
    }
    int64_t guid = sqlite3_column_int64(row, column);
    g_autofree char *text =
        g_strdup_printf(guid < 0 ? "\"%" PRIu64 "\"" : "%" PRIu64, (uint64_t)guid);
    tmk_json_raw(json, text);
}

static tmk_json_writer begin_arguments(const resolver *job)
{
    tmk_json_writer json = {.out = g_string_truncate(job->args, 0)};
    tmk_json_begin_object(&json);
    return json;
}

static int64_t end_arguments(const resolver *job, tmk_json_writer *json)
{
    tmk_json_end_object(json);
    return tmk_timeline_intern(job->block, job->args->str);
}

static void add_named(const resolver *job, tmk_timeline_table table, tmk_rows *row)
{
    tmk_named_record named = {.id = id_at(job, row, 0), .name = text_at(job, row, 1)};
    tmk_timeline_add(job->block, table, &named);
}

static void add_link(const resolver *job, tmk_timeline_table table, tmk_rows *row)
{
    tmk_link_record link = {.id = id_at(job, row, 0),
                            .kind = sqlite3_column_int(row, 1),
                            .head = id_at(job, row, 2),
                            .tail = id_at(job, row, 3),
                            .attribute = id_at(job, row, 4)};
    tmk_timeline_add(job->block, table, &link);
}

static void add_event(const resolver *job, tmk_timeline_table table, tmk_rows *row)
{
    tmk_json_writer json = begin_arguments(job);
    add_argument(&json, "guid", row, 0);
    add_argument(&json, "entity_guid", row, 5);
    tmk_event_record event = {.id = id_at(job, row, 0),
                              .ts = sqlite3_column_int64(row, 1),
                              .pid = job->pid,
                              .tid = sqlite3_column_int64(row, 2),
                              .class_name = text_at(job, row, 3),
                              .name = text_at(job, row, 4),
                              .args = end_arguments(job, &json)};
    tmk_timeline_add(job->block, table, &event);
}

static void add_span(const resolver *job, tmk_timeline_table table, tmk_rows *row)
{
    if (is_null(row, START)) {
        tmk_sink_skip(job->sink, "inferences or executions that have no start", 1);
        return;
    }
    int64_t ts = sqlite3_column_int64(row, START);
    int64_t dur = sqlite3_column_int64(row, END) - ts;
    if (!is_null(row, END) && dur < 0) {
        tmk_sink_skip(job->sink, "ends that come before their starts", 1);
    }
    bool ends = !is_null(row, END) && dur >= 0;
    tmk_json_writer json = begin_arguments(job);
    for (int column = GUID; column < sqlite3_column_count(row); column++) {
        add_argument(&json, sqlite3_column_name(row, column), row, column);
    }
    tmk_span_record span = {.id = id_at(job, row, GUID),
                            .ts = ts,
                            .dur = ends ? dur : 0,
                            .pid = job->pid,
                            .tid = sqlite3_column_int64(row, TID),
                            .category = text_at(job, row, TYPE),
                            .name = text_at(job, row, is_null(row, LAYER_NAME) ? TYPE : LAYER_NAME),
                            .kind = TMK_SPAN_SYNC,
                            .parent_id = id_at(job, row, PARENT),
                            .args = end_arguments(job, &json),
                            .state = ends ? TMK_SPAN_WHOLE : TMK_SPAN_UNFINISHED};
    tmk_timeline_add(job->block, table, &span);
}

static void add_process(const resolver *job, tmk_timeline_table table, tmk_rows *row)
{
    if (*job->process_name != '\0') {
        tmk_thread_record process = {.ts = sqlite3_column_int64(row, 0),
                                     .pid = job->pid,
                                     .name = tmk_timeline_intern(job->block, job->process_name)};
        tmk_timeline_add(job->block, table, &process);
    }
}

static const struct {
    tmk_timeline_table table;
    const char *sql;
    void (*add)(const resolver *job, tmk_timeline_table table, tmk_rows *row);
} outputs[] = {
    {TMK_SPANS, spans_sql, add_span},
    {TMK_EVENTS, events_sql, add_event},
    {TMK_THREADS, "SELECT ts FROM events ORDER BY ts LIMIT 1", add_process},
    {TMK_ENTITIES, entities_sql, add_named},
    {TMK_LABELS, "SELECT guid, text FROM labels", add_named},
    {TMK_EVENT_CLASSES,
     "SELECT classes.guid, text FROM classes LEFT JOIN labels ON labels.guid = name", add_named},
    {TMK_LINKS, "SELECT guid, kind, head, tail, nullif(attribute, 0) FROM links", add_link},
};

static int should_stop(void *data)
{
    resolver *job = data;
    return job->failure != NULL || !tmk_input_tell_watcher(job->input, &job->failure);
}

bool tmk_armnn_graph_resolve(tmk_db *graph, int64_t pid, const char *process_name,
                             const tmk_input *input, tmk_sink *sink, GError **error)
{
    g_autoptr(GString) args = g_string_new(NULL);
    resolver job = {.input = input,
                    .sink = sink,
                    .block = tmk_sink_block(sink),
                    .pid = pid,
                    .process_name = process_name,
                    .args = args};
    sqlite3_progress_handler(tmk_db_handle(graph), STEPS_BETWEEN_WATCHES, should_stop, &job);
    tmk_db_script(graph, derive_sql);
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        g_autoptr(tmk_rows) row = tmk_db_query(graph, outputs[i].sql);
        while (job.failure == NULL && tmk_db_next(graph, row)) {
            outputs[i].add(&job, outputs[i].table, row);
            if (job.failure == NULL) {
                tmk_sink_flush_if_full(sink, &job.failure);
            }
        }
    }
    sqlite3_progress_handler(tmk_db_handle(graph), 0, NULL, NULL);
    if (job.failure != NULL) {
        g_propagate_error(error, job.failure);
        return false;
    }
    return tmk_armnn_graph_check(graph, error);
}
