#include "storage/compaction.h"

#include "storage/reports.h"
#include "storage/retention.h"

enum {
    HOST_STEP_BYTES = 2 << 20
};

static int by_id(const void *left, const void *right)
{
    const tmk_piece *a = left;
    const tmk_piece *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void report_damage(tmk_store *store, const tmk_journal_entry *entry)
{
    bool timed = entry->ts.first <= entry->ts.last;
    tmk_gap gap = {.host = entry->host,
                   .arrival = store->state.arrival,
                   .ts = timed ? entry->ts.first : store->now.wall_ns,
                   .duration_ns = timed ? tmk_saturating_sub(entry->ts.last, entry->ts.first) : 0,
                   .source = "store",
                   .reason = "a journal entry was damaged on the collector's disk",
                   .count = -1};
    tmk_reports_add_gap(store->db, &gap);
}

/* Takes some of the host's entries of this round. Gives whether that was all of them. */
static bool compact_host(tmk_store *store, int64_t host, bool join_all)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
    tmk_journal_list(store->db, host, TMK_JOURNAL_FRAMES, &TMK_WINDOW_ALL, pieces);
    tmk_journal_list(store->db, host, TMK_JOURNAL_TIMELINE, &TMK_WINDOW_ALL, pieces);
    if (pieces->len == 0 && !join_all) {
        return true;
    }
    g_array_sort(pieces, by_id);

    tmk_compaction frame_job = tmk_retention_job(store, host, TMK_KEPT_SAMPLES);
    tmk_compaction timeline_job = tmk_retention_job(store, host, TMK_KEPT_TIMELINE);
    frame_job.join_all = timeline_job.join_all = join_all;
    tmk_frame_compactor *frames = tmk_frame_compactor_new(&frame_job);
    tmk_timeline_compactor *timeline = tmk_timeline_compactor_new(&timeline_job);
    int64_t through = store->round.last_id;
    for (size_t i = 0, bytes = 0; i < pieces->len; i++) {
        int64_t id = g_array_index(pieces, tmk_piece, i).id;
        if (id > through || bytes >= HOST_STEP_BYTES) {
            through = MIN(through, id - 1);
            break;
        }
        tmk_journal_entry entry;
        g_autoptr(tmk_rows) row = tmk_journal_read(store->db, id, &entry);
        if (row == NULL) {
            break;
        }
        bytes += entry.body.left;
        if (!(entry.kind == TMK_JOURNAL_FRAMES ? tmk_frame_compactor_add(frames, &entry)
                                               : tmk_timeline_compactor_add(timeline, &entry))) {
            report_damage(store, &entry);
        }
    }
    tmk_frame_compactor_finish(frames);
    tmk_timeline_compactor_finish(timeline);
    tmk_db_run(store->db, "UPDATE tmk_hosts SET compacted = max(compacted, ?) WHERE id = ?",
               TMK_INT(through), TMK_INT(host));
    return through == store->round.last_id;
}

void tmk_compaction_start(tmk_store *store)
{
    store->round.phase = TMK_ROUND_COMPACTING;
    store->round.last_id = store->committed.journal_id;
    store->round.next_host = 0;
}

bool tmk_compaction_is_due(const tmk_store *store, tmk_store_time now)
{
    return store->round.phase == TMK_ROUND_IDLE &&
           store->committed.journal_id > store->round.last_id &&
           (tmk_saturating_sub(now.boot_ns, store->round.waiting_since_ns) >=
                store->settings.compact_after_ns ||
            (uint64_t)store->committed.journal_bytes >= store->settings.compact_after_bytes);
}

void tmk_compaction_step(tmk_store *store, bool join_all)
{
    tmk_round *round = &store->round;
    if (round->phase == TMK_ROUND_DELETING) {
        bool more;
        store->state.journal_bytes -= tmk_journal_delete_some(store->db, round->last_id, &more);
        round->phase = more ? TMK_ROUND_DELETING : TMK_ROUND_IDLE;
        return;
    }
    int64_t host = tmk_db_run(store->db, "SELECT min(id) FROM tmk_hosts WHERE id >= ?",
                              TMK_INT(round->next_host));
    if (host == 0) {
        round->phase = TMK_ROUND_DELETING;
    } else if (compact_host(store, host, join_all)) {
        round->next_host = host + 1;
    }
}
