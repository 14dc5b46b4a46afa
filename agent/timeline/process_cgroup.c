#include "agent/timeline/process_cgroup.h"

#include "base/json.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool lists_cpu(const char *controllers)
{
    g_autofree char *fenced = g_strconcat(",", controllers, ",", NULL);
    return strstr(fenced, ",cpu,") != NULL;
}

/* Such as "0::/system.slice/db.service" or "3:cpu,cpuacct:/batch". */
static void scan_line(char *line, GString *members)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (line != NULL && (*controllers == '\0' || lists_cpu(controllers))) {
        g_string_append(members, *controllers == '\0' ? ",\"cgroup\":" : ",\"cpu_cgroup\":");
        tmk_json_string(&(tmk_json_writer){.out = members}, line);
    }
}

char *tmk_process_cgroups(const char *proc_path, int pid)
{
    g_autofree char *path = g_strdup_printf("%s/%d/cgroup", proc_path, pid);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return NULL;
    }
    char text[16384];
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    if (size <= 0) {
        return NULL;
    }
    text[size] = '\0';
    g_autoptr(GString) members = g_string_new(NULL);
    for (char *line = text, *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';
        scan_line(line, members);
    }
    return g_ref_string_new_intern(members->str);
}
