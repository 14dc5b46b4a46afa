/* A copy of SQLite's own VFS, whose temporary files have two methods replaced. */
#include "collector/worker_disk.h"

#include "collector/worker_channel.h"

#include <sqlite3.h>
#include <unistd.h>

/* It follows the real file object in memory. */
typedef struct {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    int64_t bytes;
} meter;

static sqlite3_vfs *real_vfs;
static int64_t left_bytes;

static meter *meter_of(sqlite3_file *file)
{
    return (meter *)((char *)file + real_vfs->szOsFile);
}

static int write_metered(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    meter *own = meter_of(file);
    int64_t growth = MAX(offset + size - own->bytes, 0);
    own->bytes += growth;
    left_bytes -= growth;
    if (left_bytes < 0) {
        _exit(TMK_WORKER_OUT_OF_DISK);
    }
    return own->real->xWrite(file, data, size, offset);
}

static int close_metered(sqlite3_file *file)
{
    left_bytes += meter_of(file)->bytes;
    return meter_of(file)->real->xClose(file);
}

static int open_file(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, sqlite3_file *file,
                     int flags, int *actual_flags)
{
    int result = real_vfs->xOpen(real_vfs, name, file, flags, actual_flags);
    if (result == SQLITE_OK && (flags & SQLITE_OPEN_DELETEONCLOSE) != 0) {
        meter *own = meter_of(file);
        *own = (meter){.methods = *file->pMethods, .real = file->pMethods};
        own->methods.iVersion = 1; /* Later ones let the sorter grow a file by mapping it. */
        own->methods.xWrite = write_metered;
        own->methods.xClose = close_metered;
        file->pMethods = &own->methods;
    }
    return result;
}

bool tmk_worker_limit_disk(int64_t bytes)
{
    static sqlite3_vfs vfs;
    left_bytes = bytes;
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "metered";
    vfs.szOsFile += (int)sizeof(meter);
    vfs.xOpen = open_file;
    return sqlite3_vfs_register(&vfs, true) == SQLITE_OK;
}
