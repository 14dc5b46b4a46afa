/* Memory by owner, as nodes of the tree of base/stats.h. An owner counts the blocks whose number
 * grows with the load; stats/process.h adds SQLite's and the rest of the heap.
 *
 * Threads: any. */
#pragma once

#include "base/stats.h"

#include <glib.h>

typedef struct {
    const char *name;
    bool mapped; /* Its blocks are mappings, not part of the heap. */
} tmk_memory_owner;

extern const tmk_stats_class tmk_memory_class;

enum {
    TMK_MEMORY_BYTES,
    TMK_MEMORY_PEAK_BYTES,
    TMK_MEMORY_BLOCKS,
    TMK_MEMORY_PEAK_BLOCKS
};

void tmk_memtrack_take(const tmk_memory_owner *owner, size_t bytes);
void tmk_memtrack_give_back(const tmk_memory_owner *owner, size_t bytes);

/* Takes `bytes`, and gives the same data, which is the owner's until its last reference goes. */
GBytes *tmk_memtrack_bytes(const tmk_memory_owner *owner, GBytes *bytes);

/* What all the owners hold of the heap. */
int64_t tmk_memtrack_heap_bytes(void);
