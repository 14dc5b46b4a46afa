#include "query/formats/armnn_graph.h"

enum {
    DECLARE_LABEL,
    DECLARE_ENTITY,
    DECLARE_EVENT_CLASS,
    DECLARE_RELATIONSHIP,
    DECLARE_EVENT
};

/* A guid's 64 bits are kept as they are, so a static one is negative. */
static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -8192; BEGIN;"
    "CREATE TABLE labels(guid INTEGER PRIMARY KEY, text TEXT);"
    "CREATE TABLE entities(guid INTEGER PRIMARY KEY);"
    "CREATE TABLE classes(guid INTEGER PRIMARY KEY, name INT);"
    "CREATE TABLE links(guid INTEGER PRIMARY KEY, kind INT, head INT, tail INT, attribute INT);"
    "CREATE TABLE events(guid INTEGER PRIMARY KEY, ts INT, tid INT);";

tmk_db *tmk_armnn_graph_new(GError **error)
{
    g_autoptr(tmk_db) graph = tmk_db_open(NULL, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, error);
    if (graph == NULL) {
        return NULL;
    }
    tmk_db_script(graph, schema);
    return tmk_armnn_graph_check(graph, error) ? g_steal_pointer(&graph) : NULL;
}

bool tmk_armnn_graph_check(tmk_db *graph, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return tmk_db_check(graph, &cause) ||
           tmk_fail(error, (int)tmk_error_code(cause),
                    "cannot sort it out in a temporary file (%s); set TMPDIR to a folder with room "
                    "for twice the capture",
                    cause->message);
}

/* Objects are declared again whenever they are used. False if this differs from the first time. */
static bool declare(tmk_db *graph, const char *insert, const char *find, const tmk_param *fields)
{
    tmk_db_run_with(graph, insert, fields);
    return sqlite3_changes(tmk_db_handle(graph)) > 0 || tmk_db_run_with(graph, find, fields) ||
           !tmk_db_ok(graph);
}

#define DECLARE(graph, table, values, ...)                                                         \
    declare(graph, "INSERT OR IGNORE INTO " table " VALUES(" values ")",                           \
            "SELECT (" values ") = (SELECT * FROM " table " WHERE guid = ?1)",                     \
            TMK_PARAMS(__VA_ARGS__))

static bool read_label(tmk_db *graph, tmk_armnn_packet *packet)
{
    uint64_t guid = tmk_armnn_guid(packet);
    const char *text = tmk_armnn_text(packet);
    return DECLARE(graph, "labels", "?1, ?2", TMK_INT(guid), TMK_TEXT(text));
}

static bool read_entity(tmk_db *graph, tmk_armnn_packet *packet)
{
    uint64_t guid = tmk_armnn_guid(packet);
    return DECLARE(graph, "entities", "?1", TMK_INT(guid));
}

static bool read_event_class(tmk_db *graph, tmk_armnn_packet *packet)
{
    uint64_t guid = tmk_armnn_guid(packet);
    uint64_t name = tmk_armnn_guid(packet);
    return DECLARE(graph, "classes", "?1, ?2", TMK_INT(guid), TMK_INT(name));
}

static bool read_relationship(tmk_db *graph, tmk_armnn_packet *packet)
{
    size_t start = packet->at;
    uint32_t kind = tmk_armnn_word(packet); /* Arm NN's numbers are those of tmk_link_kind. */
    if (kind > TMK_LINK_LABEL) {
        tmk_armnn_corrupt(packet, start, "no relationship has the kind %u", kind);
    }
    uint64_t guid = tmk_armnn_guid(packet);
    uint64_t head = tmk_armnn_guid(packet);
    uint64_t tail = tmk_armnn_guid(packet);
    uint64_t attribute = tmk_armnn_guid(packet);
    return DECLARE(graph, "links", "?1, ?2, ?3, ?4, ?5", TMK_INT(guid), TMK_INT(kind),
                   TMK_INT(head), TMK_INT(tail), TMK_INT(attribute));
}

static bool read_event(tmk_db *graph, tmk_armnn_packet *packet, size_t thread_id_bytes)
{
    int64_t ts = tmk_armnn_time(packet);
    uint64_t tid = tmk_armnn_number(packet, thread_id_bytes);
    uint64_t guid = tmk_armnn_guid(packet);
    return DECLARE(graph, "events", "?1, ?2, ?3", TMK_INT(guid), TMK_INT(ts), TMK_INT(tid));
}

static bool read_message(tmk_db *graph, tmk_armnn_packet *packet, size_t thread_id_bytes)
{
    size_t start = packet->at;
    uint32_t id = tmk_armnn_word(packet);
    switch (id) {
    case DECLARE_LABEL:
        return read_label(graph, packet);
    case DECLARE_ENTITY:
        return read_entity(graph, packet);
    case DECLARE_EVENT_CLASS:
        return read_event_class(graph, packet);
    case DECLARE_RELATIONSHIP:
        return read_relationship(graph, packet);
    case DECLARE_EVENT:
        return read_event(graph, packet, thread_id_bytes);
    default:
        tmk_armnn_corrupt(packet, start, "no timeline message has the id %u", id);
        return true;
    }
}

void tmk_armnn_graph_read(tmk_db *graph, tmk_armnn_packet *packet, size_t thread_id_bytes)
{
    while (tmk_armnn_has_more(packet)) {
        size_t start = packet->at;
        if (!read_message(graph, packet, thread_id_bytes)) {
            tmk_armnn_corrupt(packet, start, "one guid is given to two different objects");
        }
    }
    if (packet->fault == NULL) {
        tmk_armnn_graph_check(graph, &packet->fault);
    }
}
