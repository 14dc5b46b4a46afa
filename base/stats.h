/* A process's own counters: a tree of nodes, each an instance of a class. Counting is one relaxed
 * atomic addition. stats/ prints the tree and stores it; docs/statistics.md is the user's view.
 *
 * Nodes last as long as the process, so their names must come from a bounded set.
 *
 * Threads: any. Only a node's first use takes a lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    TMK_STAT_TOTAL, /* Since the process started. */
    TMK_STAT_LEVEL,
    TMK_STAT_PEAK /* Of several nodes the greatest counts, not the sum. */
} tmk_stat_kind;

typedef struct {
    const char *name;
    tmk_stat_kind kind;
    const char *unit; /* "ns", "bytes" or "". */
    const char *help;
} tmk_stat;

typedef struct {
    const char *name;
    const char *help;
    const tmk_stat *stats;
    size_t count;
    /* Sets what is read and not counted, before the class's nodes are looked at. Optional. */
    void (*refresh)(void);
} tmk_stats_class;

typedef struct tmk_stats_node {
    const tmk_stats_class *class;
    const char *name; /* "" for a class that has one node. */
    struct tmk_stats_node *_Atomic first_child, *_Atomic next;
    _Atomic int64_t values[];
} tmk_stats_node;

/* It has no class and no values. */
tmk_stats_node *tmk_stats_root(void);

/* Finds the child, or adds it. A NULL `parent` is the root. */
tmk_stats_node *tmk_stats_child(tmk_stats_node *parent, const tmk_stats_class *class,
                                const char *name);

/* Runs each `refresh` of the root's children once. */
void tmk_stats_refresh(void);

/* Gives the new value. */
static inline int64_t tmk_stats_add(tmk_stats_node *node, size_t stat, int64_t amount)
{
    return atomic_fetch_add_explicit(&node->values[stat], amount, memory_order_relaxed) + amount;
}

static inline void tmk_stats_set(tmk_stats_node *node, size_t stat, int64_t value)
{
    atomic_store_explicit(&node->values[stat], value, memory_order_relaxed);
}

/* Sets it, unless it is greater already. */
void tmk_stats_raise(tmk_stats_node *node, size_t stat, int64_t value);
