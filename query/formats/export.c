#include "query/formats/export.h"

#include "base/json.h"
#include "query/formats/export_tracks.h"
#include "schema/bytes.h"

#include <inttypes.h>
#include <math.h>

enum {
    DRAIN_BYTES = 256 << 10
};

/* In every statement ?1 and ?2 are the range, ?3 is the host or the hosts' glob, ?4 is the
 * counters' glob, ?5 is the capture or 0, and ?6 a JSON array of hosts or NULL. */
#define CHOSEN                                                                                     \
    "host GLOB ?3 AND (?5 = 0 OR +host IN (SELECT host FROM capture_hosts WHERE capture_id = ?5))" \
    " AND (?6 IS NULL OR +host IN (SELECT value FROM json_each(?6)))"
#define STARTS_IN_RANGE "ts >= ?1 AND ts < ?2"
#define OVERLAPS_RANGE "ts < ?2 AND end_ts >= ?1 AND max(ts + 1, end_ts) > ?1"
#define ARGS                                                                                       \
    "CASE WHEN args IS NULL THEN NULL WHEN json_valid(args) AND ltrim(args) GLOB '{*' THEN args "  \
    "ELSE json_object('args', args) END"

static const char hosts_sql[] = "SELECT host FROM hosts WHERE " CHOSEN " ORDER BY host";

static const char earliest_sql[] =
    "SELECT min(ts) FROM ("
    "SELECT ts FROM spans WHERE " CHOSEN " AND ts < 0 AND " OVERLAPS_RANGE " UNION ALL "
    "SELECT ts FROM sched WHERE " CHOSEN " AND ts < 0 AND " OVERLAPS_RANGE " UNION ALL "
    "SELECT ts FROM events WHERE " CHOSEN " AND ts < 0 AND " STARTS_IN_RANGE " UNION ALL "
    "SELECT ts FROM samples WHERE " CHOSEN " AND name GLOB ?4 AND ts < 0 AND " STARTS_IN_RANGE ")";

static const char gaps_sql[] =
    "SELECT count(*) FROM gaps WHERE " CHOSEN " AND ts < ?2 AND ifnull(ts + dur, ?1) >= ?1";

/* The + makes it one pass over the spans, and not a search for each link. */
static const char flows_sql[] =
    "WITH l AS MATERIALIZED (SELECT tail, head FROM links WHERE kind = 'execution'), "
    "s AS MATERIALIZED (SELECT id, ts, dur FROM spans WHERE " CHOSEN " AND " OVERLAPS_RANGE
    " AND EXISTS (SELECT * FROM l) AND +id IN (SELECT tail FROM l UNION SELECT head FROM l)) "
    "SELECT t.id, h.id, t.ts, h.ts, h.dur FROM l CROSS JOIN s t CROSS JOIN s h "
    "WHERE t.id = l.tail AND h.id = l.head";

/* The last name before the range's end comes last; failing that, the first after it. */
static const char names_sql[] =
    "SELECT pid, tid, name FROM threads WHERE host = ?3 ORDER BY ts < ?2, iif(ts < ?2, ts, ~ts)";

/* These three have the same columns. The first is a tmk_slice_kind. */
static const char spans_sql[] =
    "SELECT CASE kind WHEN 'sync' THEN 0 WHEN 'async' THEN 1 ELSE 2 END, id, parent_id, ts, dur, "
    "pid, tid, category, name, " ARGS ", 0 FROM spans WHERE host = ?3 AND " OVERLAPS_RANGE
    " ORDER BY ts, dur DESC NULLS FIRST, id";

/* A patch leaves out what is NULL. */
static const char sched_sql[] =
    "SELECT 3, 0, 0, ts, dur, pid, tid, 'sched', comm, "
    "json_patch('{}', json_object('cpu', cpu, 'pid', pid, 'tid', tid, 'preempted', preempted, "
    "'blocked_in', blocked_in, 'blocked_on', blocked_on, 'queued_ns', queued_ns, "
    "'waker_tid', waker_tid, 'faults', faults)), cpu FROM sched "
    "WHERE host = ?3 AND " OVERLAPS_RANGE " ORDER BY cpu, ts, dur";

static const char events_sql[] =
    "SELECT 4, 0, 0, ts, 0, pid, tid, class, name, " ARGS ", 0 FROM events "
    "WHERE host = ?3 AND " STARTS_IN_RANGE " ORDER BY ts, id";

/* With a step of 1 ns, each sample is a bucket. Time per second reads best as a percentage. */
#define COUNTERS_FROM(start)                                                                       \
    "WITH c AS MATERIALIZED (SELECT name, space, unit, kind != 'gauge' AS rated FROM streams "     \
    "WHERE name GLOB ?4 AND name IN (SELECT name FROM host_streams WHERE host = ?3)) "             \
    "SELECT c.name || iif(v.tile = '', '', ' [' || v.tile || ']'), space, "                        \
    "CASE WHEN NOT rated THEN unit WHEN unit = 'ns' THEN '%' ELSE unit || '/s' END, rated, v.ts, " \
    "CASE WHEN NOT rated THEN v.last WHEN unit = 'ns' THEN v.rate / 1e7 ELSE v.rate END "          \
    "FROM c CROSS JOIN series(c.name, 1, " start ", ?2) v WHERE v.host = ?3 AND +v.ts >= ?1 "      \
    "ORDER BY 1, v.ts"

typedef struct exporter exporter;
typedef Telemark__V1__Value *const *row;
typedef void (*row_reader)(exporter *export, row values);

struct exporter {
    const tmk_export_request *request;
    tmk_export_result *result;
    tmk_export_output output;
    void *writer;
    tmk_tracks *tracks;
    GPtrArray *hosts;
    GArray *flows;

    row_reader read_row;
    GPtrArray *row_texts; /* Mended texts, which last as long as their row. */
    int64_t mended_texts;

    /* The counter that is being read. */
    char *counter_label;
    const tmk_track *counter; /* NULL until it has a value. */
    int64_t previous_ts;
};

static bool is_null(const Telemark__V1__Value *value)
{
    return value->kind_case == TELEMARK__V1__VALUE__KIND__NOT_SET;
}

static int64_t integer(const Telemark__V1__Value *value)
{
    return value->kind_case == TELEMARK__V1__VALUE__KIND_INTEGER ? value->integer : 0;
}

static const char *text(exporter *export, const Telemark__V1__Value *value)
{
    if (value->kind_case != TELEMARK__V1__VALUE__KIND_RAW_TEXT) {
        return value->kind_case == TELEMARK__V1__VALUE__KIND_TEXT ? value->text : "";
    }
    char *mended =
        g_utf8_make_valid((const char *)value->raw_text.data, (gssize)value->raw_text.len);
    g_ptr_array_add(export->row_texts, mended);
    export->mended_texts++;
    return mended;
}

static bool drain(exporter *export, size_t at_least, GError **error)
{
    GString *out = export->output.out;
    if (out->len < at_least) {
        return true;
    }
    bool written = export->request->write(export->request->destination, out->str, out->len, error);
    g_string_truncate(out, 0);
    return written;
}

static bool read_part(const Telemark__V1__SqlResponse *part, void *data, GError **error)
{
    exporter *export = data;
    for (size_t i = 0; i < part->n_warnings; i++) {
        /* `series` says so of each counter, with advice that is of no use here. */
        const char *note = strstr(part->warnings[i], "roll-ups") != NULL
                               ? "some samples have expired, and their roll-ups are not exported"
                               : part->warnings[i];
        GPtrArray *notes = export->result->notes;
        if (!g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL)) {
            g_ptr_array_add(notes, g_strdup(note));
        }
    }
    for (size_t i = 0; i < part->n_rows; i++) {
        export->read_row(export, part->rows[i]->values);
        g_ptr_array_set_size(export->row_texts, 0);
    }
    return drain(export, DRAIN_BYTES, error);
}

/* NULL if it names none. */
static char *list_hosts(const tmk_export_request *request)
{
    tmk_json_writer json = {.out = g_string_new(NULL)};
    tmk_json_begin_array(&json);
    for (size_t i = 0; i < request->host_count; i++) {
        tmk_json_string(&json, request->hosts[i]);
    }
    tmk_json_end_array(&json);
    return g_string_free(json.out, request->host_count == 0);
}

static bool run(exporter *export, const char *sql, const char *host, row_reader read_row,
                GError **error)
{
    const tmk_export_request *request = export->request;
    const int64_t numbers[] = {request->since, request->until};
    const char *texts[] = {host, request->counter_glob != NULL ? request->counter_glob : ""};
    Telemark__V1__Value values[6];
    Telemark__V1__Value *parameters[] = {&values[0], &values[1], &values[2],
                                         &values[3], &values[4], &values[5]};
    for (size_t i = 0; i < 2; i++) {
        values[i] = values[2 + i] = (Telemark__V1__Value)TELEMARK__V1__VALUE__INIT;
        values[i].kind_case = TELEMARK__V1__VALUE__KIND_INTEGER;
        values[i].integer = numbers[i];
        values[2 + i].kind_case = TELEMARK__V1__VALUE__KIND_TEXT;
        values[2 + i].text = (char *)texts[i];
    }
    values[4] = values[0];
    values[4].integer = request->capture;
    g_autofree char *hosts = list_hosts(request);
    values[5] = values[2];
    values[5].kind_case = hosts != NULL ? values[2].kind_case : TELEMARK__V1__VALUE__KIND__NOT_SET;
    values[5].text = hosts;
    Telemark__V1__SqlRequest statement = TELEMARK__V1__SQL_REQUEST__INIT;
    statement.sql = (char *)sql;
    statement.parameters = parameters;
    statement.n_parameters = G_N_ELEMENTS(parameters);
    export->read_row = read_row;
    return request->query(request->source, &statement, read_part, export, error);
}

static void read_host(exporter *export, row values)
{
    g_ptr_array_add(export->hosts, g_strdup(text(export, values[0])));
}

static void read_earliest(exporter *export, row values)
{
    export->output.earliest = integer(values[0]);
}

static void read_gaps(exporter *export, row values)
{
    if (integer(values[0]) > 0) {
        g_ptr_array_add(export->result->notes,
                        g_strdup_printf("some data of this time was lost before it was stored; "
                                        "the table `gaps` has %" PRId64 " such row%s",
                                        integer(values[0]), integer(values[0]) == 1 ? "" : "s"));
    }
}

static void read_flow(exporter *export, row values)
{
    tmk_export_flow flow = {.tail = integer(values[0]),
                            .head = integer(values[1]),
                            .tail_ts = integer(values[2]),
                            .head_ts = integer(values[3])};
    flow.head_end =
        is_null(values[4]) ? INT64_MAX : tmk_saturating_add(flow.head_ts, integer(values[4]));
    g_array_append_val(export->flows, flow);
    export->result->flows++;
}

static void read_name(exporter *export, row values)
{
    tmk_tracks_name(export->tracks, integer(values[0]), integer(values[1]),
                    text(export, values[2]));
}

static void read_slice(exporter *export, row values)
{
    tmk_slice slice = {.kind = (tmk_slice_kind)integer(values[0]),
                       .id = integer(values[1]),
                       .parent_id = integer(values[2]),
                       .ts = integer(values[3]),
                       .dur = MAX(integer(values[4]), 0),
                       .open = is_null(values[4]),
                       .pid = integer(values[5]),
                       .tid = integer(values[6]),
                       .category = text(export, values[7]),
                       .name = text(export, values[8]),
                       .args = is_null(values[9]) ? NULL : text(export, values[9])};
    tmk_tracks_add_slice(export->tracks, &slice, integer(values[10]));
    export->result->events += slice.kind == TMK_SLICE_INSTANT;
    export->result->sched += slice.kind == TMK_SLICE_SCHED;
    export->result->spans += slice.kind <= TMK_SLICE_PROCESS;
}

/* A viewer draws a value until the next one, so a rate goes where its interval starts. */
static void read_sample(exporter *export, row values)
{
    const char *label = text(export, values[0]);
    bool is_first = g_strcmp0(label, export->counter_label) != 0;
    if (is_first) {
        g_free(export->counter_label);
        export->counter_label = g_strdup(label);
        export->counter = NULL;
    }
    bool is_rate = integer(values[3]);
    int64_t ts = is_rate ? export->previous_ts : integer(values[4]);
    export->previous_ts = integer(values[4]);
    const Telemark__V1__Value *value = values[5];
    const double *real = value->kind_case == TELEMARK__V1__VALUE__KIND_REAL ? &value->real : NULL;
    if ((is_rate && is_first) || is_null(value) || (real != NULL && !isfinite(*real))) {
        return;
    }
    if (export->counter == NULL) {
        export->counter = tmk_tracks_add_counter(export->tracks, text(export, values[1]), label,
                                                 text(export, values[2]));
        export->result->counters++;
    }
    export->request->format->sample(export->writer, export->counter, ts, integer(value), real);
    export->result->samples++;
}

static int64_t rows_written(const tmk_export_result *result)
{
    return result->spans + result->events + result->sched + result->samples;
}

/* `series` refuses a start where samples have expired, before any row. With no start it gives what
 * is left, of which little lies before such a start. */
static bool write_counters(exporter *export, const char *host, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (run(export, COUNTERS_FROM("?1"), host, read_sample, &cause)) {
        return true;
    }
    if (tmk_error_code(cause) == TMK_OUT_OF_RANGE) {
        return run(export, COUNTERS_FROM("NULL"), host, read_sample, error);
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool write_host(exporter *export, const char *host, GError **error)
{
    int64_t rows_before = rows_written(export->result);
    tmk_tracks_begin_host(export->tracks, host);
    bool done = run(export, names_sql, host, read_name, error) &&
                run(export, spans_sql, host, read_slice, error) &&
                run(export, events_sql, host, read_slice, error) &&
                run(export, sched_sql, host, read_slice, error) &&
                write_counters(export, host, error);
    tmk_tracks_end_host(export->tracks);
    g_clear_pointer(&export->counter_label, g_free);
    export->result->hosts += rows_written(export->result) > rows_before;
    return done;
}

static bool write_hosts(exporter *export, GError **error)
{
    const tmk_export_format *format = export->request->format;
    g_autoptr(tmk_export_flows) flows = tmk_export_flows_new(g_array_ref(export->flows));
    export->writer = format->start(&export->output);
    export->tracks = tmk_tracks_new(format, export->writer, flows, export->hosts->len > 1);
    bool done = true;
    for (size_t i = 0; done && i < export->hosts->len; i++) {
        done = write_host(export, export->hosts->pdata[i], error);
    }
    g_clear_pointer(&export->tracks, tmk_tracks_free);
    format->finish(export->writer);
    return done && drain(export, 1, error);
}

tmk_export_result *tmk_export(const tmk_export_request *request, GError **error)
{
    g_autoptr(tmk_export_result) result = g_new0(tmk_export_result, 1);
    result->notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) row_texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) flows = g_array_new(FALSE, FALSE, sizeof(tmk_export_flow));
    exporter export = {.request = request,
                       .result = result,
                       .output = {.out = out, .notes = result->notes, .since = request->since},
                       .hosts = hosts,
                       .flows = flows,
                       .row_texts = row_texts};
    if (!run(&export, hosts_sql, request->host_glob, read_host, error) ||
        !run(&export, earliest_sql, request->host_glob, read_earliest, error) ||
        !run(&export, gaps_sql, request->host_glob, read_gaps, error) ||
        !run(&export, flows_sql, request->host_glob, read_flow, error) ||
        !write_hosts(&export, error)) {
        return NULL;
    }
    if (export.mended_texts > 0) {
        g_ptr_array_add(result->notes, g_strdup_printf("texts that are not UTF-8 have U+FFFD for "
                                                       "their bad bytes (%" PRId64 " of them)",
                                                       export.mended_texts));
    }
    return g_steal_pointer(&result);
}

void tmk_export_result_free(tmk_export_result *result)
{
    g_ptr_array_unref(result->notes);
    g_free(result);
}
