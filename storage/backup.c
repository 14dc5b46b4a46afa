/* SQLite's backup writes to a database, so it is given one in a file system of ours that only
 * passes the writes on. That needs no room on the store's disk. */
#include "storage/backup.h"

#include "storage/format.h"

enum {
    PART_BYTES = 128 << 10,
    /* Where SQLite's header has two bytes that say whether the file has a WAL. */
    JOURNAL_MODE_OFFSET = 18,
    ROLLBACK_JOURNAL = 1
};

typedef struct {
    sqlite3_vfs vfs; /* First, so that the rest can be found from it. */
    tmk_backup_sink sink;
    void *data;
    GByteArray *pending;
    uint64_t pending_offset;
    GError *failure;
} outlet;

typedef struct {
    sqlite3_file base;
    outlet *out;
} outlet_file;

static bool flush(outlet *out)
{
    Telemark__V1__BackupResponse part = TELEMARK__V1__BACKUP_RESPONSE__INIT;
    part.offset = out->pending_offset;
    part.data = (ProtobufCBinaryData){out->pending->len, out->pending->data};
    if (part.offset == 0 && part.data.len > JOURNAL_MODE_OFFSET + 1) {
        memset(part.data.data + JOURNAL_MODE_OFFSET, ROLLBACK_JOURNAL, 2);
    }
    bool sent =
        out->failure == NULL && (part.data.len == 0 || out->sink(&part, out->data, &out->failure));
    g_byte_array_set_size(out->pending, 0);
    return sent;
}

static int write_bytes(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    outlet *out = ((outlet_file *)file)->out;
    if (out->pending->len >= PART_BYTES ||
        (uint64_t)offset != out->pending_offset + out->pending->len) {
        if (!flush(out)) {
            return SQLITE_IOERR_WRITE;
        }
        out->pending_offset = (uint64_t)offset;
    }
    g_byte_array_append(out->pending, bytes, (unsigned)size);
    return SQLITE_OK;
}

static int read_nothing(sqlite3_file *file G_GNUC_UNUSED, void *bytes, int size,
                        sqlite3_int64 offset G_GNUC_UNUSED)
{
    memset(bytes, 0, (size_t)size);
    return SQLITE_IOERR_SHORT_READ;
}

static int size_nothing(sqlite3_file *file G_GNUC_UNUSED, sqlite3_int64 *size)
{
    *size = 0;
    return SQLITE_OK;
}

static int zero(sqlite3_file *file G_GNUC_UNUSED)
{
    return 0;
}

static int agree(sqlite3_file *file G_GNUC_UNUSED, int how G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int keep_size(sqlite3_file *file G_GNUC_UNUSED, sqlite3_int64 size G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int know_no_control(sqlite3_file *file G_GNUC_UNUSED, int operation G_GNUC_UNUSED,
                           void *argument G_GNUC_UNUSED)
{
    return SQLITE_NOTFOUND;
}

static int open_outlet(sqlite3_vfs *vfs, const char *name G_GNUC_UNUSED, sqlite3_file *file,
                       int flags, int *out_flags)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = zero,
        .xRead = read_nothing,
        .xWrite = write_bytes,
        .xTruncate = keep_size,
        .xSync = agree,
        .xFileSize = size_nothing,
        .xLock = agree,
        .xUnlock = agree,
        .xFileControl = know_no_control,
        .xSectorSize = zero,
        .xDeviceCharacteristics = zero,
    };
    if (!(flags & SQLITE_OPEN_MAIN_DB)) {
        file->pMethods = NULL;
        return SQLITE_CANTOPEN;
    }
    *(outlet_file *)file = (outlet_file){.base.pMethods = &methods, .out = (outlet *)vfs};
    if (out_flags != NULL) {
        *out_flags = flags;
    }
    return SQLITE_OK;
}

static int find_nothing(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                        int flags G_GNUC_UNUSED, int *found)
{
    *found = 0;
    return SQLITE_OK;
}

static int copy_name(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, int size, char *full)
{
    g_strlcpy(full, name, (size_t)size);
    return SQLITE_OK;
}

/* Gives SQLite's result. */
static int copy(tmk_db *source, const char *vfs)
{
    sqlite3 *destination = NULL;
    int result = sqlite3_open_v2("backup", &destination, SQLITE_OPEN_READWRITE, vfs);
    if (result == SQLITE_OK) {
        result = sqlite3_exec(destination, "PRAGMA journal_mode = OFF", NULL, NULL, NULL);
    }
    if (result == SQLITE_OK) {
        sqlite3_backup *backup =
            sqlite3_backup_init(destination, "main", tmk_db_handle(source), "main");
        result = backup != NULL ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(destination);
        sqlite3_backup_finish(backup);
    }
    sqlite3_close(destination);
    return result;
}

bool tmk_backup_store(const char *path, tmk_backup_sink sink, void *data, GError **error)
{
    g_autoptr(tmk_db) source = tmk_format_open_reader(path, error);
    if (source == NULL) {
        return false;
    }
    g_autoptr(GByteArray) pending = g_byte_array_new();
    g_autofree char *name = g_strdup_printf("telemark-backup-%p", (void *)pending);
    outlet out = {.vfs = {.iVersion = 1,
                          .szOsFile = sizeof(outlet_file),
                          .mxPathname = 64,
                          .zName = name,
                          .xOpen = open_outlet,
                          .xAccess = find_nothing,
                          .xFullPathname = copy_name},
                  .sink = sink,
                  .data = data,
                  .pending = pending};
    sqlite3_vfs_register(&out.vfs, false);
    int result = copy(source, name);
    sqlite3_vfs_unregister(&out.vfs);
    if (!flush(&out)) {
        g_propagate_error(error, out.failure);
        return false;
    }
    return result == SQLITE_DONE ||
           tmk_fail(error, TMK_UNAVAILABLE, "cannot read store '%s': %s; run `telemark check`",
                    path, sqlite3_errstr(result));
}
