#include "storage/format.h"

#include "base/migration.h"
#include "tmk_format_sql.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALLEST_DATABASE_BYTES = 512
};

/* format.sql is always the current format. docs/file-format.md says how to add a step. */
static const char *const upgrades[] = {NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(upgrades) == TMK_STORE_VERSION);

static bool not_a_store(const char *path, const char *what, GError **error)
{
    return tmk_fail(error, TMK_FAILED_PRECONDITION,
                    "'%s' is not a Telemark store: it is %s; check --store", path, what);
}

static bool check_file(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
        return tmk_fail(error, tmk_code_from_errno(errno),
                        "cannot open store '%s': %s; check --store", path, g_strerror(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        return not_a_store(path, S_ISDIR(status.st_mode) ? "a folder" : "no plain file", error);
    }
    /* SQLite would take a file of one byte for an empty one. */
    if (status.st_size > 0 && status.st_size < SMALLEST_DATABASE_BYTES) {
        return not_a_store(path, "no SQLite database", error);
    }
    return true;
}

static bool check_format(tmk_db *db, bool *empty, GError **error)
{
    int64_t application = tmk_db_run(db, "PRAGMA application_id");
    int64_t version = tmk_db_run(db, "PRAGMA user_version");
    *empty = application == 0 && tmk_db_run(db, "SELECT count(*) FROM sqlite_schema") == 0;
    if (!tmk_db_check(db, error)) {
        return false;
    }
    if (!*empty && (application != TMK_STORE_APPLICATION_ID || version < 1)) {
        return not_a_store(tmk_db_path(db), "another program's SQLite database", error);
    }
    if (version > TMK_STORE_VERSION) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "store '%s' has the newer format %" G_GINT64_FORMAT
                        " and this program reads up to %d; upgrade Telemark",
                        tmk_db_path(db), version, TMK_STORE_VERSION);
    }
    return true;
}

static tmk_db *open_checked(const char *path, int flags, bool *empty, GError **error)
{
    if (!check_file(path, error)) {
        return NULL;
    }
    g_autoptr(tmk_db) db = tmk_db_open(path, flags, error);
    return db != NULL && check_format(db, empty, error) ? g_steal_pointer(&db) : NULL;
}

bool tmk_format_check_reader(tmk_db *db, GError **error)
{
    bool empty;
    if (!check_format(db, &empty, error)) {
        return false;
    }
    if (empty) {
        return not_a_store(tmk_db_path(db), "empty", error);
    }
    return tmk_db_run(db, "PRAGMA user_version") == TMK_STORE_VERSION ||
           (tmk_db_check(db, error) &&
            tmk_fail(
                error, TMK_FAILED_PRECONDITION,
                "store '%s' has an older format; to upgrade it, start telemark-collector on it or "
                "on a copy",
                tmk_db_path(db)));
}

tmk_db *tmk_format_open_reader(const char *path, GError **error)
{
    g_autoptr(tmk_db) db =
        check_file(path, error) ? tmk_db_open(path, SQLITE_OPEN_READONLY, error) : NULL;
    return db != NULL && tmk_format_check_reader(db, error) ? g_steal_pointer(&db) : NULL;
}

static void create(tmk_db *db)
{
    /* The first two cannot be changed once there is a table. */
    tmk_db_script(db, "PRAGMA page_size = " G_STRINGIFY(
                          TMK_STORE_PAGE_BYTES) ";"
                                                "PRAGMA auto_vacuum = INCREMENTAL");
    g_autofree char *script = g_strdup_printf(
        "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %.*s COMMIT",
        TMK_STORE_APPLICATION_ID, TMK_STORE_VERSION, (int)tmk_format_sql_size, tmk_format_sql);
    tmk_db_script(db, script);
}

tmk_db *tmk_format_open_writer(const char *path, GError **error)
{
    bool empty;
    g_autoptr(tmk_db) db = open_checked(path, SQLITE_OPEN_READWRITE, &empty, error);
    if (db == NULL) {
        return NULL;
    }
    if (empty) {
        create(db);
    }
    tmk_db_script(db, "PRAGMA journal_mode = WAL;"
                      "PRAGMA synchronous = FULL;"
                      "PRAGMA secure_delete = OFF;" /* Debian's default writes freed pages again. */
                      "PRAGMA max_page_count = 4294967294;" /* 16 TiB. The default of 3.40 is 4. */
                      "PRAGMA cache_size = -8192;"
                      "PRAGMA temp_store = MEMORY");
    if (tmk_db_ok(db)) {
        tmk_db_result(db, tmk_migrate(tmk_db_handle(db), upgrades));
    }
    return tmk_db_check(db, error) ? g_steal_pointer(&db) : NULL;
}

void tmk_format_shrink(tmk_db *db, int pages)
{
    g_autofree char *script = g_strdup_printf("PRAGMA incremental_vacuum(%d)", pages);
    tmk_db_script(db, script);
}
