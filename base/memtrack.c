#include "base/memtrack.h"

static const tmk_stat stats[] = {
    [TMK_MEMORY_BYTES] = {"bytes", TMK_STAT_LEVEL, "bytes", "Memory that the owner holds"},
    [TMK_MEMORY_PEAK_BYTES] = {"peak_bytes", TMK_STAT_PEAK, "bytes", "The most that it has held"},
    [TMK_MEMORY_BLOCKS] = {"blocks", TMK_STAT_LEVEL, "", "Blocks that the owner holds"},
    [TMK_MEMORY_PEAK_BLOCKS] = {"peak_blocks", TMK_STAT_PEAK, "", "The most that it has held"},
};

const tmk_stats_class tmk_memory_class = {
    .name = "memory", .help = "Memory by owner", .stats = stats, .count = G_N_ELEMENTS(stats)};

static _Atomic int64_t heap_bytes;

static void count(const tmk_memory_owner *owner, int64_t bytes, int64_t blocks)
{
    tmk_stats_node *node = tmk_stats_child(NULL, &tmk_memory_class, owner->name);
    tmk_stats_raise(node, TMK_MEMORY_PEAK_BYTES, tmk_stats_add(node, TMK_MEMORY_BYTES, bytes));
    tmk_stats_raise(node, TMK_MEMORY_PEAK_BLOCKS, tmk_stats_add(node, TMK_MEMORY_BLOCKS, blocks));
    heap_bytes += owner->mapped ? 0 : bytes;
}

void tmk_memtrack_take(const tmk_memory_owner *owner, size_t bytes)
{
    count(owner, (int64_t)bytes, 1);
}

void tmk_memtrack_give_back(const tmk_memory_owner *owner, size_t bytes)
{
    count(owner, -(int64_t)bytes, -1);
}

typedef struct {
    const tmk_memory_owner *owner;
    GBytes *bytes;
} tracked;

static void release(void *data)
{
    g_autofree tracked *block = data;
    tmk_memtrack_give_back(block->owner, g_bytes_get_size(block->bytes));
    g_bytes_unref(block->bytes);
}

GBytes *tmk_memtrack_bytes(const tmk_memory_owner *owner, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    tmk_memtrack_take(owner, size);
    tracked block = {owner, bytes};
    return g_bytes_new_with_free_func(data, size, release, g_memdup2(&block, sizeof block));
}

int64_t tmk_memtrack_heap_bytes(void)
{
    return heap_bytes;
}
