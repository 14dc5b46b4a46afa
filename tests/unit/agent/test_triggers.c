/* The rules of --triggers, and the ring of high-rate frames, on simulated time. */
#include "agent/frame_ring.h"
#include "agent/triggers.h"
#include "tests/unit/agent/rig.h"

static void note(const tmk_firing *firing, void *log)
{
    g_string_append_printf(log, "%d %s; ", (int)(firing->ts / TMK_SECOND),
                           firing->suppressed ? "suppressed" : firing->detail);
}

static tmk_triggers *triggers_with(const char *rules, GString *log)
{
    tmk_triggers *triggers = tmk_triggers_new(note, log);
    tmk_triggers_set(triggers, tmk_trigger_rules_parse(rules, NULL), 10 * TMK_SECOND, 1);
    return triggers;
}

static void limits_are_read_in_the_units_that_people_type(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *typed;
        double limit;
    } cases[] = {{"0.5", 0.5},  {"-3", -3},  {"50%", 0.5},   {"10k/s", 1e4},   {"2M", 2e6},
                 {"2m", 120e9}, {"1G", 1e9}, {"1KiB", 1024}, {"200ms/s", 2e8}, {"1s /s", 1e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("counter a.b on eth*>", cases[i].typed, NULL);
        g_autoptr(GPtrArray) rules = tmk_trigger_rules_parse(text, NULL);
        const tmk_trigger_rule *rule = rules->pdata[0];
        assert_true(rule->limit == cases[i].limit);
        assert_int_equal(rule->per_second, g_str_has_suffix(text, "/s"));
        assert_string_equal(rule->name, "a.b");
        assert_string_equal(rule->tile, "eth*");
    }
}

static void a_bad_rule_is_refused_with_the_mend(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"call,conter a.b > 1", "rule 2: a rule begins with span, counter or call; did you"},
        {"span", "write it like"},
        {"span > 1s", "write it like"},
        {"span x < 1s", "write it like"},
        {"span x > 0", "more than 0"},
        {"counter a.b", "write it like"},
        {"counter a.b >", "is no limit"},
        {"counter a.b > nan", "is no limit"},
        {"counter cpu > 1", "space.stream"},
        {"counter cpu.usr > 1", "did you mean 'cpu.user'"},
        {"call \xff", "UTF-8"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(tmk_trigger_rules_check(cases[i][0], &error));
        assert_non_null(strstr(error->message, cases[i][1]));
    }
}

static void see_span(tmk_triggers *triggers, int64_t id, uint32_t state, int start, int now)
{
    tmk_trace_span span = {.id = id, .ts = start * TMK_SECOND, .name.text = "step", .state = state};
    span.dur = state == TMK_TRACE_OPEN ? 0 : (now - start) * TMK_SECOND;
    tmk_triggers_see_span(triggers, &span, now * TMK_SECOND);
}

static void a_span_fires_once_as_it_passes_the_threshold(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) log = g_string_new(NULL);
    g_autoptr(tmk_triggers) triggers = triggers_with("span st* > 2s,span other > 1s", log);
    see_span(triggers, 1, TMK_TRACE_WHOLE, 1, 3);
    for (int now = 11; now < 40; now++) {
        see_span(triggers, 2, TMK_TRACE_OPEN, 10, now);
    }
    see_span(triggers, 2, TMK_TRACE_ENDED, 10, 40);
    see_span(triggers, 3, TMK_TRACE_WHOLE, 40, 43);
    tmk_triggers_set(triggers, tmk_trigger_rules_parse("span st* > 2s", NULL), 10 * TMK_SECOND,
                     44 * TMK_SECOND);
    see_span(triggers, 4, TMK_TRACE_WHOLE, 45, 48);
    assert_string_equal(log->str, "12 step was still open after 3.00 s (span 2); "
                                  "42 step took 3.00 s (span 3); 47 suppressed; ");
}

static tmk_frame *new_frame(void)
{
    const tmk_stream total = {.name = "total", .kind = TMK_CUMULATIVE};
    g_autoptr(tmk_space) space = tmk_space_new("toy", "", "", &total, 1, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){"x"}, 1, NULL);
    return tmk_frame_new(layout);
}

static void a_rate_fires_as_it_crosses_and_not_across_a_new_baseline(void **state G_GNUC_UNUSED)
{
    static const int64_t totals[] = {1000,  1010,  9000,  9010,  9510,
                                     10010, 10020, 11020, 11030, 12030};
    g_autoptr(GString) log = g_string_new(NULL);
    g_autoptr(tmk_triggers) triggers =
        triggers_with("counter toy.total > 100/s,counter toy.total on y > 0", log);
    g_autoptr(tmk_frame) frame = new_frame();
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        frame->ts = (int64_t)(i + 1) * 2 * TMK_SECOND;
        frame->tile_flags[0] = i == 2 ? TMK_TILE_BASELINE : 0;
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = totals[i]});
        tmk_triggers_see_frame(triggers, frame);
    }
    assert_string_equal(log->str, "10 toy.total on x was 250/s; 16 suppressed; "
                                  "20 toy.total on x was 500/s; ");
}

static uint64_t save(tmk_frame_ring *ring, int64_t start_ns, int64_t end_ns)
{
    uint64_t frames;
    uint64_t mark = tmk_frame_ring_begin(ring, (tmk_window){start_ns, end_ns});
    assert_true(tmk_frame_ring_finish(ring, 0, mark, &frames));
    return frames;
}

static void the_ring_keeps_the_newest_that_fit_and_gives_each_once(void **state)
{
    rig *self = *state;
    g_autoptr(tmk_frame_ring) ring = tmk_frame_ring_new(self->batcher, 4096);
    g_autoptr(tmk_frame) frame = new_frame();
    for (frame->ts = 0; frame->ts < 1000; frame->ts++) {
        tmk_frame_ring_add(ring, "toy", frame);
    }
    assert_int_equal(save(ring, 0, 900), 0);
    assert_int_equal(save(ring, 980, 990), 10);
    assert_int_equal(save(ring, 985, 1005), 10);
    for (; frame->ts < 1010; frame->ts++) {
        tmk_frame_ring_add(ring, "toy", frame);
    }
    tmk_batcher_seal(self->batcher, self->now_ns);
    rig_store_sealed(self);
    assert_int_equal(rig_stored_frames(self), 25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(limits_are_read_in_the_units_that_people_type),
        cmocka_unit_test(a_bad_rule_is_refused_with_the_mend),
        cmocka_unit_test(a_span_fires_once_as_it_passes_the_threshold),
        cmocka_unit_test(a_rate_fires_as_it_crosses_and_not_across_a_new_baseline),
        rig_test(the_ring_keeps_the_newest_that_fit_and_gives_each_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
