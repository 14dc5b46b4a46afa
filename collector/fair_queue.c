/* Deficit round robin for the order, and longest-queue drop for the room. */
#include "collector/fair_queue.h"

#include <stdbool.h>

enum {
    TURN_BYTES = 4096
};

typedef struct {
    void *item;
    size_t bytes;
} entry;

/* A sender's part, for as long as it has items. */
typedef struct {
    char *sender;
    GQueue entries;
    size_t bytes;
    size_t credit_bytes; /* What its turns have earned and its items not yet spent. */
    GList link;
} lane;

struct tmk_fair_queue {
    size_t limit_bytes;
    size_t bytes, length;
    GHashTable *lanes; /* By sender. */
    GQueue turns;      /* The same lanes, the next first. */
};

tmk_fair_queue *tmk_fair_queue_new(size_t limit_bytes)
{
    tmk_fair_queue *queue = g_new0(tmk_fair_queue, 1);
    queue->limit_bytes = limit_bytes;
    queue->lanes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return queue;
}

void tmk_fair_queue_free(tmk_fair_queue *queue)
{
    g_assert(queue->length == 0);
    g_hash_table_unref(queue->lanes);
    g_free(queue);
}

static lane *open_lane(tmk_fair_queue *queue, const char *sender)
{
    lane *own = g_hash_table_lookup(queue->lanes, sender);
    if (own == NULL) {
        own = g_new(lane, 1);
        *own = (lane){.sender = g_strdup(sender), .credit_bytes = TURN_BYTES, .link.data = own};
        g_hash_table_insert(queue->lanes, own->sender, own);
        g_queue_push_tail_link(&queue->turns, &own->link);
    }
    return own;
}

static void *take(tmk_fair_queue *queue, lane *from, void *(*pop)(GQueue *))
{
    g_autofree entry *taken = pop(&from->entries);
    from->bytes -= taken->bytes;
    queue->bytes -= taken->bytes;
    queue->length--;
    if (from->entries.length == 0) {
        g_queue_unlink(&queue->turns, &from->link);
        g_hash_table_remove(queue->lanes, from->sender);
    }
    return taken->item;
}

static lane *fullest_lane(const tmk_fair_queue *queue, lane *on_a_tie)
{
    lane *fullest = on_a_tie;
    for (const GList *link = queue->turns.head; link != NULL; link = link->next) {
        lane *other = link->data;
        fullest = other->bytes > fullest->bytes ? other : fullest;
    }
    return fullest;
}

void tmk_fair_queue_push(tmk_fair_queue *queue, const char *sender, void *item, size_t bytes,
                         GQueue *refused)
{
    lane *own = open_lane(queue, sender);
    g_queue_push_tail(&own->entries, g_memdup2(&(entry){item, bytes}, sizeof(entry)));
    own->bytes += bytes;
    queue->bytes += bytes;
    queue->length++;
    for (bool placed = true; placed && queue->bytes > queue->limit_bytes && queue->length > 1;) {
        lane *fullest = fullest_lane(queue, own);
        placed = fullest != own;
        g_queue_push_tail(refused, take(queue, fullest, g_queue_pop_tail));
    }
}

void *tmk_fair_queue_pop(tmk_fair_queue *queue)
{
    for (lane *next; (next = g_queue_peek_head(&queue->turns)) != NULL;) {
        const entry *first = g_queue_peek_head(&next->entries);
        if (first->bytes <= next->credit_bytes) {
            next->credit_bytes -= first->bytes;
            return take(queue, next, g_queue_pop_head);
        }
        next->credit_bytes += TURN_BYTES;
        g_queue_push_tail_link(&queue->turns, g_queue_pop_head_link(&queue->turns));
    }
    return NULL;
}

size_t tmk_fair_queue_length(const tmk_fair_queue *queue)
{
    return queue->length;
}

size_t tmk_fair_queue_bytes(const tmk_fair_queue *queue)
{
    return queue->bytes;
}
