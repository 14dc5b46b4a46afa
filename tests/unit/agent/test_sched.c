/* Slices, names and windows, from made-up records. */
#include "agent/timeline/sched_names.h"
#include "agent/timeline/sched_slicer.h"
#include "tests/unit/unit.h"

#include <sys/prctl.h>
#include <unistd.h>

#define THREAD(tid)                                                                                \
    {                                                                                              \
        (tid), (tid)                                                                               \
    }
#define OUT(time, from, to, runnable)                                                              \
    {                                                                                              \
        .ts = (time), .kind = TMK_PERF_SWITCH_OUT, .preempted = (runnable),                        \
        .thread = THREAD(from), .other = THREAD(to)                                                \
    }
#define IN(time, to, from)                                                                         \
    {                                                                                              \
        .ts = (time), .kind = TMK_PERF_SWITCH_IN, .thread = THREAD(to), .other = THREAD(from)      \
    }
#define FORK(time, child, parent)                                                                  \
    {                                                                                              \
        .ts = (time), .kind = TMK_PERF_FORK, .thread = THREAD(child), .other = THREAD(parent)      \
    }
#define NAME(time, tid, text)                                                                      \
    {                                                                                              \
        .ts = (time), .kind = TMK_PERF_RENAME, .thread = THREAD(tid), .name = "" text              \
    } /* NOLINT: a literal. */
#define EVENT(time, what, tid)                                                                     \
    {                                                                                              \
        .ts = (time), .kind = (what), .thread = THREAD(tid)                                        \
    }

#define COUNT(time, what, tid, so_far)                                                             \
    {                                                                                              \
        .ts = (time), .kind = (what), .thread = THREAD(tid), .faults = (so_far), .blocking = {     \
            "read",                                                                                \
            "pipe"                                                                                 \
        }                                                                                          \
    }
#define WAKING(time, woken, waker, interrupt)                                                      \
    {                                                                                              \
        .ts = (time), .kind = TMK_PERF_WAKING, .in_interrupt = (interrupt),                        \
        .thread = THREAD(waker), .other = THREAD(woken)                                            \
    }

static GArray *copy_records(const tmk_perf_record *records, size_t size)
{
    GArray *copy = g_array_new(false, false, sizeof *records);
    return g_array_append_vals(copy, records, (guint)(size / sizeof *records));
}

#define RECORDS(...)                                                                               \
    copy_records((tmk_perf_record[]){__VA_ARGS__}, sizeof((tmk_perf_record[]){__VA_ARGS__}))

static void print_slice(void *text, const tmk_slice *slice)
{
    g_string_append_printf(text, "%d:%d-%d%s", slice->thread.tid, (int)slice->time.start_ns,
                           (int)slice->time.end_ns, slice->preempted ? "!" : "");
    if (slice->faults >= 0) {
        g_string_append_printf(text, "+%d", (int)slice->faults);
    }
    g_string_append_printf(text, "%s ", slice->blocking.on != NULL ? slice->blocking.on : "");
}

static void print_loss(void *text, tmk_window time)
{
    g_string_append_printf(text, "lost:%d-%d ", (int)time.start_ns, (int)time.end_ns);
}

/* Takes the records, and cuts after them. A slice reads "tid:start-end", with ! if preempted,
 * then any faults and what it blocked on. */
static void assert_slices(tmk_slicer *slicer, GArray *records, int64_t cut_ns, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_slice_sink sink = {print_slice, print_loss, text, NULL};
    tmk_slicer_feed(slicer, records, &sink);
    tmk_slicer_cut(slicer, cut_ns, &sink);
    g_array_unref(records);
    assert_string_equal(g_strchomp(text->str), expected);
}

static void slices_abut_and_idle_has_none(G_GNUC_UNUSED void **state)
{
    assert_slices(&(tmk_slicer){.since_ns = 5},
                  RECORDS(OUT(10, 1, 2, true), IN(11, 2, 1), OUT(20, 2, 0, false), IN(21, 0, 2),
                          OUT(30, 0, 1, true), IN(31, 1, 0)),
                  40, "1:5-10! 2:10-20 1:30-40");
}

static void a_thread_that_never_switches_is_named_by_a_heartbeat(G_GNUC_UNUSED void **state)
{
    tmk_slicer slicer = {.since_ns = 5};
    assert_slices(&slicer, g_array_new(false, false, sizeof(tmk_perf_record)), 50, "");
    assert_slices(&slicer, RECORDS(EVENT(60, TMK_PERF_HEARTBEAT, 9)), 100, "9:5-100");
    assert_slices(&slicer, RECORDS(OUT(150, 9, 0, false)), 200, "9:100-150");
}

static void a_record_from_before_a_cut_makes_no_overlap(G_GNUC_UNUSED void **state)
{
    tmk_slicer slicer = {0};
    assert_slices(&slicer, RECORDS(OUT(10, 0, 1, false)), 100, "1:10-100");
    assert_slices(&slicer, RECORDS(OUT(99, 1, 2, true)), 200, "2:100-200");
}

static void a_reaped_thread_keeps_its_last_slice(G_GNUC_UNUSED void **state)
{
    assert_slices(&(tmk_slicer){0}, RECORDS(OUT(10, 0, 1, false), OUT(20, -1, 0, false)), 30,
                  "1:10-20");
}

static void nobody_is_charged_for_lost_time(G_GNUC_UNUSED void **state)
{
    assert_slices(&(tmk_slicer){0},
                  RECORDS(OUT(10, 0, 1, false), IN(12, 1, 0), EVENT(80, TMK_PERF_LOST, 0),
                          IN(80, 3, 2), OUT(90, 3, 0, false)),
                  100, "1:10-12 lost:12-80 3:80-90");
}

static void apply(tmk_sched_names *names, GArray *records)
{
    tmk_sched_names_apply(names, records);
    g_array_unref(records);
}

static void a_name_is_the_one_of_its_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_sched_names) names = tmk_sched_names_new(NULL);
    /* As two CPUs would give them. The tid 2 is used twice. */
    apply(names, RECORDS(NAME(30, 2, "make"), EVENT(40, TMK_PERF_EXIT, 2), NAME(10, 1, "sh"),
                         FORK(20, 2, 1), NAME(25, 1, "login"), FORK(50, 2, 1)));
    assert_string_equal(tmk_sched_names_find(names, 2, 29), "sh");
    assert_string_equal(tmk_sched_names_find(names, 2, 30), "make");
    assert_string_equal(tmk_sched_names_find(names, 2, 45), "make");
    assert_string_equal(tmk_sched_names_find(names, 2, 55), "login");

    tmk_sched_names_forget(names, 45);
    assert_string_equal(tmk_sched_names_find(names, 2, 29), "");
    assert_string_equal(tmk_sched_names_find(names, 2, 55), "login");
    assert_string_equal(tmk_sched_names_find(names, 1, 55), "login");
}

static void a_storm_of_forks_costs_the_oldest_names_alone(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_sched_names) names = tmk_sched_names_new(NULL);
    apply(names, RECORDS(NAME(1, 1, "sh")));
    int last = TMK_MAX_PAST_NAMES + 10;
    for (int tid = 2; tid <= last; tid++) {
        apply(names, RECORDS(FORK(tid, tid, 1), EVENT(tid, TMK_PERF_EXIT, tid)));
    }
    assert_string_equal(tmk_sched_names_find(names, 2, 2), "");
    assert_string_equal(tmk_sched_names_find(names, 100, 100), "sh");
    assert_string_equal(tmk_sched_names_find(names, 1, last), "sh");
}

static void proc_is_read_again_after_a_loss(G_GNUC_UNUSED void **state)
{
    prctl(PR_SET_NAME, "old\nname");
    g_autoptr(tmk_sched_names) names = tmk_sched_names_new("/proc");
    prctl(PR_SET_NAME, "new");
    assert_string_equal(tmk_sched_names_find(names, gettid(), 50), "old\nname");
    apply(names, RECORDS(EVENT(40, TMK_PERF_LOST, 0)));
    assert_string_equal(tmk_sched_names_find(names, gettid(), 50), "new");
}

static void a_set_of_windows_agrees_with_a_bitmap(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GArray) set = tmk_windows_new();
        bool taken[120] = {0};
        for (int i = 0; i < 12; i++) {
            tmk_window window = {.start_ns = g_rand_int_range(random, 0, 100)};
            window.end_ns = window.start_ns + g_rand_int_range(random, -2, 20);
            g_autoptr(GArray) lacking = tmk_windows_lacking(set, window);
            tmk_windows_add(set, window);
            for (guint k = 0; k < lacking->len; k++) {
                tmk_window part = g_array_index(lacking, tmk_window, k);
                assert_true(part.start_ns >= window.start_ns && part.end_ns <= window.end_ns);
                for (int64_t ts = part.start_ns; ts < part.end_ns; ts++) {
                    assert_false(taken[ts]);
                    taken[ts] = true;
                }
            }
            for (int64_t ts = window.start_ns; ts < window.end_ns; ts++) {
                assert_true(taken[ts]);
            }
        }
    }
}

static void faults_are_counted_from_one_count_to_the_next(G_GNUC_UNUSED void **state)
{
    assert_slices(&(tmk_slicer){.since_ns = 5},
                  RECORDS(COUNT(9, TMK_PERF_LEAVING, 1, 100), OUT(10, 1, 2, false),
                          COUNT(15, TMK_PERF_FAULTED, 2, 128), COUNT(19, TMK_PERF_LEAVING, 2, 130),
                          OUT(20, 2, 1, true), EVENT(30, TMK_PERF_LOST, 0),
                          COUNT(39, TMK_PERF_LEAVING, 3, 900), OUT(40, 3, 1, false)),
                  50, "1:5-10pipe 2:10-15+28 2:15-20!+2 lost:20-30 3:30-40pipe 1:40-50+0");
}

static void note(tmk_wakeups *wakeups, GArray *records)
{
    tmk_wakeups_note(wakeups, records);
    g_array_unref(records);
}

static void assert_woken(tmk_wakeups *wakeups, int32_t tid, int64_t ts, tmk_wakeup expected)
{
    tmk_wakeup found = tmk_wakeups_find(wakeups, tid, ts);
    assert_int_equal(found.ts, expected.ts);
    assert_int_equal(found.waker_tid, expected.waker_tid);
}

static void a_wakeup_counts_for_the_next_switch_alone(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_wakeups) wakeups = tmk_wakeups_new();
    note(wakeups, RECORDS(OUT(20, 0, 1, true), OUT(30, 1, 2, true), OUT(40, 2, 1, false)));
    note(wakeups,
         RECORDS(WAKING(10, 1, 7, false), WAKING(12, 2, 7, true), WAKING(25, 1, 7, false),
                 WAKING(41, 3, 7, false), WAKING(45, 2, 8, false), WAKING(46, 4, 8, false)));
    assert_woken(wakeups, 1, 20, (tmk_wakeup){10, 7});
    assert_woken(wakeups, 2, 30, (tmk_wakeup){12, 0});
    assert_woken(wakeups, 1, 40, (tmk_wakeup){0}); /* It was running when it was woken. */

    tmk_wakeups_forget(wakeups, 42);
    assert_woken(wakeups, 2, 50, (tmk_wakeup){45, 8});
    assert_woken(wakeups, 3, 50, (tmk_wakeup){0});

    note(wakeups, RECORDS(EVENT(55, TMK_PERF_LOST, 0)));
    assert_woken(wakeups, 4, 60, (tmk_wakeup){0});
    tmk_wakeups_forget(wakeups, 0);
    assert_woken(wakeups, 4, 60, (tmk_wakeup){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_abut_and_idle_has_none),
        cmocka_unit_test(a_thread_that_never_switches_is_named_by_a_heartbeat),
        cmocka_unit_test(a_record_from_before_a_cut_makes_no_overlap),
        cmocka_unit_test(a_reaped_thread_keeps_its_last_slice),
        cmocka_unit_test(nobody_is_charged_for_lost_time),
        cmocka_unit_test(faults_are_counted_from_one_count_to_the_next),
        cmocka_unit_test(a_wakeup_counts_for_the_next_switch_alone),
        cmocka_unit_test(a_name_is_the_one_of_its_time),
        cmocka_unit_test(a_storm_of_forks_costs_the_oldest_names_alone),
        cmocka_unit_test(proc_is_read_again_after_a_loss),
        cmocka_unit_test(a_set_of_windows_agrees_with_a_bitmap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
