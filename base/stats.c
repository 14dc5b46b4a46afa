#include "base/stats.h"

#include <glib.h>

static tmk_stats_node root;
static GMutex growing;

tmk_stats_node *tmk_stats_root(void)
{
    return &root;
}

/* Leaves *link at the node that it gives, or at the list's end. */
static tmk_stats_node *find(tmk_stats_node *_Atomic **link, const tmk_stats_class *class,
                            const char *name)
{
    tmk_stats_node *node;
    while ((node = **link) != NULL && (node->class != class || !g_str_equal(node->name, name))) {
        *link = &node->next;
    }
    return node;
}

tmk_stats_node *tmk_stats_child(tmk_stats_node *parent, const tmk_stats_class *class,
                                const char *name)
{
    tmk_stats_node *_Atomic *link = &(parent != NULL ? parent : &root)->first_child;
    tmk_stats_node *node = find(&link, class, name);
    if (node != NULL) {
        return node;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&growing);
    node = find(&link, class, name);
    if (node == NULL) {
        node = g_malloc0(sizeof *node + class->count * sizeof *node->values);
        node->class = class;
        node->name = g_strdup(name);
        *link = node;
    }
    return node;
}

void tmk_stats_refresh(void)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (const tmk_stats_node *node = root.first_child; node != NULL; node = node->next) {
        if (node->class->refresh != NULL && g_hash_table_add(seen, (void *)node->class)) {
            node->class->refresh();
        }
    }
}

void tmk_stats_raise(tmk_stats_node *node, size_t stat, int64_t value)
{
    int64_t old = node->values[stat];
    while (old < value && !atomic_compare_exchange_weak(&node->values[stat], &old, value)) {
    }
}
