/* Telemark's programs and its SDK share one environment, and none can see another's table. So that
 * one does not call another's variable unused, the names are listed here. A test compares the list
 * with what the programs print. */
#include "base/options_private.h"

const char *const tmk_option_names[] = {
    "collector",     "compact-after", "compact-after-size",
    "events",        "exclude",       "format",
    "host",          "http",          "include",
    "insecure",      "interval",      "intervals",
    "labels",        "listen",        "max-series",
    "order-timeout", "perf-cpus",     "publish-interval",
    "query-memory",  "query-queue",   "query-timeout",
    "query-workers", "queue-size",    "release-signal",
    "root",          "socket",        "source-timeout",
    "sources",       "spool-size",    "state",
    "store",         "tidy-time",     NULL,
};
