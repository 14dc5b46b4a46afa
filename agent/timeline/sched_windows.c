#include "agent/timeline/sched_windows.h"

GArray *tmk_windows_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(tmk_window));
}

static guint count_ending_before(const GArray *set, int64_t ts)
{
    guint count = 0;
    while (count < set->len && g_array_index(set, tmk_window, count).end_ns < ts) {
        count++;
    }
    return count;
}

void tmk_windows_add(GArray *set, tmk_window window)
{
    if (tmk_window_length(window) == 0) {
        return;
    }
    guint place = count_ending_before(set, window.start_ns);
    while (place < set->len && g_array_index(set, tmk_window, place).start_ns <= window.end_ns) {
        tmk_window touched = g_array_index(set, tmk_window, place);
        window.start_ns = MIN(window.start_ns, touched.start_ns);
        window.end_ns = MAX(window.end_ns, touched.end_ns);
        g_array_remove_index(set, place);
    }
    g_array_insert_val(set, place, window);
}

void tmk_windows_forget(GArray *set, int64_t ts)
{
    guint count = count_ending_before(set, ts);
    if (count > 0) {
        g_array_remove_range(set, 0, count);
    }
}

GArray *tmk_windows_lacking(const GArray *set, tmk_window window)
{
    GArray *lacking = tmk_windows_new();
    for (guint i = 0; i < set->len; i++) {
        tmk_window member = g_array_index(set, tmk_window, i);
        tmk_windows_add(lacking,
                        (tmk_window){window.start_ns, MIN(window.end_ns, member.start_ns)});
        window.start_ns = MAX(window.start_ns, member.end_ns);
    }
    tmk_windows_add(lacking, window);
    return lacking;
}

int64_t tmk_windows_length(const GArray *set)
{
    int64_t length_ns = 0;
    for (guint i = 0; i < set->len; i++) {
        length_ns += tmk_window_length(g_array_index(set, tmk_window, i));
    }
    return length_ns;
}
