#include "agent/uplink/spool.h"

#include "base/migration.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <sqlite3.h>
#include <xxhash.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)

/* NORMAL syncs at checkpoints alone, which is what keeps a power cut from damaging the file. */
static const char settings[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                               "PRAGMA secure_delete = OFF; PRAGMA cache_size = -256;"
                               "PRAGMA wal_autocheckpoint = 256;"
                               "PRAGMA journal_size_limit = 2097152;";

static const char tables[] =
    "BEGIN;"
    "CREATE TABLE batches(id INTEGER PRIMARY KEY, run_id INTEGER, sequence INTEGER,"
    "  report INTEGER, layouts BLOB, summary_checksum INTEGER, summary BLOB,"
    "  checksum INTEGER, batch BLOB);"
    "CREATE TABLE layouts(hash INTEGER PRIMARY KEY, layout BLOB);"
    "CREATE TABLE progress(id INTEGER PRIMARY KEY, sealed_wall INTEGER, running INTEGER,"
    "  run_id INTEGER, parcels INTEGER, wall_offset INTEGER, boot INTEGER);"
    "PRAGMA application_id = 0x544d4b53; PRAGMA user_version = 1;"
    "COMMIT;";

/* `tables` is always the current format. docs/file-format.md says how to add a step. */
static const char *const upgrades[] = {NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(upgrades) == TMK_SPOOL_VERSION);

typedef enum {
    BEGIN,
    COMMIT,
    PUT,
    PUT_LAYOUT,
    PUT_PROGRESS,
    REMOVE,
    REMOVE_LAYOUT,
    LIST,
    LIST_LAYOUTS,
    READ_BATCH,
    READ_SUMMARY,
    READ_LAYOUT,
    READ_PROGRESS,
    STATEMENT_COUNT
} statement_name;

static const char *const statement_texts[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [PUT] = "REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [PUT_LAYOUT] = "REPLACE INTO layouts VALUES (?, ?)",
    [PUT_PROGRESS] = "REPLACE INTO progress VALUES (?, ?, ?, ?, ?, ?, ?)",
    [REMOVE] = "DELETE FROM batches WHERE id = ?",
    [REMOVE_LAYOUT] = "DELETE FROM layouts WHERE hash = ?",
    [LIST] = ("SELECT id, run_id, sequence, report, length(batch) + length(summary), layouts"
              " FROM batches ORDER BY id"),
    [LIST_LAYOUTS] = "SELECT hash, length(layout) FROM layouts",
    [READ_BATCH] = "SELECT checksum, batch FROM batches WHERE id = ?",
    [READ_SUMMARY] = "SELECT summary_checksum, summary FROM batches WHERE id = ?",
    [READ_LAYOUT] = "SELECT hash, layout FROM layouts WHERE hash = ?",
    [READ_PROGRESS] =
        "SELECT sealed_wall, running, run_id, parcels, wall_offset, boot FROM progress",
};

struct tmk_spool {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    bool changing;
    int failure; /* SQLite's code for the first change that failed. */
};

static bool fail(const char *path, int code, GError **error)
{
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    return tmk_fail(error, damaged ? TMK_DATA_LOSS : TMK_UNAVAILABLE,
                    "cannot write the spool '%s': %s; free some space there, or check --state",
                    path, sqlite3_errstr(code));
}

void tmk_spool_close(tmk_spool *spool)
{
    for (int i = 0; i < STATEMENT_COUNT; i++) {
        sqlite3_finalize(spool->statements[i]);
    }
    sqlite3_close(spool->db);
    g_free(spool->path);
    g_free(spool);
}

static int keep_first_column(void *result, int count, char **values, char **names)
{
    (void)count;
    (void)names;
    g_strlcpy(result, values[0] != NULL ? values[0] : "", 32);
    return 0;
}

static int prepare(tmk_spool *spool, bool is_new)
{
    /* Even where it changes nothing, this one writes: a full disk would keep the backlog shut. */
    int code = sqlite3_exec(spool->db, is_new ? "PRAGMA auto_vacuum = FULL" : "", NULL, NULL, NULL);
    if (code == SQLITE_OK) {
        code = sqlite3_exec(spool->db, settings, NULL, NULL, NULL);
    }
    if (code == SQLITE_OK && is_new) {
        code = sqlite3_exec(spool->db, tables, NULL, NULL, NULL);
    }
    if (code == SQLITE_OK) {
        code = tmk_migrate(spool->db, upgrades);
    }
    char verdict[32] = "";
    if (code == SQLITE_OK) {
        code = sqlite3_exec(spool->db, "PRAGMA quick_check(1)", keep_first_column, verdict, NULL);
    }
    if (code == SQLITE_OK && !g_str_equal(verdict, "ok")) {
        code = SQLITE_CORRUPT;
    }
    for (int i = 0; i < STATEMENT_COUNT && code == SQLITE_OK; i++) {
        code = sqlite3_prepare_v2(spool->db, statement_texts[i], -1, &spool->statements[i], NULL);
    }
    return code;
}

static tmk_spool *open_sound_file(const char *path, GError **error)
{
    g_autoptr(tmk_spool) spool = g_new0(tmk_spool, 1);
    spool->path = g_strdup(path);
    char text[32] = "";
    int code = sqlite3_open(path, &spool->db);
    if (code == SQLITE_OK) {
        code = sqlite3_exec(spool->db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version",
                            keep_first_column, text, NULL);
    }
    int64_t version = g_ascii_strtoll(text, NULL, 10);
    if (version > TMK_SPOOL_VERSION) {
        g_set_error(error, TMK_ERROR, TMK_FAILED_PRECONDITION,
                    "the spool '%s' has format %s and this agent reads up to %d; upgrade "
                    "Telemark, or delete the file and lose what it holds",
                    path, text, TMK_SPOOL_VERSION);
        return NULL;
    }
    if (code == SQLITE_OK) {
        code = prepare(spool, version == 0);
    }
    if (code != SQLITE_OK) {
        fail(path, code, error);
        return NULL;
    }
    return g_steal_pointer(&spool);
}

static sqlite3_stmt *statement(tmk_spool *spool, statement_name name, int64_t key)
{
    sqlite3_stmt *found = spool->statements[name];
    if (sqlite3_bind_parameter_count(found) > 0) {
        sqlite3_bind_int64(found, 1, key);
    }
    return found;
}

static void run(tmk_spool *spool, sqlite3_stmt *change)
{
    if (spool->failure == SQLITE_OK) {
        sqlite3_step(change);
        spool->failure = sqlite3_reset(change);
    }
    sqlite3_clear_bindings(change);
}

static void apply(tmk_spool *spool, sqlite3_stmt *change)
{
    if (!spool->changing) {
        spool->changing = true;
        run(spool, spool->statements[BEGIN]);
    }
    run(spool, change);
}

bool tmk_spool_commit(tmk_spool *spool, GError **error)
{
    if (spool->changing) {
        run(spool, spool->statements[COMMIT]);
    }
    int code = spool->failure;
    spool->changing = false;
    spool->failure = SQLITE_OK;
    if (code == SQLITE_OK) {
        return true;
    }
    /* On a full disk, a checkpoint lets the next transaction reuse the WAL's space. */
    sqlite3_exec(spool->db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_wal_checkpoint(spool->db, NULL);
    return fail(spool->path, code, error);
}

bool tmk_spool_sync(tmk_spool *spool, GError **error)
{
    int code = sqlite3_wal_checkpoint(spool->db, NULL);
    return code == SQLITE_OK || fail(spool->path, code, error);
}

/* Copies rows until the damage stops the reading. */
static void copy_rows(sqlite3 *damaged, const char *query, tmk_spool *spool, statement_name put)
{
    g_autoptr(sqlite3_stmt) rows = NULL;
    if (sqlite3_prepare_v2(damaged, query, -1, &rows, NULL) != SQLITE_OK) {
        return;
    }
    while (sqlite3_step(rows) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(rows); i++) {
            sqlite3_bind_value(spool->statements[put], i + 1, sqlite3_column_value(rows, i));
        }
        apply(spool, spool->statements[put]);
    }
}

/* Reads each table from both ends, so that one bad page costs that page alone. */
static void salvage(const char *damaged_path, tmk_spool *spool)
{
    g_autoptr(sqlite3) damaged = NULL;
    if (sqlite3_open_v2(damaged_path, &damaged, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK) {
        return;
    }
    /* With this, SQLite reads a file that is shorter than its header says. */
    sqlite3_exec(damaged, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON", NULL,
                 NULL, NULL);
    copy_rows(damaged, "SELECT * FROM batches ORDER BY id", spool, PUT);
    copy_rows(damaged, "SELECT * FROM batches ORDER BY id DESC", spool, PUT);
    copy_rows(damaged, "SELECT * FROM layouts ORDER BY hash", spool, PUT_LAYOUT);
    copy_rows(damaged, "SELECT * FROM layouts ORDER BY hash DESC", spool, PUT_LAYOUT);
    copy_rows(damaged, "SELECT * FROM progress", spool, PUT_PROGRESS);
    tmk_spool_commit(spool, NULL);
}

tmk_spool *tmk_spool_open(const char *path, bool *repaired, GError **error)
{
    g_autoptr(GError) problem = NULL;
    tmk_spool *spool = open_sound_file(path, &problem);
    if (tmk_error_code(problem) != TMK_DATA_LOSS) {
        if (problem != NULL) {
            g_propagate_error(error, g_steal_pointer(&problem));
        }
        return spool;
    }
    g_autofree char *wal = g_strconcat(path, "-wal", NULL);
    g_autofree char *aside = g_strconcat(path, ".damaged", NULL);
    g_autofree char *aside_wal = g_strconcat(aside, "-wal", NULL);
    if (g_rename(path, aside) != 0 || (g_rename(wal, aside_wal) != 0 && errno != ENOENT)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    *repaired = true;
    spool = open_sound_file(path, error);
    if (spool != NULL) {
        salvage(aside, spool);
    }
    return spool;
}

static GBytes *column_bytes(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);
    return g_bytes_new(data, (size_t)sqlite3_column_bytes(row, column));
}

static int64_t checksum(GBytes *bytes)
{
    return (int64_t)XXH3_64bits(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void tmk_spool_list(tmk_spool *spool, void (*visit)(const tmk_spool_row *row, void *data),
                    void *data)
{
    sqlite3_stmt *rows = spool->statements[LIST];
    while (sqlite3_step(rows) == SQLITE_ROW) {
        g_autoptr(GBytes) layouts = column_bytes(rows, 5);
        visit(&(tmk_spool_row){.id = sqlite3_column_int64(rows, 0),
                               .run_id = (uint64_t)sqlite3_column_int64(rows, 1),
                               .sequence = (uint64_t)sqlite3_column_int64(rows, 2),
                               .report = sqlite3_column_int(rows, 3) != 0,
                               .size = (size_t)sqlite3_column_int64(rows, 4),
                               .layouts = layouts},
              data);
    }
    sqlite3_reset(rows);
}

void tmk_spool_list_layouts(tmk_spool *spool, void (*visit)(uint64_t hash, size_t size, void *data),
                            void *data)
{
    sqlite3_stmt *rows = spool->statements[LIST_LAYOUTS];
    while (sqlite3_step(rows) == SQLITE_ROW) {
        visit((uint64_t)sqlite3_column_int64(rows, 0), (size_t)sqlite3_column_int64(rows, 1), data);
    }
    sqlite3_reset(rows);
}

tmk_spool_progress tmk_spool_read_progress(tmk_spool *spool)
{
    tmk_spool_progress progress = {0};
    sqlite3_stmt *row = spool->statements[READ_PROGRESS];
    if (sqlite3_step(row) == SQLITE_ROW) {
        progress.sealed_wall_ns = sqlite3_column_int64(row, 0);
        progress.running = sqlite3_column_int(row, 1) != 0;
        progress.run_id = (uint64_t)sqlite3_column_int64(row, 2);
        progress.parcels = (uint64_t)sqlite3_column_int64(row, 3);
        progress.wall_offset_ns = sqlite3_column_int64(row, 4);
        progress.boot = (uint64_t)sqlite3_column_int64(row, 5);
    }
    sqlite3_reset(row);
    return progress;
}

static GBytes *read_checked(sqlite3_stmt *row)
{
    GBytes *bytes = sqlite3_step(row) == SQLITE_ROW ? column_bytes(row, 1) : NULL;
    if (bytes != NULL && checksum(bytes) != sqlite3_column_int64(row, 0)) {
        g_clear_pointer(&bytes, g_bytes_unref);
    }
    sqlite3_reset(row);
    return bytes;
}

GBytes *tmk_spool_read_batch(tmk_spool *spool, int64_t id)
{
    return read_checked(statement(spool, READ_BATCH, id));
}

GBytes *tmk_spool_read_summary(tmk_spool *spool, int64_t id)
{
    return read_checked(statement(spool, READ_SUMMARY, id));
}

GBytes *tmk_spool_read_layout(tmk_spool *spool, uint64_t hash)
{
    return read_checked(statement(spool, READ_LAYOUT, (int64_t)hash));
}

static void bind_bytes(sqlite3_stmt *change, int parameter, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    sqlite3_bind_blob64(change, parameter, size > 0 ? data : "", size, SQLITE_STATIC);
}

void tmk_spool_put(tmk_spool *spool, const tmk_spool_row *row, GBytes *batch, GBytes *summary)
{
    sqlite3_stmt *put = statement(spool, PUT, row->id);
    sqlite3_bind_int64(put, 2, (int64_t)row->run_id);
    sqlite3_bind_int64(put, 3, (int64_t)row->sequence);
    sqlite3_bind_int(put, 4, row->report);
    bind_bytes(put, 5, row->layouts);
    sqlite3_bind_int64(put, 6, checksum(summary));
    bind_bytes(put, 7, summary);
    sqlite3_bind_int64(put, 8, checksum(batch));
    bind_bytes(put, 9, batch);
    apply(spool, put);
}

void tmk_spool_put_layout(tmk_spool *spool, uint64_t hash, GBytes *layout)
{
    sqlite3_stmt *put = statement(spool, PUT_LAYOUT, (int64_t)hash);
    bind_bytes(put, 2, layout);
    apply(spool, put);
}

void tmk_spool_put_progress(tmk_spool *spool, tmk_spool_progress progress)
{
    sqlite3_stmt *put = statement(spool, PUT_PROGRESS, 1);
    sqlite3_bind_int64(put, 2, progress.sealed_wall_ns);
    sqlite3_bind_int(put, 3, progress.running);
    sqlite3_bind_int64(put, 4, (int64_t)progress.run_id);
    sqlite3_bind_int64(put, 5, (int64_t)progress.parcels);
    sqlite3_bind_int64(put, 6, progress.wall_offset_ns);
    sqlite3_bind_int64(put, 7, (int64_t)progress.boot);
    apply(spool, put);
}

void tmk_spool_remove(tmk_spool *spool, int64_t id)
{
    apply(spool, statement(spool, REMOVE, id));
}

void tmk_spool_remove_layout(tmk_spool *spool, uint64_t hash)
{
    apply(spool, statement(spool, REMOVE_LAYOUT, (int64_t)hash));
}
