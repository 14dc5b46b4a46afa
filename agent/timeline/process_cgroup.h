/* Which cgroups a process is in. Any thread may call. */
#pragma once

/* Members to add to a JSON object, each after a comma: "cgroup", its path in v2, and "cpu_cgroup",
 * its path in the cpu controller of v1. It is an interned GRefString that the caller releases, so
 * equal texts are one pointer. NULL if the process has gone. */
char *tmk_process_cgroups(const char *proc_path, int pid);
