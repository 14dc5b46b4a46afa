#include "agent/sources/cgroup_mounts.h"

#include "agent/sources/scan.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* In "37 36 0:33 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu", around the dash. */
enum {
    TOP = 3,
    POINT = 4,
    TYPE = 0,
    OPTIONS = 2
};

void tmk_cgroup_mount_close(tmk_cgroup_mount *mount)
{
    if (mount->folder >= 0) {
        close(mount->folder);
    }
    g_free(mount->top);
    *mount = (tmk_cgroup_mount){.folder = -1};
}

/* Of several mounts of one hierarchy, the one that shows the most wins. */
static void consider(const tmk_host *host, tmk_cgroup_mount *mount, const char *point,
                     const char *top)
{
    if (g_str_has_prefix(top, "/..")) {
        top = "/"; /* It is above this process's cgroup namespace. */
    }
    if (top[0] != '/' || (mount->folder >= 0 && strlen(mount->top) <= strlen(top))) {
        return;
    }
    g_autofree char *path = tmk_host_path(host, point);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        tmk_cgroup_mount_close(mount);
        *mount = (tmk_cgroup_mount){folder, g_strdup(top)};
    }
}

static void scan_line(const tmk_host *host, const char *line, tmk_cgroup_mount *mounts)
{
    const char *dash = strstr(line, " - cgroup");
    if (dash == NULL) {
        return;
    }
    g_auto(GStrv) before = g_strsplit(line, " ", POINT + 2);
    g_auto(GStrv) after = g_strsplit(dash + strlen(" - "), " ", OPTIONS + 1);
    if (g_strv_length(before) <= POINT || g_strv_length(after) <= OPTIONS) {
        return;
    }
    g_auto(GStrv) options = g_strsplit(after[OPTIONS], ",", -1);
    bool v2 = g_str_equal(after[TYPE], "cgroup2");
    if (v2 || g_strv_contains((const char *const *)options, "cpu")) {
        g_autofree char *point = tmk_scan_mount_path(before[POINT], strlen(before[POINT]));
        g_autofree char *top = tmk_scan_mount_path(before[TOP], strlen(before[TOP]));
        consider(host, &mounts[v2 ? TMK_CGROUP_V2 : TMK_CGROUP_V1_CPU], point, top);
    }
}

static bool scan_table(const tmk_host *host, const char *path, tmk_cgroup_mount *mounts)
{
    g_autofree char *text = tmk_host_read_once(host, path, NULL);
    char *rest = NULL;
    for (char *line = text != NULL ? strtok_r(text, "\r\n", &rest) : NULL; line != NULL;
         line = strtok_r(NULL, "\r\n", &rest)) {
        scan_line(host, line, mounts);
    }
    return mounts[TMK_CGROUP_V2].folder >= 0 || mounts[TMK_CGROUP_V1_CPU].folder >= 0;
}

bool tmk_cgroup_mounts_open(const tmk_host *host, tmk_cgroup_mount mounts[TMK_CGROUP_HIERARCHIES],
                            GError **error)
{
    for (int i = 0; i < TMK_CGROUP_HIERARCHIES; i++) {
        mounts[i] = (tmk_cgroup_mount){.folder = -1};
    }
    /* proc/self follows the reader, who may be in a container. */
    if (scan_table(host, "proc/1/mountinfo", mounts) ||
        scan_table(host, "proc/self/mountinfo", mounts)) {
        return true;
    }
    g_autofree char *sign = tmk_host_path(host, "sys/fs/cgroup/cgroup.controllers");
    if (access(sign, F_OK) == 0) {
        consider(host, &mounts[TMK_CGROUP_V2], "sys/fs/cgroup", "/");
    }
    return mounts[TMK_CGROUP_V2].folder >= 0 ||
           tmk_fail(error, TMK_NOT_FOUND,
                    "no cgroup2 is mounted under %s; mount it at sys/fs/cgroup, or check --root",
                    tmk_host_root(host));
}
