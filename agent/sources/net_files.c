#include "agent/sources/net_files.h"

#include <unistd.h>

#define FILES_IN(folder)                                                                           \
    .dev = folder "/dev", .snmp = folder "/snmp", .snmp6 = folder "/snmp6",                        \
    .netstat = folder "/netstat"

const tmk_net_files *tmk_net_files_find(const tmk_host *host)
{
    static const tmk_net_files first_process = {FILES_IN("proc/1/net")};
    static const tmk_net_files copied = {FILES_IN("proc/net")};
    static const tmk_net_files own = {
        FILES_IN("proc/net"),
        .warning =
            "proc/1/net cannot be read, so these are the counters of the agent's own network "
            "namespace, which may not be the host's; let the agent see process 1 (hidepid, "
            "ProtectProc)",
    };
    g_autofree char *first_path = tmk_host_path(host, "proc/1/net");
    if (access(first_path, X_OK) == 0) {
        return &first_process;
    }
    /* The kernel's proc/net is a link to self/net. In a copy of proc/ it is a plain folder. */
    g_autofree char *own_path = tmk_host_path(host, "proc/net");
    return g_file_test(own_path, G_FILE_TEST_IS_SYMLINK) ? &own : &copied;
}
