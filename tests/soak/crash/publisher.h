/* A host that publishes as an agent or an importer does, and sends again whatever was not
 * acknowledged. All that it sends follows from its number, so an audit needs no copy.
 *
 * Its data is cut into slots, one for each batch. An agent sends each four of them backwards, as
 * live data overtakes a backlog. An importer sends each four as one file. A batch that makes data
 * visible also reports a gap, whose row tells the audit that it was stored, and when.
 *
 * Threads: one at a time for each. */
#pragma once

#include "base/clock.h"
#include "storage/store.h"

#define PUBLISHER_START_NS (INT64_C(1699963200) * TMK_SECOND) /* A whole minute. */

enum {
    SLOTS_A_GROUP = 4,
    FRAMES_A_SLOT = 25, /* One a second, so that minutes and batches do not line up. */
    SPANS_A_SLOT = 10,
    PUBLISHER_TILES = 2,
    PUBLISHERS = 4 /* The last one imports. */
};

typedef struct {
    int number;
    int span_bytes;         /* Of text that does not compress, in each span. */
    int acknowledged, sent; /* Batches. Those between the two are in doubt. */
    int earlier_sent;       /* Before the latest call. */
    int attempt;            /* At the file that it is importing. */
    bool layout_wanted;
} publisher;

static inline bool publisher_imports(const publisher *self)
{
    return self->number == PUBLISHERS - 1;
}

/* The slot of the batch that is sent at that turn, and also the other way round. */
static inline int publisher_slot(const publisher *self, int turn)
{
    return publisher_imports(self) ? turn : turn ^ (SLOTS_A_GROUP - 1);
}

/* Of the counter `soak.level` at that second, and likewise a span's duration. */
int64_t publisher_value(const publisher *self, int64_t second, int tile);

/* The packed Layout, which the caller owns. */
GBytes *publisher_layout(void);

/* The packed batches of its next call, `most` or fewer. The caller owns them. */
GPtrArray *publisher_call(publisher *self, int most);

/* Takes each of that call's receipts, in order. Fails on one that cannot be right. */
bool publisher_settle(publisher *self, tmk_outcome outcome, GError **error);

/* An importer is killed and started again, unless its file may be complete. */
void publisher_restart_import(publisher *self);
