#include "storage/reserve.h"

#include "base/clock.h"
#include "base/values.h"
#include "storage/format.h"
#include "storage/wal.h"
#include "storage/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHRINK_NS (50 * TMK_MS)

enum {
    MIN_BYTES = 1 << 20,
    DISK_SHARE = 8,
    SHRINK_PAGES = 64
};

struct tmk_reserve {
    tmk_store *store;
    int64_t bytes;
    int file; /* It has no name, so no way of stopping leaves it behind. -1 while none is held. */
    bool full;
};

static bool means_full(int number)
{
    return number == ENOSPC || number == EDQUOT;
}

/* It asks for as much again as it keeps, or the next write would find the disk full. Where no such
 * file can be made for another reason, the store does without. */
static void take(tmk_reserve *reserve)
{
    const char *path = sqlite3_db_filename(tmk_db_handle(reserve->store->db), "main");
    struct statvfs disk;
    /* A fallocate that fails would take the last of the disk from other programs for a moment. */
    if (statvfs(path, &disk) == 0 && disk.f_blocks > 0 &&
        disk.f_bfree * disk.f_frsize < 2 * (uint64_t)reserve->bytes) {
        reserve->full = true;
        return;
    }
    g_autofree char *name = g_strconcat(path, "-reserve-XXXXXX", NULL);
    int file = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);
    if (file < 0) {
        reserve->full = means_full(errno);
        return;
    }
    unlink(name);
    int failure = posix_fallocate(file, 0, 2 * reserve->bytes);
    reserve->full = means_full(failure);
    if (failure == 0 && ftruncate(file, reserve->bytes) == 0) {
        reserve->file = file;
    } else {
        close(file);
    }
}

static void release(tmk_reserve *reserve)
{
    if (reserve->file >= 0) {
        close(reserve->file);
        reserve->file = -1;
    }
}

/* A checkpoint may grow the file by all that is in the WAL, so the reserve is as large as the WAL
 * is kept. On a small disk both are less. */
static int64_t choose_size(const tmk_store *store)
{
    int64_t bytes = tmk_db_run(store->db, "PRAGMA journal_size_limit");
    struct statvfs disk;
    if (fstatvfs(store->lock, &disk) == 0 && disk.f_blocks > 0) {
        bytes = MIN(bytes, (int64_t)(disk.f_blocks / DISK_SHARE * disk.f_frsize));
    }
    bytes = MAX(bytes, MIN_BYTES);
    g_autofree char *script =
        g_strdup_printf("PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
                        (int)bytes / 2 / TMK_STORE_PAGE_BYTES, (int)bytes);
    tmk_db_script(store->db, script);
    return bytes;
}

tmk_reserve *tmk_reserve_new(tmk_store *store)
{
    tmk_reserve *reserve = g_new(tmk_reserve, 1);
    *reserve = (tmk_reserve){.store = store, .bytes = choose_size(store), .file = -1};
    take(reserve);
    return reserve;
}

void tmk_reserve_free(tmk_reserve *reserve)
{
    release(reserve);
    g_free(reserve);
}

bool tmk_reserve_check(const tmk_reserve *reserve, GError **error)
{
    if (!reserve->full) {
        return true;
    }
    g_autofree char *needed = tmk_print_size(2 * reserve->bytes);
    return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                    "the disk of store '%s' is full; storing resumes once %s is free there, so "
                    "delete other files or lower --max-size",
                    tmk_db_path(reserve->store->db), needed);
}

/* It does not wait for readers: the next call tries again. */
static bool empty_wal(tmk_store *store)
{
    int64_t copied;
    return tmk_wal_try_empty(store, &copied);
}

bool tmk_reserve_note_failure(tmk_reserve *reserve, const GError *failure)
{
    if (failure->code == TMK_RESOURCE_EXHAUSTED && !reserve->full) {
        reserve->full = true;
        release(reserve);
        empty_wal(reserve->store); /* Before another program takes the room. */
    }
    return reserve->full;
}

void tmk_reserve_make_room(tmk_reserve *reserve)
{
    tmk_db *db = reserve->store->db;
    int64_t deadline = tmk_clock_boot_ns() + SHRINK_NS;
    while (empty_wal(reserve->store) && tmk_db_run(db, "PRAGMA freelist_count") > 0 &&
           tmk_clock_boot_ns() < deadline) {
        tmk_format_shrink(db, SHRINK_PAGES);
    }
    tmk_store_check(reserve->store, NULL); /* There may be no room even for that. */
}

bool tmk_reserve_regain(tmk_reserve *reserve)
{
    empty_wal(reserve->store);
    take(reserve);
    return !reserve->full;
}
