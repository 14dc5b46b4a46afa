/* Where the cgroup hierarchies are mounted. Any thread may call. */
#pragma once

#include "agent/sources/cgroup_tree.h"

typedef struct {
    int folder; /* -1 if the hierarchy is not mounted. */
    char *top;  /* The path of the cgroup that the folder is. */
} tmk_cgroup_mount;

/* Fails with TMK_NOT_FOUND if there is none. */
bool tmk_cgroup_mounts_open(const tmk_host *host, tmk_cgroup_mount mounts[TMK_CGROUP_HIERARCHIES],
                            GError **error);
void tmk_cgroup_mount_close(tmk_cgroup_mount *mount);
