/* span_time and span_states, against a simulated CPU whose every tick is known. */
#include "base/clock.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

enum {
    THREADS = 3,
    TICKS = 3000,
    SPANS = 60 /* On each host. */
};

typedef enum {
    RUNNING,
    PREEMPTED,
    BLOCKED
} state_of_thread;

typedef struct {
    uint8_t states[THREADS][TICKS];
    int owner[TICKS]; /* Or -1. */
} simulation;

static const char *const comms[THREADS] = {"ant", "bee", "cat"};

static int pick_runnable(GRand *random, const bool *blocked)
{
    int first = g_rand_int_range(random, 0, THREADS);
    for (int i = 0; i < THREADS; i++) {
        if (!blocked[(first + i) % THREADS]) {
            return (first + i) % THREADS;
        }
    }
    return -1;
}

static void simulate(GRand *random, simulation *cpu)
{
    bool blocked[THREADS] = {0};
    for (int tick = 0, owner = -1; tick < TICKS; tick++) {
        for (int thread = 0; thread < THREADS; thread++) {
            blocked[thread] =
                blocked[thread] ? !one_in(random, 12) : thread == owner && one_in(random, 9);
        }
        if (owner < 0 || blocked[owner] || one_in(random, 7)) {
            owner = pick_runnable(random, blocked);
        }
        cpu->owner[tick] = owner;
        for (int thread = 0; thread < THREADS; thread++) {
            cpu->states[thread][tick] = thread == owner   ? RUNNING
                                        : blocked[thread] ? BLOCKED
                                                          : PREEMPTED;
        }
    }
}

static void add_slice(tmk_timeline *block, const simulation *cpu, int first, int end)
{
    int thread = cpu->owner[first];
    const uint8_t *states = cpu->states[thread];
    int runnable = first;
    while (runnable > 0 && states[runnable - 1] == PREEMPTED) {
        runnable--;
    }
    bool was_woken = runnable > 0 && states[runnable - 1] == BLOCKED;
    bool blocks = end < TICKS && states[end] == BLOCKED;
    tmk_sched_record slice = {.ts = first * TMK_MS,
                              .dur = (end - first) * TMK_MS,
                              .tid = thread + 1,
                              .comm = tmk_timeline_intern(block, comms[thread]),
                              .preempted = !blocks,
                              .blocked_in = tmk_timeline_intern(block, blocks ? "futex" : NULL),
                              .queued_ns = was_woken ? (first - runnable) * TMK_MS : -1,
                              .faults = -1};
    tmk_timeline_add(block, TMK_SCHED, &slice);
}

/* In several batches, so that spans cross from one to the next. */
static void store_schedule(scratch_store *store, const char *host, const simulation *cpu)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    for (int first = 0, end = 1; end <= TICKS; end++) {
        if (end == TICKS || cpu->owner[end] != cpu->owner[first]) {
            if (cpu->owner[first] >= 0) {
                add_slice(block, cpu, first, end);
            }
            first = end;
        }
        if (end % 500 == 0) {
            scratch_store_add_block(store, host, (uint64_t)end, block);
            tmk_timeline_clear(block);
        }
    }
}

/* Appends its id, its ticks in each state, and those for which "ant" kept it waiting. */
static void add_span(tmk_timeline *block, GRand *random, const simulation *cpu, int64_t id,
                     GString *expected)
{
    int first;
    int last;
    do {
        first = g_rand_int_range(random, 0, TICKS - 200);
        last = first + g_rand_int_range(random, 0, 200);
    } while (cpu->owner[first] < 0 || cpu->owner[first] != cpu->owner[last]);
    int thread = cpu->owner[first];
    int ticks[3] = {0};
    int behind_ant = 0;
    for (int tick = first; tick <= last; tick++) {
        ticks[cpu->states[thread][tick]]++;
        behind_ant += cpu->states[thread][tick] == PREEMPTED && cpu->owner[tick] == 0;
    }
    tmk_span_record span = {
        .id = id, .ts = first * TMK_MS, .dur = (last + 1 - first) * TMK_MS, .tid = thread + 1};
    tmk_timeline_add(block, TMK_SPANS, &span);
    g_string_append_printf(expected, "%s%" PRId64 ",%d,%d,%d,0,%d,%d",
                           expected->len > 0 ? "; " : "", id, ticks[RUNNING], ticks[PREEMPTED],
                           ticks[BLOCKED], behind_ant, ticks[BLOCKED]);
}

static void every_tick_of_a_span_is_put_down_to_its_state(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(history_seed());
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int host = 0; host < 2; host++) {
        g_autofree simulation *cpu = g_new(simulation, 1);
        g_autoptr(tmk_timeline) spans = tmk_timeline_new();
        simulate(random, cpu);
        store_schedule(store, host == 0 ? "a" : "b", cpu);
        for (int i = 1; i <= SPANS; i++) {
            add_span(spans, random, cpu, host * SPANS + i, expected);
        }
        scratch_store_add_block(store, host == 0 ? "a" : "b", 1, spans);
    }
    static const char sql[] =
        "SELECT id, running_ns / 1000000, preempted_ns / 1000000, blocked_ns / 1000000, unknown_ns,"
        " (SELECT ifnull(sum(dur), 0) FROM span_states(id) WHERE preempted_by = 'ant') / 1000000,"
        " (SELECT ifnull(sum(dur), 0) FROM span_states(id) WHERE blocked_in = 'futex') / 1000000"
        " FROM spans, span_time(id) ORDER BY id";
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, sql, expected->str);
    scratch_store_tidy(store);
    assert_answer(engine, sql, expected->str);
}

static void only_a_sync_span_that_has_ended_has_states(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    const tmk_span_record spans[] = {
        {.id = 1, .ts = 10, .dur = 5, .tid = 7},
        {.id = 2, .ts = 10, .dur = 5, .tid = 7, .kind = TMK_SPAN_ASYNC},
        {.id = 3, .ts = 10, .dur = 5, .tid = 8},
        {.id = 4, .ts = 10, .tid = 7, .state = TMK_SPAN_OPEN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
        tmk_timeline_add(block, TMK_SPANS, &spans[i]);
    }
    tmk_timeline_add(block, TMK_SCHED, &(tmk_sched_record){.dur = 100, .tid = 7});
    scratch_store_add_block(store, "a", 1, block);
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine,
                  "SELECT value, running_ns, unknown_ns FROM json_each('[1, 2, 3, 4, 5, null]')"
                  " LEFT JOIN span_time(value)",
                  "1,5,0; 2,0,5; 3,0,5; 4,NULL,NULL; 5,NULL,NULL; NULL,NULL,NULL");
    assert_answer(engine, "SELECT ts, dur, state FROM span_states(2)", "10,5,'unknown'");
    assert_refused(engine, "SELECT * FROM span_time", "give the argument 'span_id'");
    assert_refused(engine, "SELECT * FROM span_states('commit')", "'commit' is not a whole number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tick_of_a_span_is_put_down_to_its_state),
        cmocka_unit_test(only_a_sync_span_that_has_ended_has_states),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
