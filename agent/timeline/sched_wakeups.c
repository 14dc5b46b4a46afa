#include "agent/timeline/sched_wakeups.h"

enum {
    SWITCHED = -1
};

/* A thread was woken, or it got or left a CPU. The kernel also wakes threads that are only about
 * to block, and then the next switch shows that the wake-up ended no wait. */
typedef struct {
    int64_t ts;
    int32_t tid;
    int32_t waker_tid; /* Or SWITCHED. */
} note;

struct tmk_wakeups {
    GArray *notes;
    bool sorted; /* By thread, then time. */
    int64_t whole_since_ns;
};

tmk_wakeups *tmk_wakeups_new(void)
{
    tmk_wakeups *wakeups = g_new0(tmk_wakeups, 1);
    wakeups->notes = g_array_new(false, false, sizeof(note));
    return wakeups;
}

void tmk_wakeups_free(tmk_wakeups *wakeups)
{
    g_array_unref(wakeups->notes);
    g_free(wakeups);
}

static void add(tmk_wakeups *wakeups, note added)
{
    if (added.tid > 0) {
        g_array_append_val(wakeups->notes, added);
        wakeups->sorted = false;
    }
}

void tmk_wakeups_note_loss(tmk_wakeups *wakeups, int64_t ts)
{
    wakeups->whole_since_ns = MAX(wakeups->whole_since_ns, ts);
}

void tmk_wakeups_note(tmk_wakeups *wakeups, const GArray *records)
{
    for (guint i = 0; i < records->len; i++) {
        const tmk_perf_record *record = &g_array_index(records, tmk_perf_record, i);
        if (record->kind == TMK_PERF_WAKING) {
            int32_t waker_tid = record->in_interrupt ? 0 : MAX(record->thread.tid, 0);
            add(wakeups, (note){record->ts, record->other.tid, waker_tid});
        } else if (record->kind == TMK_PERF_SWITCH_OUT) {
            add(wakeups, (note){record->ts, record->thread.tid, SWITCHED});
            add(wakeups, (note){record->ts, record->other.tid, SWITCHED});
        } else if (record->kind == TMK_PERF_LOST) {
            tmk_wakeups_note_loss(wakeups, record->ts);
        }
    }
}

static int compare_notes(const void *left, const void *right)
{
    const note *one = left;
    const note *other = right;
    return one->tid != other->tid ? one->tid - other->tid
                                  : (one->ts > other->ts) - (one->ts < other->ts);
}

static note *sorted_notes(tmk_wakeups *wakeups)
{
    if (!wakeups->sorted) {
        g_array_sort(wakeups->notes, compare_notes);
        wakeups->sorted = true;
    }
    return (note *)(void *)wakeups->notes->data;
}

tmk_wakeup tmk_wakeups_find(tmk_wakeups *wakeups, int32_t tid, int64_t ts)
{
    const note *notes = sorted_notes(wakeups);
    const note key = {.ts = ts, .tid = MAX(tid, 0)};
    guint before = 0;
    for (guint end = wakeups->notes->len; before < end;) {
        guint middle = before + (end - before) / 2;
        if (compare_notes(&notes[middle], &key) < 0) {
            before = middle + 1;
        } else {
            end = middle;
        }
    }
    const note *last = before > 0 ? &notes[before - 1] : NULL;
    bool waited = last != NULL && last->tid == tid && last->waker_tid != SWITCHED &&
                  last->ts >= wakeups->whole_since_ns;
    return waited ? (tmk_wakeup){last->ts, last->waker_tid} : (tmk_wakeup){0};
}

/* Into a new array, since a capture may have made the old one large. */
void tmk_wakeups_forget(tmk_wakeups *wakeups, int64_t since_ns)
{
    const note *notes = sorted_notes(wakeups);
    g_autoptr(GArray) old = wakeups->notes;
    since_ns = MAX(since_ns, wakeups->whole_since_ns);
    wakeups->notes = g_array_new(false, false, sizeof(note));
    wakeups->whole_since_ns = 0;
    for (guint i = 0; i < old->len; i++) {
        bool is_last = i + 1 == old->len || notes[i + 1].tid != notes[i].tid;
        if (is_last && notes[i].waker_tid != SWITCHED && notes[i].ts >= since_ns) {
            g_array_append_val(wakeups->notes, notes[i]);
        }
    }
}
