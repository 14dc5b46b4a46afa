#include "storage/excess.h"

#include "base/clock.h"
#include "storage/reports.h"

/* So that a host with thousands of spaces too many does not flood `gaps` instead. */
#define OTHER_SPACES "other"
enum {
    NAMED_SPACES = 4
};

typedef struct {
    const char *space, *reason;
    tmk_range ts;
    int64_t frames;
} loss;

struct tmk_excess {
    tmk_reader unseen; /* The block after the last cut. */
    GString *kept;
    loss losses[NAMED_SPACES + 1];
    size_t loss_count;
};

tmk_excess *tmk_excess_new(tmk_reader block)
{
    tmk_excess *excess = g_new(tmk_excess, 1);
    *excess = (tmk_excess){.unseen = block, .kept = g_string_new(NULL)};
    return excess;
}

void tmk_excess_free(tmk_excess *excess)
{
    g_string_free(excess->kept, TRUE);
    g_free(excess);
}

static loss *find_loss(tmk_excess *excess, const char *space, const char *reason)
{
    size_t i = 0;
    while (i < MIN(excess->loss_count, NAMED_SPACES) &&
           strcmp(excess->losses[i].space, space) != 0) {
        i++;
    }
    if (i == excess->loss_count) {
        excess->losses[excess->loss_count++] =
            (loss){.space = i < NAMED_SPACES ? space : OTHER_SPACES,
                   .reason = reason,
                   .ts = TMK_RANGE_NONE};
    }
    return &excess->losses[i];
}

void tmk_excess_cut(tmk_excess *excess, const tmk_frame_group *group, const char *space,
                    tmk_range ts, const char *reason)
{
    tmk_reader unseen = excess->unseen;
    const uint8_t *end = group->data + group->size;
    tmk_put_bytes(excess->kept, unseen.at, (size_t)(group->start - unseen.at));
    excess->unseen = tmk_reader_over(end, unseen.left - (size_t)(end - unseen.at));

    loss *lost = find_loss(excess, space, reason);
    tmk_range_join(&lost->ts, ts);
    lost->frames += (int64_t)group->frame_count;
}

tmk_reader tmk_excess_rest(tmk_excess *excess)
{
    tmk_put_bytes(excess->kept, excess->unseen.at, excess->unseen.left);
    excess->unseen.left = 0;
    return tmk_reader_over(excess->kept->str, excess->kept->len);
}

void tmk_excess_add_gaps(const tmk_excess *excess, tmk_db *db, int64_t host, int64_t arrival)
{
    for (size_t i = 0; i < excess->loss_count; i++) {
        const loss *lost = &excess->losses[i];
        tmk_reports_add_gap(
            db, &(tmk_gap){.host = host,
                           .arrival = arrival,
                           .ts = lost->ts.first,
                           .duration_ns = tmk_saturating_sub(lost->ts.last, lost->ts.first),
                           .source = lost->space,
                           .reason = lost->reason,
                           .count = lost->frames});
    }
}
