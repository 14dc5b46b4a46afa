/* Telemark's programs and its SDK share one environment, and none can see another's table. So that
 * one does not call another's variable unused, the names are listed here. A test compares the list
 * with what the programs print. */
#include "base/options_private.h"

const char *const tmk_option_names[] = {
    "collector", "events", "format", "host",    "http",  "interval", "labels",
    "listen",    "root",   "socket", "sources", "state", "store",    NULL,
};
