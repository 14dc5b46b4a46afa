#include "storage/check.h"

#include "storage/check_pieces.h"
#include "storage/format.h"

#include <fcntl.h>
#include <unistd.h>

/* A store in use that is larger is not read in one snapshot. */
#define SNAPSHOT_BYTES (INT64_C(256) << 20)

typedef struct {
    tmk_db *db;
    tmk_catalog *catalog;
    tmk_check_sink sink;
    void *data;
    Telemark__V1__CheckStoreResponse progress;
    GError *failure; /* What ended the check. */
} checker;

/* Each gives a row for each fault: the host, and the problem. */
static const char *const bookkeeping[] = {
    "SELECT NULL, 'tmk_state has ' || count(*) || ' rows' FROM tmk_state HAVING count(*) != 1",

    "SELECT NULL, format('retention counts %d bytes of %s, and there are %d', bytes, kind, held)"
    " FROM (SELECT kind, bytes, coalesce(CASE k.id"
    "  WHEN 2 THEN (SELECT sum(length(body) + length(summary) + 128) FROM tmk_timeline_chunks"
    "   WHERE +class = 0)"
    "  WHEN 3 THEN (SELECT 160 * count(*) FROM tmk_gaps)"
    "  WHEN 4 THEN (SELECT 512 * count(*) FROM tmk_captures)"
    "   + (SELECT 256 * count(*) FROM tmk_capture_hosts)"
    "   + (SELECT ifnull(sum(length(body) + 128), 0) FROM tmk_frame_chunks WHERE class = 2)"
    "   + (SELECT ifnull(sum(length(body) + length(summary) + 128), 0) FROM tmk_timeline_chunks"
    "    WHERE class = 2)"
    "  ELSE (SELECT sum(length(body) + 128) FROM tmk_frame_chunks WHERE class = k.id) END, 0)"
    "  AS held FROM tmk_kept k LIMIT -1) WHERE bytes IS NOT held",

    "SELECT NULL, format('the journal is counted as %d bytes, and has %d', journal_bytes, held)"
    " FROM tmk_state, (SELECT coalesce(sum(length(body)), 0) AS held FROM tmk_journal)"
    " WHERE journal_bytes != held",

    "SELECT DISTINCT h.name, 'the journal has entries that no query finds' FROM tmk_journal j"
    " LEFT JOIN tmk_hosts h ON h.id = host WHERE h.id IS NULL"
    " OR j.id > (SELECT journal_id FROM tmk_state) OR (j.id > compacted AND NOT EXISTS"
    "  (SELECT 1 FROM tmk_slabs s WHERE s.arrival = j.arrival AND last_id >= j.id"
    "   AND s.min_ts <= j.min_ts AND s.max_ts >= j.max_ts))",

    "SELECT DISTINCT h.name, 'the ledger lacks a batch that is stored, so it could be stored again'"
    " FROM tmk_journal j JOIN tmk_hosts h ON h.id = host WHERE j.id > compacted AND sequence >"
    " coalesce((SELECT last FROM tmk_received WHERE run = j.run AND first <= sequence"
    "  ORDER BY first DESC LIMIT 1), -1)",

    "SELECT DISTINCT h.name, 'the ledger has ranges that overlap, run backwards or have no host'"
    " FROM (SELECT run, first, last, lag(last) OVER (PARTITION BY run ORDER BY first) AS before"
    "  FROM tmk_received) LEFT JOIN tmk_runs r ON r.id = run LEFT JOIN tmk_hosts h ON h.id = r.host"
    " WHERE first > last OR first <= before OR h.id IS NULL",

    "SELECT NULL, 'there are chunks of the unknown host ' || host FROM"
    " (SELECT DISTINCT host FROM tmk_frame_chunks UNION SELECT host FROM tmk_timeline_chunks)"
    " WHERE host NOT IN (SELECT id FROM tmk_hosts)",
};

static bool goes_on(const checker *check)
{
    return check->failure == NULL;
}

/* `fault` may be NULL. */
static void tell(checker *check, Telemark__V1__Fault *fault)
{
    check->progress.fault = fault;
    if (goes_on(check)) {
        check->sink(&check->progress, check->data, &check->failure);
    }
    check->progress.fault = NULL;
}

static void report(checker *check, Telemark__V1__Fault fault, const char *host, const char *space,
                   const char *problem)
{
    g_autofree char *valid_host = fault.host = g_utf8_make_valid(host, -1);
    g_autofree char *valid_space = fault.space = g_utf8_make_valid(space, -1);
    g_autofree char *valid_problem = fault.problem = g_utf8_make_valid(problem, -1);
    tell(check, &fault);
}

static Telemark__V1__Fault fault_of(const char *piece)
{
    Telemark__V1__Fault fault = TELEMARK__V1__FAULT__INIT;
    fault.piece = (char *)piece;
    return fault;
}

/* Whether the connection has met damage. Any other failure ends the check. */
static bool take_damage(checker *check)
{
    g_autoptr(GError) error = NULL;
    if (tmk_db_check(check->db, &error)) {
        return false;
    }
    if (error->code != TMK_DATA_LOSS && goes_on(check)) {
        check->failure = g_steal_pointer(&error);
    }
    return true;
}

static void report_if_damaged(checker *check, const char *what)
{
    if (take_damage(check)) {
        g_autofree char *problem = g_strdup_printf("SQLite cannot read all of %s", what);
        report(check, fault_of("file"), "", "", problem);
    }
}

static void report_rows(checker *check, const char *piece, tmk_rows *query)
{
    g_autoptr(tmk_rows) rows = query;
    while (goes_on(check) && tmk_db_next(check->db, rows)) {
        report(check, fault_of(piece), tmk_rows_text(rows, 0), "", tmk_rows_text(rows, 1));
    }
    tell(check, NULL);
}

static void check_whole_file(checker *check)
{
    report_rows(check, "file",
                tmk_db_query(check->db, "SELECT NULL, integrity_check FROM pragma_integrity_check"
                                        " WHERE integrity_check != 'ok'"));
    report_if_damaged(check, "the file");
}

/* The tables of chunks are nearly all of the file, and their rows are read one by one anyway. */
static void check_small_tables(checker *check)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(tmk_rows) names = tmk_db_query(
        check->db,
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '*_chunks'");
    while (tmk_db_next(check->db, names)) {
        g_ptr_array_add(tables, g_strdup(tmk_rows_text(names, 0)));
    }
    for (size_t i = 0; i < tables->len && goes_on(check); i++) {
        sqlite3_stmt *statement = NULL;
        char *sql = sqlite3_mprintf("PRAGMA integrity_check(%Q)", tables->pdata[i]);
        tmk_db_result(check->db,
                      sqlite3_prepare_v2(tmk_db_handle(check->db), sql, -1, &statement, NULL));
        while (tmk_db_next(check->db, statement) &&
               strcmp(tmk_rows_text(statement, 0), "ok") != 0) {
            report(check, fault_of("file"), "", "", tmk_rows_text(statement, 0));
        }
        sqlite3_finalize(statement);
        sqlite3_free(sql);
        report_if_damaged(check, tables->pdata[i]);
    }
}

static void check_piece(checker *check, const tmk_piece_kind *kind, int64_t id)
{
    tmk_catalog_trim(check->catalog);
    const char *problem = kind->verify(check->catalog, id);
    take_damage(check);
    check->progress.pieces++;
    if (problem == NULL) {
        return;
    }
    Telemark__V1__Fault fault = fault_of(kind->name);
    fault.id = id;
    g_autoptr(tmk_rows) row = tmk_db_query(check->db, kind->describe, TMK_INT(id));
    if (!tmk_db_next(check->db, row)) {
        take_damage(check);
        report(check, fault, "", "", problem);
        return;
    }
    fault.first_ts = sqlite3_column_int64(row, 2);
    fault.last_ts = sqlite3_column_int64(row, 3);
    fault.timed = sqlite3_column_type(row, 2) != SQLITE_NULL && fault.first_ts <= fault.last_ts;
    if (sqlite3_column_count(row) > 4 && sqlite3_column_type(row, 4) != SQLITE_NULL) {
        fault.piece = (char *)tmk_rows_text(row, 4);
    }
    report(check, fault, tmk_rows_text(row, 0), tmk_rows_text(row, 1), problem);
}

/* Checks the first piece from *from to `last`, if there is one, and says whether more may follow.
 * The open statement is what holds the snapshot. */
static bool check_next(checker *check, const tmk_piece_kind *kind, int64_t *from, int64_t last)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT rowid FROM %s WHERE rowid BETWEEN ? AND ? ORDER BY rowid LIMIT 1", kind->table);
    g_autoptr(tmk_rows) row =
        tmk_db_query(check->db, g_intern_string(sql), TMK_INT(*from), TMK_INT(last));
    if (!tmk_db_next(check->db, row)) {
        return false;
    }
    int64_t id = sqlite3_column_int64(row, 0);
    check_piece(check, kind, id);
    if (id < *from || id >= last) { /* A damaged tree may be out of order. */
        return false;
    }
    *from = id + 1;
    return true;
}

/* What arrives after the walk began is left out, so that it ends. */
static void check_pieces(checker *check, const tmk_piece_kind *kind)
{
    g_autofree char *sql = g_strdup_printf("SELECT max(rowid) FROM %s", kind->table);
    int64_t last = tmk_db_run(check->db, g_intern_string(sql));
    if (take_damage(check)) {
        last = INT64_MAX;
    }
    for (int64_t from = INT64_MIN; goes_on(check) && check_next(check, kind, &from, last);) {
        tell(check, NULL);
    }
    report_if_damaged(check, kind->table);
}

bool tmk_check_store(const char *path, bool in_use, tmk_check_sink sink, void *data, GError **error)
{
    g_autoptr(tmk_db) db = tmk_format_open_reader(path, error);
    if (db == NULL) {
        return false;
    }
    g_autoptr(tmk_catalog) catalog = tmk_catalog_new(db);
    checker check = {.db = db, .catalog = catalog, .sink = sink, .data = data};
    telemark__v1__check_store_response__init(&check.progress);
    check.progress.in_parts =
        in_use && tmk_db_run(db, "PRAGMA page_count") * TMK_STORE_PAGE_BYTES > SNAPSHOT_BYTES;
    (check.progress.in_parts ? check_small_tables : check_whole_file)(&check);
    for (const tmk_piece_kind *kind = tmk_piece_kinds; kind->name != NULL; kind++) {
        check_pieces(&check, kind);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bookkeeping) && goes_on(&check); i++) {
        report_rows(&check, "bookkeeping", tmk_db_query(db, bookkeeping[i]));
        report_if_damaged(&check, "the bookkeeping");
    }
    if (!goes_on(&check)) {
        g_propagate_error(error, check.failure);
    }
    return goes_on(&check);
}

/* In WAL mode every connection holds a read lock on part of the file for as long as it is open. */
bool tmk_check_is_in_use(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return false;
    }
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    bool locked = fcntl(file, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
    close(file);
    return locked;
}
