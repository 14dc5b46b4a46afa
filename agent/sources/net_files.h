/* Finds the host's network counters. proc/net shows the namespace of whoever reads it, so an agent
 * in a container would see the container's; proc/1/net shows that of the host's first process.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/source.h"

typedef struct {
    const char *dev;
    const char *snmp;
    const char *snmp6;
    const char *netstat;
    const char *warning; /* Why these may not be the host's, and the mend. Or NULL. */
} tmk_net_files;

/* The result is static, and its paths are for tmk_host_read. */
const tmk_net_files *tmk_net_files_find(const tmk_host *host);
