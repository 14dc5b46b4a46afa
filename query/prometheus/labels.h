/* The labels of Prometheus' series. Names are valid and values are UTF-8, whatever they came from.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/layout.h"
#include "storage/db.h"

/* The label that holds the space's tiles. The caller owns it. */
char *tmk_tile_label(const tmk_space *space);

/* A host's or tile's name. Bytes that are not UTF-8 become \xNN. The caller owns it. */
char *tmk_label_value(const char *name);

/* Those of telemark_host_info, sorted: name, value, name, value. The caller owns them. */
GPtrArray *tmk_host_info_labels(tmk_db *db, int64_t host);
