#include "perf/task.h"
#include "tests/unit/perf/fake.h"

#include <errno.h>

/* Counts two events over 100 ms. */
static void count(fake_host *host, const char *list, double share, tmk_perf_total *totals,
                  GError **problems)
{
    g_autoptr(tmk_perf_events) events = tmk_perf_events_parse(&host->kernel, list, NULL);
    g_autoptr(tmk_perf_task) task = tmk_perf_task_open(&host->kernel, events, TMK_PERF_CHILDREN);
    fake_advance(host, 100, share, 10);
    tmk_perf_task_read(task, totals, problems);
}

static void a_task_that_uses_both_kinds_of_core_is_summed_not_scaled(void **state)
{
    fake_make_hybrid(*state);
    tmk_perf_total totals[2];
    GError *problems[2] = {0};
    count(*state, "cycles,instructions", 0.5, totals, problems);
    assert_int_equal(totals[1].count, 1000);
    assert_true(totals[1].coverage == 1);
}

static void an_event_for_one_kind_of_core_is_not_scaled_by_the_time_on_others(void **state)
{
    fake_make_hybrid(*state);
    tmk_perf_total totals[2];
    GError *problems[2] = {0};
    count(*state, "cpu_atom/cycles/,instructions", 0.25, totals, problems);
    assert_int_equal(totals[0].count, 250);
    assert_int_equal(totals[1].count, 1000);
    count(*state, "cpu_atom/cycles/,cs", 0, totals, problems);
    assert_contains(problems[0]->message, "that kind of core");
    g_error_free(problems[0]);
}

static int refuse_as_old_arm(const struct perf_event_attr *attr, G_GNUC_UNUSED int cpu,
                             G_GNUC_UNUSED int leader)
{
    return attr->type == PERF_TYPE_HARDWARE && attr->config >> 32 != 0 ? ENOENT : 0;
}

static void an_old_arm_kernel_with_two_kinds_of_core_is_named(void **state)
{
    fake_make_hybrid(*state);
    ((fake_host *)*state)->refuse = refuse_as_old_arm;
    tmk_perf_total totals[2];
    GError *problems[2] = {0};
    count(*state, "cycles,cs", 1, totals, problems);
    assert_contains(problems[0]->message, "inst_retired");
    g_error_free(problems[0]);
}

static void an_event_that_never_ran_has_no_count(void **state)
{
    tmk_perf_total totals[2];
    GError *problems[2] = {0};
    count(*state, "cs,cycles", 0, totals, problems);
    assert_true(totals[0].counted && !totals[1].counted);
    assert_contains(problems[1]->message, "never got a counter");
    g_error_free(problems[1]);
}

static int refuse_kernel(const struct perf_event_attr *attr, G_GNUC_UNUSED int cpu,
                         G_GNUC_UNUSED int leader)
{
    return attr->exclude_kernel ? 0 : EACCES;
}

static void without_privilege_context_switches_are_not_passed_off_as_zero(void **state)
{
    ((fake_host *)*state)->refuse = refuse_kernel;
    tmk_perf_total totals[2];
    GError *problems[2] = {0};
    count(*state, "page-faults,context-switches", 1, totals, problems);
    assert_true(totals[0].counted && totals[0].user_only);
    assert_false(totals[1].counted);
    assert_contains(problems[1]->message, "CAP_PERFMON");
    g_error_free(problems[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_test(a_task_that_uses_both_kinds_of_core_is_summed_not_scaled),
        fake_test(an_event_for_one_kind_of_core_is_not_scaled_by_the_time_on_others),
        fake_test(an_old_arm_kernel_with_two_kinds_of_core_is_named),
        fake_test(an_event_that_never_ran_has_no_count),
        fake_test(without_privilege_context_switches_are_not_passed_off_as_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
