/* The rules of --triggers, held against frames, and against a span and a call of any name. */
#include "tests/fuzz/fuzz.h"

#include "agent/triggers.h"
#include "base/clock.h"
#include "schema/limits.h"
#include "tests/fuzz/sample.h"

static void start(void)
{
    FUZZ_SEED_TEXTS("span check* > 200ms, call slow*, none\fcheckout", "call\fslow \xff",
                    "counter s.total on [ab] > 1.5ms/s, counter s.* < 90%, counter *.change > 1k/s",
                    "counter memory.available < 1GiB, counter vm.major_fault > 2M");
}

static void check(const tmk_firing *firing, G_GNUC_UNUSED void *data)
{
    const char *const texts[] = {firing->rule, firing->suppressed ? "" : firing->detail};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_assert(g_utf8_validate(texts[i], -1, NULL) &&
                 strlen(texts[i]) <= TMK_MAX_TRIGGER_TEXT_BYTES);
    }
}

static void show(tmk_triggers *triggers, const char *name, int64_t step)
{
    int64_t now_ns = (step + 1) * 25 * TMK_SECOND;
    g_autoptr(tmk_layout) layout = sample_layout();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    frame->ts = now_ns;
    frame->tile_flags[0] = step == 2 ? TMK_TILE_BASELINE : 0;
    tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = step == 3 ? INT64_MAX : step * TMK_SECOND});
    tmk_frame_set(frame, 0, 1, (tmk_cell){.real = (double)step / 2});
    tmk_frame_set(frame, 1, 2, (tmk_cell){.integer = step % 2 ? INT64_MIN : 1000000});
    tmk_triggers_see_frame(triggers, frame);
    tmk_trace_span span = {.id = step / 3, .ts = 1, .dur = now_ns, .name.text = name};
    span.state = (uint32_t)(step + 1) % (TMK_TRACE_UNFINISHED + 1);
    tmk_triggers_see_span(triggers, &span, now_ns);
    tmk_trace_event call = {
        .ts = now_ns, .class_name.text = TMK_TRIGGER_CATEGORY, .name.text = name};
    tmk_triggers_see_event(triggers, &call);
}

static void run(const uint8_t *data, size_t size)
{
    g_auto(GStrv) parts = fuzz_parts(data, size, 2);
    g_autoptr(tmk_triggers) triggers = tmk_triggers_new(check, NULL);
    for (int64_t step = 0; step < 5; step++) {
        g_autoptr(GError) error = NULL;
        if (step % 3 == 0) { /* The second time, they carry on. */
            GPtrArray *rules = tmk_trigger_rules_parse(parts[0], &error);
            if (!fuzz_outcome(rules != NULL, &error)) {
                return;
            }
            tmk_triggers_set(triggers, rules, TMK_MINUTE, 0);
        }
        show(triggers, parts[1], step);
    }
}

const fuzz_target fuzz_triggers = {.name = "triggers", .start = start, .run = run};
