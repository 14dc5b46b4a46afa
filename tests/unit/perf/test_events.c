#include "perf/events.h"
#include "tests/unit/perf/fake.h"

static tmk_perf_events *parse(fake_host *host, const char *text)
{
    g_autoptr(GError) error = NULL;
    tmk_perf_events *events = tmk_perf_events_parse(&host->kernel, text, &error);
    assert_no_error(error);
    return events;
}

static void spellings_give_the_kernels_codes(void **state)
{
    static const struct {
        const char *text, *name;
        uint32_t type;
        uint64_t config, config1;
    } cases[] = {
        {"cpu-cycles", "cpu-cycles", 0, 0, 0},
        {" Branch-Misses\r\n", "branch-misses", 0, 5, 0},
        {"faults,,faults", "faults", 1, 2, 0},
        {"cs", "cs", 1, 3, 0},
        {"l1-dcache-load-misses", "L1-dcache-load-misses", 3, 0x10000, 0},
        {"LLC-stores", "LLC-stores", 3, 0x102, 0},
        {"d-tlb-miss-write", "d-tlb-miss-write", 3, 0x10103, 0},
        {"branch-loads", "branch-loads", 3, 5, 0},
        {"r01c2", "r01c2", 4, 0x1c2, 0},
        {"cpu/event=0x1c2,umask=3,edge/", "cpu/event=0x1c2,umask=3,edge/", 4, 0x1000403c2, 0},
        {"cpu/config=7,config1=9,name=mine/u", "mine", 4, 7, 9},
        {"cpu/mem-loads,ldlat=30/", "cpu/mem-loads,ldlat=30/", 4, 0x1cd, 30},
        {"mem-loads:u", "mem-loads:u", 4, 0x1cd, 3},
        {"cpu/needy,umask=2/", "cpu/needy,umask=2/", 4, 0x201, 0},
        {"cpu/instructions/", "cpu/instructions/", 0, 1, 0},
        {"sched:sched_switch", "sched:sched_switch", 2, 316, 0},
    };
    fake_add_cpu_pmu(*state);
    fake_write(*state, "sys/kernel/tracing/events/sched/sched_switch/id", "316");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(tmk_perf_events) events = parse(*state, cases[i].text);
        assert_int_equal(events->event_count, 1);
        assert_string_equal(events->events[0].name, cases[i].name);
        assert_int_equal(events->plans[0].members[0].attr.type, cases[i].type);
        assert_int_equal(events->plans[0].members[0].attr.config, cases[i].config);
        assert_int_equal(events->plans[0].members[0].attr.config1, cases[i].config1);
    }
}

static void modifiers_choose_the_levels(void **state)
{
    g_autoptr(tmk_perf_events) events = parse(*state, "{cycles,instructions:k}:u");
    const tmk_perf_member *members = events->plans[0].members;
    assert_string_equal(events->events[0].name, "cycles:u");
    assert_true(members[0].attr.exclude_kernel && !members[0].attr.exclude_user);
    assert_true(!members[1].attr.exclude_kernel && !members[1].attr.exclude_user);
    assert_true(members[1].attr.exclude_hv);
}

static void ratios_braces_and_software_events_share_groups(void **state)
{
    fake_add_cpu_pmu(*state);
    g_autoptr(tmk_perf_events) events =
        parse(*state, "cycles,cs,{r1,cpu/event=2,umask=1/,r3,faults},instructions,cycles:u");
    size_t sizes[] = {2, 2, 3, 1};
    assert_int_equal(events->plan_count, G_N_ELEMENTS(sizes));
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        assert_int_equal(events->plans[i].member_count, sizes[i]);
    }
    assert_string_equal(events->events[events->plans[0].members[1].event].name, "instructions");
}

static void a_pmu_that_this_host_lacks_spoils_only_its_event(void **state)
{
    fake_add_cpu_pmu(*state);
    g_autoptr(tmk_perf_events) events = parse(*state, "cpuu/event=1/,cs");
    assert_contains(events->events[0].missing->message, "did you mean 'cpu'?");
    assert_int_equal(events->plan_count, 1);
}

static void bad_lists_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"cylces", "did you mean 'cycles'?"},
        {"mem-laods:u", "did you mean 'mem-loads'?"},
        {"cpu/umsk=1/", "did you mean 'umask'?"},
        {"uops_retired.all", "perf list --details"},
        {"cpu/event=0x1000/", "12 bits"},
        {"cpu/event=ten/", "give a number"},
        {"cpu/needy/", "add umask=NUMBER"},
        {"cpu/event=1", "closing '/'"},
        {"cpu//", "its terms"},
        {"cpu/event=1,name=/", "its name"},
        {"{cycles", "closing '}'"},
        {"{{cycles}}", "out of place"},
        {"{cs}{faults}", "not a group"},
        {"cycles:D", "modifiers"},
        {"cycles:I", "modifiers"},
        {"cpu/margin/", "a level"},
        {"{cycles,r1},{cycles,r2}", "listed twice"},
        {"cycles\x1b[2J", "0x1b"},
        {" , ", "empty"},
    };
    fake_host *host = *state;
    fake_add_cpu_pmu(host);
    fake_pmu_file(host, "cpu", "events/margin", "event=7");
    fake_pmu_file(host, "cpu", "events/margin.snapshot", "1");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(tmk_perf_events_parse(&host->kernel, cases[i][0], &error));
        assert_int_equal(error->code, TMK_INVALID_ARGUMENT);
        assert_contains(error->message, cases[i][1]);
    }
}

static void any_text_gives_a_list_or_an_error(void **state)
{
    static const char *const pieces[] = {"{",    "}",    ",",   "/",        ":",  "=",
                                         "u",    " ",    "cpu", "cycles",   "r1", "event",
                                         "name", "LLC-", "cs",  "cpu/edge/"};
    fake_host *host = *state;
    fake_add_cpu_pmu(host);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = g_rand_int_range(random, 1, 8); i > 0; i--) {
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        }
        g_autoptr(GError) error = NULL;
        g_autoptr(tmk_perf_events) events = tmk_perf_events_parse(&host->kernel, text->str, &error);
        assert_true((events == NULL) == (error != NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_test(spellings_give_the_kernels_codes),
        fake_test(modifiers_choose_the_levels),
        fake_test(ratios_braces_and_software_events_share_groups),
        fake_test(a_pmu_that_this_host_lacks_spoils_only_its_event),
        fake_test(bad_lists_are_refused_with_the_cause),
        fake_test(any_text_gives_a_list_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
