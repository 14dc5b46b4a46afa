/* Where a block device lies in a stack, such as LVM over RAID over disks, whose every layer counts
 * the same I/O.
 *
 * Threads: one at a time for each tmk_block_layers. Calls read sys/dev/block. */
#pragma once

#include "agent/sources/host.h"

typedef struct {
    bool is_top;    /* Nothing is built on it, or on a partition of it. */
    bool is_bottom; /* It is built on nothing. */
} tmk_block_layer;

typedef struct tmk_block_layers tmk_block_layers;

/* It borrows `host`. The caller owns the result. */
tmk_block_layers *tmk_block_layers_new(const tmk_host *host);
void tmk_block_layers_free(tmk_block_layers *layers);

/* `number` is such as "8:16". A device that sysfs lacks is both top and bottom. An answer may be a
 * minute old. */
tmk_block_layer tmk_block_layers_find(tmk_block_layers *layers, const char *number, int64_t now_ns);
