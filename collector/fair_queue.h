/* A queue that its senders share evenly, by bytes: they take turns at its head, and when it is full
 * the one that holds most makes room for the others. Each sender's items keep their order.
 *
 * Threads: one at a time. */
#pragma once

#include <glib.h>

typedef struct tmk_fair_queue tmk_fair_queue;

tmk_fair_queue *tmk_fair_queue_new(size_t limit_bytes);

/* It must be empty. */
void tmk_fair_queue_free(tmk_fair_queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_fair_queue, tmk_fair_queue_free)

/* Adds to `refused` whatever has no place afterwards: this item, or others' newest. An item that is
 * larger than the limit gets in only when the queue is empty. */
void tmk_fair_queue_push(tmk_fair_queue *queue, const char *sender, void *item, size_t bytes,
                         GQueue *refused);

/* NULL if it is empty. */
void *tmk_fair_queue_pop(tmk_fair_queue *queue);

size_t tmk_fair_queue_length(const tmk_fair_queue *queue);
size_t tmk_fair_queue_bytes(const tmk_fair_queue *queue);
