/* The host's cgroups, by path: those of cgroup v2 and, where the cpu controller is still on v1,
 * those of that hierarchy. It holds one descriptor for each hierarchy and none for a cgroup.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/source.h"

typedef enum {
    TMK_CGROUP_V2,
    TMK_CGROUP_V1_CPU,
    TMK_CGROUP_HIERARCHIES
} tmk_cgroup_hierarchy;

enum {
    TMK_MAX_CGROUPS = 10000
};

typedef struct {
    char *path;                              /* As /proc/PID/cgroup spells it. */
    uint64_t inodes[TMK_CGROUP_HIERARCHIES]; /* 0 where it is not in that hierarchy. */
    unsigned walks[TMK_CGROUP_HIERARCHIES];  /* The last to find it there. */
    int64_t notes[];                         /* The source's own. They start as zeros. */
} tmk_cgroup;

typedef struct tmk_cgroup_tree tmk_cgroup_tree;

/* Finds the mounts, or fails with TMK_NOT_FOUND. Each cgroup gets `notes_size` bytes of notes. */
tmk_cgroup_tree *tmk_cgroup_tree_open(const tmk_host *host, size_t notes_size, GError **error);
void tmk_cgroup_tree_close(tmk_cgroup_tree *tree);

/* Lists the cgroups again, and frees those that have gone. Gives false, having done nothing, if
 * the last walk is too recent for a tree of this size. */
bool tmk_cgroup_tree_walk(tmk_cgroup_tree *tree, int64_t now_ns);

/* Of tmk_cgroup, shallow ones first, as of the last walk. */
const GPtrArray *tmk_cgroup_tree_list(const tmk_cgroup_tree *tree);

/* Makes the reading partial if the last walk could not list everything. */
void tmk_cgroup_tree_explain(const tmk_cgroup_tree *tree, tmk_reading *reading);

/* A file's text, borrowed until the next read. NULL if the cgroup lacks it, or has gone. */
const char *tmk_cgroup_read(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup,
                            tmk_cgroup_hierarchy hierarchy, const char *file);

/* The same for a file that starts with a number. "max" and -1 are none. */
bool tmk_cgroup_read_number(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup,
                            tmk_cgroup_hierarchy hierarchy, const char *file, uint64_t *number);

/* A descriptor of its folder in v2, which the caller closes, or -1. */
int tmk_cgroup_open(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup);

/* Changes when the cgroup is removed and made again. */
static inline uint64_t tmk_cgroup_identity(const tmk_cgroup *cgroup)
{
    return cgroup->inodes[TMK_CGROUP_V2] ^ cgroup->inodes[TMK_CGROUP_V1_CPU] << 32;
}

/* Its tile in this reading, or NULL. */
tmk_tile *tmk_cgroup_tile(const tmk_cgroup *cgroup, tmk_reading *reading);
