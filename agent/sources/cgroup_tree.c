#include "agent/sources/cgroup_tree.h"

#include "agent/sources/cgroup_mounts.h"
#include "agent/sources/scan.h"
#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Between walks, for each cgroup: so they cost the same share of a core on any host. */
#define REST_NS (9 * TMK_MS)

enum {
    MAX_FILE_BYTES = 64 << 10,
    LEAF_LINKS = 2 /* A folder has one more link for each folder in it. */
};

struct tmk_cgroup_tree {
    tmk_cgroup_mount mounts[TMK_CGROUP_HIERARCHIES];
    size_t notes_size;
    GHashTable *by_path; /* Owns the cgroups. */
    GPtrArray *listed;
    unsigned walks;
    int64_t walk_due_ns;
    char *problem; /* The first of the last walk, or NULL. */
    GString *path;
    char text[MAX_FILE_BYTES];
};

static void free_cgroup(void *data)
{
    tmk_cgroup *cgroup = data;
    g_free(cgroup->path);
    g_free(cgroup);
}

tmk_cgroup_tree *tmk_cgroup_tree_open(const tmk_host *host, size_t notes_size, GError **error)
{
    g_autofree tmk_cgroup_tree *tree = g_new0(tmk_cgroup_tree, 1);
    if (!tmk_cgroup_mounts_open(host, tree->mounts, error)) {
        return NULL;
    }
    tree->notes_size = notes_size;
    tree->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_cgroup);
    tree->listed = g_ptr_array_new();
    tree->path = g_string_new(NULL);
    return g_steal_pointer(&tree);
}

void tmk_cgroup_tree_close(tmk_cgroup_tree *tree)
{
    for (int i = 0; i < TMK_CGROUP_HIERARCHIES; i++) {
        tmk_cgroup_mount_close(&tree->mounts[i]);
    }
    g_string_free(tree->path, TRUE);
    g_ptr_array_unref(tree->listed);
    g_hash_table_unref(tree->by_path);
    g_free(tree->problem);
    g_free(tree);
}

static int open_in(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup, tmk_cgroup_hierarchy hierarchy,
                   const char *file, int flags)
{
    if (cgroup->inodes[hierarchy] == 0) {
        errno = ENOENT;
        return -1;
    }
    const tmk_cgroup_mount *mount = &tree->mounts[hierarchy];
    const char *below = cgroup->path + strlen(mount->top);
    g_string_assign(tree->path, below + (*below == '/'));
    g_string_append(tree->path, tree->path->len > 0 ? "/" : "");
    g_string_append(tree->path, file);
    return openat(mount->folder, tree->path->str, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
}

static tmk_cgroup *note(tmk_cgroup_tree *tree, tmk_cgroup_hierarchy hierarchy, const char *path,
                        uint64_t inode)
{
    tmk_cgroup *cgroup = g_hash_table_lookup(tree->by_path, path);
    if (cgroup == NULL) {
        cgroup = g_malloc0(sizeof *cgroup + tree->notes_size);
        cgroup->path = g_strdup(path);
        g_hash_table_insert(tree->by_path, cgroup->path, cgroup);
    }
    if (cgroup->walks[TMK_CGROUP_V2] != tree->walks &&
        cgroup->walks[TMK_CGROUP_V1_CPU] != tree->walks) {
        g_ptr_array_add(tree->listed, cgroup);
    }
    cgroup->walks[hierarchy] = tree->walks;
    cgroup->inodes[hierarchy] = inode;
    return cgroup;
}

/* Takes the text. */
static void note_problem(tmk_cgroup_tree *tree, char *text)
{
    if (tree->problem == NULL) {
        tree->problem = text;
    } else {
        g_free(text);
    }
}

static DIR *open_listing(tmk_cgroup_tree *tree, tmk_cgroup_hierarchy hierarchy,
                         const tmk_cgroup *cgroup)
{
    int folder = open_in(tree, cgroup, hierarchy, ".", O_DIRECTORY);
    if (folder < 0 && errno != ENOENT && errno != ENODEV) {
        note_problem(tree, g_strdup_printf("cannot list the cgroup %s: %s; let the agent read it",
                                           cgroup->path, g_strerror(errno)));
    }
    DIR *listing = folder >= 0 ? fdopendir(folder) : NULL;
    if (listing == NULL && folder >= 0) {
        close(folder);
    }
    return listing;
}

/* Listing a cgroup means passing its dozens of files, so those without children are not listed. */
static void list_children(tmk_cgroup_tree *tree, tmk_cgroup_hierarchy hierarchy,
                          const tmk_cgroup *parent, GPtrArray *parents)
{
    DIR *listing = open_listing(tree, hierarchy, parent);
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        struct stat about;
        if (entry->d_type == DT_REG || g_str_equal(entry->d_name, ".") ||
            g_str_equal(entry->d_name, "..") ||
            fstatat(dirfd(listing), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISDIR(about.st_mode)) {
            continue;
        }
        if (tree->listed->len >= TMK_MAX_CGROUPS) {
            note_problem(tree, g_strdup_printf("only the %d shallowest cgroups are looked at; "
                                               "remove those that are not in use",
                                               TMK_MAX_CGROUPS));
            g_ptr_array_set_size(parents, 0);
            break;
        }
        g_string_assign(tree->path, parent->path[1] != '\0' ? parent->path : "");
        g_string_append(g_string_append_c(tree->path, '/'), entry->d_name);
        tmk_cgroup *child = note(tree, hierarchy, tree->path->str, about.st_ino);
        if (about.st_nlink != LEAF_LINKS) {
            g_ptr_array_add(parents, child);
        }
    }
    closedir(listing);
}

static void walk_hierarchy(tmk_cgroup_tree *tree, tmk_cgroup_hierarchy hierarchy)
{
    g_autoptr(GPtrArray) parents = g_ptr_array_new();
    g_ptr_array_add(parents, note(tree, hierarchy, tree->mounts[hierarchy].top, 1));
    for (guint i = 0; i < parents->len; i++) {
        list_children(tree, hierarchy, parents->pdata[i], parents);
    }
}

static gboolean has_gone(G_GNUC_UNUSED void *path, void *value, void *data)
{
    tmk_cgroup *cgroup = value;
    const tmk_cgroup_tree *tree = data;
    bool found = false;
    for (int i = 0; i < TMK_CGROUP_HIERARCHIES; i++) {
        cgroup->inodes[i] = cgroup->walks[i] == tree->walks ? cgroup->inodes[i] : 0;
        found |= cgroup->walks[i] == tree->walks;
    }
    return !found;
}

bool tmk_cgroup_tree_walk(tmk_cgroup_tree *tree, int64_t now_ns)
{
    if (now_ns < tree->walk_due_ns) {
        return false;
    }
    tree->walks++;
    g_clear_pointer(&tree->problem, g_free);
    g_ptr_array_set_size(tree->listed, 0);
    for (int i = 0; i < TMK_CGROUP_HIERARCHIES; i++) {
        if (tree->mounts[i].folder >= 0) {
            walk_hierarchy(tree, (tmk_cgroup_hierarchy)i);
        }
    }
    g_hash_table_foreach_remove(tree->by_path, has_gone, tree);
    tree->walk_due_ns = now_ns + REST_NS * tree->listed->len;
    return true;
}

const GPtrArray *tmk_cgroup_tree_list(const tmk_cgroup_tree *tree)
{
    return tree->listed;
}

void tmk_cgroup_tree_explain(const tmk_cgroup_tree *tree, tmk_reading *reading)
{
    if (tree->problem != NULL) {
        tmk_reading_partial(reading, "%s", tree->problem);
    }
}

/* The kernel makes each of these files in one piece, so one read has it all. */
const char *tmk_cgroup_read(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup,
                            tmk_cgroup_hierarchy hierarchy, const char *file)
{
    int descriptor = open_in(tree, cgroup, hierarchy, file, 0);
    if (descriptor < 0) {
        return NULL;
    }
    ssize_t size = read(descriptor, tree->text, sizeof tree->text);
    close(descriptor);
    if (size < 0 || size == sizeof tree->text) {
        return NULL;
    }
    tree->text[size] = '\0';
    return tree->text;
}

bool tmk_cgroup_read_number(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup,
                            tmk_cgroup_hierarchy hierarchy, const char *file, uint64_t *number)
{
    const char *text = tmk_cgroup_read(tree, cgroup, hierarchy, file);
    return text != NULL && tmk_scan_number(&text, number);
}

int tmk_cgroup_open(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup)
{
    return open_in(tree, cgroup, TMK_CGROUP_V2, ".", O_DIRECTORY);
}

tmk_tile *tmk_cgroup_tile(const tmk_cgroup *cgroup, tmk_reading *reading)
{
    tmk_tile *tile = tmk_reading_tile(reading, cgroup->path, strlen(cgroup->path));
    tmk_tile_identify(tile, tmk_cgroup_identity(cgroup));
    return tile;
}
