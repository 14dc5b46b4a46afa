#include "tests/soak/crash/disk.h"

#include <glib/gstdio.h>
#include <sqlite3.h>

enum {
    SECTOR_BYTES = 512
};

const char *const disk_fault_names[DISK_FAULTS] = {"power loss", "torn writes", "EIO", "ENOSPC"};

typedef struct {
    size_t offset;
    GBytes *bytes; /* NULL if the file is truncated at `offset`. */
} change;

typedef struct {
    GByteArray *durable;
    GArray *unsynced; /* Of change. */
} platter;

disk_state disk;

static struct {
    sqlite3_vfs vfs, *real_vfs;
    GHashTable *platters; /* By path. */
    GRand *random;
    disk_fault fault;
    size_t fault_at;
    bool is_full;
} self;

/* It lies behind the real VFS's file, whose methods are replaced by a copy with a few of ours. */
typedef struct {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    platter *platter;
} file_tail;

static file_tail *tail_of(sqlite3_file *file)
{
    return (file_tail *)((char *)file + self.real_vfs->szOsFile);
}

static void clear_change(void *data)
{
    g_bytes_unref(((change *)data)->bytes);
}

static void free_platter(void *data)
{
    platter *file = data;
    g_byte_array_unref(file->durable);
    g_array_unref(file->unsynced);
    g_free(file);
}

static int below(size_t limit)
{
    return g_rand_int_range(self.random, 0, (int)limit);
}

static void resize(GByteArray *bytes, size_t size)
{
    size_t old = bytes->len;
    g_byte_array_set_size(bytes, size);
    if (size > old) {
        memset(bytes->data + old, 0, size - old);
    }
}

/* Each sector gets there, but for one in `lost_one_in`, if that is not 0. */
static void save(platter *file, const change *what, int lost_one_in)
{
    if (what->bytes == NULL) {
        resize(file->durable, what->offset);
        return;
    }
    size_t size;
    const uint8_t *data = g_bytes_get_data(what->bytes, &size);
    resize(file->durable, MAX(file->durable->len, what->offset + size));
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, SECTOR_BYTES - (what->offset + done) % SECTOR_BYTES);
        if (lost_one_in == 0 || below(lost_one_in) != 0) {
            memcpy(file->durable->data + what->offset + done, data + done, part);
        }
    }
}

static void lose_power(G_GNUC_UNUSED void *path, void *value, void *fault)
{
    platter *file = value;
    int odds = 2 << below(8); /* From half of it spoilt to hardly any. */
    for (guint i = 0; *(disk_fault *)fault == DISK_TEARS && i < file->unsynced->len; i++) {
        if (below(odds) != 0) {
            save(file, &g_array_index(file->unsynced, change, i), below(odds) == 0 ? 2 : 0);
        }
    }
    g_array_set_size(file->unsynced, 0);
}

void disk_cut(disk_fault fault)
{
    g_hash_table_foreach(self.platters, lose_power, &fault);
    disk.is_off = true;
}

/* Counts an operation, and gives whether it fails with EIO. */
static bool fails(char operation)
{
    if (disk.is_off) {
        return true;
    }
    g_string_append_c(disk.operations, operation);
    if (disk.on_operation != NULL) {
        disk.on_operation();
    }
    if (disk.operations->len - 1 != self.fault_at) {
        return false;
    }
    disk_fault fault = self.fault;
    self.is_full = fault == DISK_FILLS;
    if (fault == DISK_FORGETS || fault == DISK_TEARS) {
        disk_cut(fault);
    }
    if (disk.on_fault != NULL) {
        disk.on_fault();
    }
    return fault != DISK_FILLS;
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    file_tail *tail = tail_of(file);
    int result = SQLITE_OK;
    sqlite3_int64 end = 0;
    if (fails('w')) {
        result = SQLITE_IOERR_WRITE;
        size = disk.is_off ? 0 : below(size);
    } else if (self.is_full && tail->real->xFileSize(file, &end) == SQLITE_OK &&
               offset + size > end) {
        result = SQLITE_FULL;
        size = (int)MAX(end - offset, 0);
    }
    if (size > 0) {
        g_array_append_vals(tail->platter->unsynced, &(change){offset, g_bytes_new(data, size)}, 1);
        g_assert(tail->real->xWrite(file, data, size, offset) == SQLITE_OK);
    }
    return result;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    if (fails('t')) {
        return SQLITE_IOERR_TRUNCATE;
    }
    g_array_append_vals(tail_of(file)->platter->unsynced, &(change){.offset = size}, 1);
    return tail_of(file)->real->xTruncate(file, size);
}

static int sync_file(sqlite3_file *file, G_GNUC_UNUSED int flags)
{
    platter *synced = tail_of(file)->platter;
    bool failed = fails('s');
    if (!failed && disk.ignores_syncs) {
        return SQLITE_OK;
    }
    for (guint i = 0; i < synced->unsynced->len; i++) {
        const change *what = &g_array_index(synced->unsynced, change, i);
        if (!failed || what->bytes == NULL) {
            save(synced, what, 0);
        }
    }
    g_array_set_size(synced->unsynced, 0);
    return failed ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static platter *find_platter(const char *path)
{
    platter *found = g_hash_table_lookup(self.platters, path);
    if (found == NULL) {
        found = g_new(platter, 1);
        *found = (platter){g_byte_array_new(), g_array_new(false, false, sizeof(change))};
        g_array_set_clear_func(found->unsynced, clear_change);
        g_hash_table_insert(self.platters, g_strdup(path), found);
    }
    return found;
}

static int open_file(G_GNUC_UNUSED sqlite3_vfs *vfs, const char *path, sqlite3_file *file,
                     int flags, int *granted)
{
    int result = self.real_vfs->xOpen(self.real_vfs, path, file, flags, granted);
    if (result == SQLITE_OK && path != NULL) {
        file_tail *tail = tail_of(file);
        *tail = (file_tail){*file->pMethods, file->pMethods, find_platter(path)};
        tail->methods.xWrite = write_file;
        tail->methods.xTruncate = truncate_file;
        tail->methods.xSync = sync_file;
        file->pMethods = &tail->methods;
    }
    return result;
}

static int delete_file(G_GNUC_UNUSED sqlite3_vfs *vfs, const char *path,
                       G_GNUC_UNUSED int sync_folder)
{
    if (fails('d')) {
        return SQLITE_IOERR_DELETE;
    }
    g_hash_table_remove(self.platters, path);
    return self.real_vfs->xDelete(self.real_vfs, path, false);
}

static void install(void)
{
    self.real_vfs = sqlite3_vfs_find(NULL);
    self.vfs = *self.real_vfs;
    self.vfs.zName = "disk";
    self.vfs.szOsFile += sizeof(file_tail);
    self.vfs.xOpen = open_file;
    self.vfs.xDelete = delete_file;
    sqlite3_vfs_register(&self.vfs, true);
    self.platters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_platter);
    self.random = g_rand_new();
    disk.operations = g_string_new(NULL);
}

void disk_reset(uint32_t seed)
{
    if (self.real_vfs == NULL) {
        install();
    }
    g_hash_table_remove_all(self.platters);
    g_rand_set_seed(self.random, seed);
    g_string_truncate(disk.operations, 0);
    self.fault_at = SIZE_MAX;
    self.is_full = disk.is_off = false;
}

void disk_plan(disk_fault fault, size_t after)
{
    self.fault = fault;
    self.fault_at = disk.operations->len + after;
}

static void restore(void *path, void *value, G_GNUC_UNUSED void *data)
{
    const GByteArray *durable = ((platter *)value)->durable;
    g_remove(path);
    g_assert(g_file_set_contents_full(path, durable->len > 0 ? (char *)durable->data : "",
                                      durable->len, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

void disk_recover(void)
{
    if (disk.is_off) {
        g_hash_table_foreach(self.platters, restore, NULL);
    }
    self.is_full = disk.is_off = false;
}

bool disk_is_tried(const char *operations, size_t index, int stride)
{
    return g_strcmp0(g_getenv("TMK_SOAK"), "long") == 0 ||
           g_random_int_range(0, stride) < (operations[index] == 'w' ? 1 : 10);
}
