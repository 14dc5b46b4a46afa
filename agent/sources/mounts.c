#include "agent/sources/mounts.h"

#include "agent/sources/scan.h"

struct tmk_mounts {
    GHashTable *by_point; /* Owns the mounts. */
    GPtrArray *listed;
    uint64_t read_count;
};

/* Types that have no space to run out of. Asking autofs would mount what it stands for. */
static const char *const ignored_types[] = {
    "autofs",  "binfmt_misc", "bpf",        "cgroup",    "cgroup2",    "configfs", "debugfs",
    "devpts",  "devtmpfs",    "efivarfs",   "erofs",     "fuse.lxcfs", "fusectl",  "hugetlbfs",
    "iso9660", "mqueue",      "nfsd",       "nsfs",      "proc",       "pstore",   "ramfs",
    "rootfs",  "rpc_pipefs",  "securityfs", "selinuxfs", "squashfs",   "sysfs",    "tracefs",
};

static void free_mount(void *data)
{
    tmk_mount *mount = data;
    g_clear_pointer(&mount->stuck, tmk_prober_free);
    g_free(mount->point);
    g_free(mount->path);
    g_free(mount);
}

tmk_mounts *tmk_mounts_new(void)
{
    tmk_mounts *mounts = g_new0(tmk_mounts, 1);
    mounts->by_point = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_mount);
    mounts->listed = g_ptr_array_new();
    return mounts;
}

void tmk_mounts_free(tmk_mounts *mounts)
{
    g_ptr_array_unref(mounts->listed);
    g_hash_table_unref(mounts->by_point);
    g_free(mounts);
}

static bool is_ignored(tmk_word type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ignored_types); i++) {
        if (tmk_word_is(type, ignored_types[i])) {
            return true;
        }
    }
    return false;
}

/* The kernel parts fields with one space, and writes one within a field as \040. Any other byte,
 * such as a carriage return, is part of the name, and a device's name may be empty. */
static tmk_word take_field(const char **cursor)
{
    tmk_word field = {*cursor, strcspn(*cursor, " \n")};
    *cursor += field.length + (field.start[field.length] == ' ');
    return field;
}

static tmk_mount *list_mount(tmk_mounts *mounts, const tmk_host *host, const char *point)
{
    tmk_mount *mount = g_hash_table_lookup(mounts->by_point, point);
    if (mount == NULL) {
        mount = g_new0(tmk_mount, 1);
        mount->point = g_strdup(point);
        mount->path = tmk_host_path(host, point);
        g_hash_table_insert(mounts->by_point, mount->point, mount);
    }
    if (mount->listed_in != mounts->read_count) {
        mount->listed_in = mounts->read_count;
        g_ptr_array_add(mounts->listed, mount);
    }
    return mount;
}

/* After an error, ext4 keeps "rw" and adds an option of its own. */
static bool is_read_only(tmk_word options)
{
    g_autofree char *list = g_strdup_printf(",%.*s,", (int)options.length, options.start);
    return g_str_has_prefix(list, ",ro,") || strstr(list, ",emergency_ro,") != NULL ||
           strstr(list, ",shutdown,") != NULL;
}

/* Such as "/dev/vda / ext4 rw,relatime 0 0". Of several mounts on one point, the last is on top. */
static void scan_line(tmk_mounts *mounts, const tmk_host *host, const char *line)
{
    take_field(&line);
    tmk_word point = take_field(&line);
    tmk_word type = take_field(&line);
    tmk_word options = take_field(&line);
    if (point.start[0] == '/' && options.length > 0 && !is_ignored(type)) {
        g_autofree char *name = tmk_scan_mount_path(point.start, point.length);
        list_mount(mounts, host, name)->read_only = is_read_only(options);
    }
}

static gboolean was_unmounted(G_GNUC_UNUSED void *point, void *mount, void *mounts)
{
    return ((tmk_mount *)mount)->listed_in != ((tmk_mounts *)mounts)->read_count;
}

const GPtrArray *tmk_mounts_read(tmk_mounts *mounts, tmk_host *host, GError **error)
{
    /* proc/mounts follows the reader, who may be in a container. */
    const char *text = tmk_host_read(host, "proc/1/mounts", NULL);
    if (text == NULL) {
        text = tmk_host_read(host, "proc/mounts", error);
    }
    if (text == NULL) {
        return NULL;
    }
    mounts->read_count++;
    g_ptr_array_set_size(mounts->listed, 0);
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        scan_line(mounts, host, text);
    }
    g_hash_table_foreach_remove(mounts->by_point, was_unmounted, mounts);
    return mounts->listed;
}
