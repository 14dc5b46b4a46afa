/* Many threads write while a reader drains. These are the tests for ThreadSanitizer. */
#include "tests/unit/sdk/listener.h"

#include "sdk/thread.h"

#include <pthread.h>
#include <unistd.h>

enum {
    THREADS = 8,
    ROUNDS = 20000,
    WRITTEN = THREADS * ROUNDS * 2,
    CLOCK_ERROR_NS = 10000 /* Far more than a TSC stamp strays, unless the clock is being slewed. */
};

static int running;
static bool waits_for_room;

/* Each round is an inner span in an outer one, with the true times as arguments. */
static gpointer write_rounds(gpointer index)
{
    g_autofree char *padding = g_strnfill(3000, 'x');
    for (int round = 0; round < ROUNDS; round++) {
        if (waits_for_room) {
            tmk_wait_for_room(PATIENCE_MS);
        }
        int64_t before = boot_ns();
        TMK_SPAN_AS(outer, "test", "outer");
        TMK_SPAN_AS(inner, "test", "inner");
        int64_t during = boot_ns();
        TMK_SPAN_ARGS(inner, tmk_arg_int("thread", GPOINTER_TO_INT(index)),
                      tmk_arg_int("order", 2 * round), tmk_arg_int("parent", outer));
        TMK_SPAN_ARGS(outer, tmk_arg_int("thread", GPOINTER_TO_INT(index)),
                      tmk_arg_int("order", 2 * round + 1), tmk_arg_int("parent", 0));
        const tmk_arg facts[] = {tmk_arg_int("tid", gettid()), tmk_arg_int("before", before),
                                 tmk_arg_int("during", during),
                                 tmk_arg_string("padding", round % 500 == 0 ? padding : "")};
        tmk_span_add_args(inner, facts, G_N_ELEMENTS(facts));
        tmk_span_add_args(outer, facts, G_N_ELEMENTS(facts));
    }
    __atomic_sub_fetch(&running, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

typedef struct {
    uint64_t delivered, dropped;
    int64_t next_order[THREADS];
    tmk_trace_span previous[THREADS];
} ledger;

static void check_span(const tmk_trace_span *span, void *data)
{
    ledger *book = data;
    assert_int_equal(span->arg_count, 7);
    int64_t thread = span->args[0].value.integer;
    int64_t order = span->args[1].value.integer;
    assert_in_range(order, book->next_order[thread], 2 * ROUNDS);
    assert_string_equal(span->name.text, order % 2 == 0 ? "inner" : "outer");
    assert_int_equal(span->parent_id, span->args[2].value.integer);
    assert_int_equal(span->tid, span->args[3].value.integer);
    assert_in_range(span->ts, span->args[4].value.integer - CLOCK_ERROR_NS,
                    span->args[5].value.integer + CLOCK_ERROR_NS);
    assert_true(span->ts + span->dur >= span->args[5].value.integer - CLOCK_ERROR_NS);
    assert_int_equal(strlen(span->args[6].value.string), order / 2 % 500 == 0 ? 3000 : 0);
    const tmk_trace_span *previous = &book->previous[thread];
    if (order % 2 == 1 && order == book->next_order[thread]) {
        assert_int_equal(previous->parent_id, span->id);
        assert_true(span->ts <= previous->ts);
        assert_true(previous->ts + previous->dur <= span->ts + span->dur);
    }
    book->previous[thread] = *span;
    book->next_order[thread] = order + 1;
    book->delivered++;
}

static void count_loss(const tmk_trace_loss *loss, void *data)
{
    assert_int_equal(loss->damaged + loss->records + loss->frames, 0);
    ((ledger *)data)->dropped += loss->spans;
}

static const tmk_trace_callbacks checks = {sizeof checks, .on_span = check_span,
                                           .on_loss = count_loss};

/* Reads both backends, and now and then replaces the tap, until the writers are done. */
static ledger run_writers(listener *agent, uint32_t backends, uint32_t size_kb)
{
    listener_listen(agent);
    assert_int_equal(init_for(agent, backends, size_kb), 0);
    listener_accept(agent);
    GThread *threads[THREADS];
    running = THREADS;
    for (int i = 0; i < THREADS; i++) {
        threads[i] = g_thread_new("writer", write_rounds, GINT_TO_POINTER(i));
    }
    ledger system = {0};
    ledger own = {0};
    for (int pass = 1, more = true; more; pass++) {
        more = __atomic_load_n(&running, __ATOMIC_SEQ_CST) > 0;
        more |= tmk_tap_drain(agent->tap, 50000, &checks, &system);
        tmk_tap_release(agent->tap);
        tmk_trace_take(&checks, &own);
        if (pass % 16 == 0) {
            listener_reattach(agent);
        }
    }
    for (int i = 0; i < THREADS; i++) {
        g_thread_join(threads[i]);
    }
    assert_int_equal(system.delivered + system.dropped, WRITTEN);
    assert_int_equal(system.dropped, tmk_dropped(TMK_BACKEND_SYSTEM));
    assert_int_equal(own.delivered + own.dropped, backends != TMK_BACKEND_SYSTEM ? WRITTEN : 0);
    return system;
}

static void writers_that_wait_for_room_lose_nothing(void **state)
{
    waits_for_room = true;
    assert_int_equal(run_writers(*state, TMK_BACKEND_SYSTEM, 1024).dropped, 0);
}

static void both_backends_account_for_every_span_when_full(void **state)
{
    waits_for_room = false;
    ledger system = run_writers(*state, TMK_BACKEND_SYSTEM | TMK_BACKEND_IN_PROCESS, 32);
    assert_in_range(system.dropped, 1, WRITTEN - 1);
}

static void *leave_one_open(void *barrier)
{
    tmk_span_begin("test", "left open");
    if (barrier != NULL) {
        pthread_barrier_wait(barrier);
    }
    TMK_SPAN("test", "short");
    return NULL;
}

static void thousands_of_short_threads_fit_in_a_small_buffer(void **state)
{
    assert_int_equal(init_for(*state, TMK_BACKEND_IN_PROCESS, 512), 0);
    for (int i = 0; i < 3000; i++) {
        g_thread_join(g_thread_new("short", leave_one_open, NULL));
    }
    tally seen = {0};
    tmk_trace_read(&tally_callbacks, &seen);
    assert_int_equal(seen.spans[TMK_TRACE_WHOLE], 3000);
    assert_int_equal(seen.spans[TMK_TRACE_UNFINISHED], 3000);
    assert_int_equal(seen.threads, 3000);
}

static void threads_past_the_lanes_are_counted_and_leave_room(void **state)
{
    enum {
        CROWD = 100 /* A buffer of 128 KB has 64 lanes. */
    };
    listener_start(*state, 128);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CROWD);
    GThread *threads[CROWD];
    for (int i = 0; i < CROWD; i++) {
        threads[i] = g_thread_new("crowd", leave_one_open, &barrier);
    }
    for (int i = 0; i < CROWD; i++) {
        g_thread_join(threads[i]);
    }
    tally seen = listener_drain(*state);
    assert_true(seen.loss.spans >= CROWD - 64);
    assert_int_equal(seen.spans[TMK_TRACE_WHOLE] + seen.spans[TMK_TRACE_UNFINISHED] +
                         seen.loss.spans,
                     2 * CROWD);
    assert_int_equal(tmk_wait_for_room(0), 0);
}

static gpointer record_until_told(gpointer unused)
{
    for (int i = 0; __atomic_load_n(&running, __ATOMIC_SEQ_CST) > 0; i++) {
        char category[16];
        g_snprintf(category, sizeof category, "c%d", i % 2000);
        TMK_SPAN("test", "racing");
        tmk_async_span span;
        tmk_async_begin(&span, category, category);
        TMK_INSTANT("test", category);
        tmk_async_end(&span, NULL, 0);
    }
    return unused;
}

static void starting_switching_and_stopping_race_with_writers(void **state)
{
    running = 1;
    GThread *threads[] = {g_thread_new("a", record_until_told, NULL),
                          g_thread_new("b", record_until_told, NULL)};
    for (int i = 0; i < 20; i++) {
        assert_int_equal(init_for(*state, TMK_BACKEND_SYSTEM | TMK_BACKEND_IN_PROCESS, 64), 0);
        tmk_set_categories(i % 2 == 0 ? "-c1*" : "-test");
        tally seen = {0};
        while (seen.spans[TMK_TRACE_WHOLE] == 0) {
            tmk_trace_read(&tally_callbacks, &seen);
        }
        assert_int_equal(seen.loss.damaged, 0);
        tmk_shutdown();
    }
    __atomic_store_n(&running, 0, __ATOMIC_SEQ_CST);
    g_thread_join(threads[0]);
    g_thread_join(threads[1]);
}

static void keep_thread(const tmk_trace_thread *thread, void *kept)
{
    assert_string_equal(thread->name, "veteran");
    assert_int_equal(thread->tid, gettid());
    g_array_append_val(kept, thread->ts);
}

static void record_some_chunks(const listener *agent, GArray *named_ts)
{
    for (int i = 0; i < 500; i++) {
        TMK_SPAN("test", "work");
    }
    const tmk_trace_callbacks callbacks = {.size = sizeof callbacks, .on_thread = keep_thread};
    assert_false(tmk_tap_drain(agent->tap, SIZE_MAX, &callbacks, named_ts));
    tmk_tap_release(agent->tap);
}

static void a_thread_that_records_repeats_its_name_once_an_hour(void **state)
{
    const int64_t minute_ns = INT64_C(60000000000);
    listener *agent = *state;
    listener_start(agent, 256);
    tmk_set_thread_name("veteran");
    listener_drain(agent);
    listener_reattach(agent); /* As a new agent, which has never heard the name. */
    g_autoptr(GArray) named_ts = g_array_new(false, false, sizeof(int64_t));

    tmk_sdk_self->greeting.record.value -= 50 * minute_ns; /* When it was last said. */
    record_some_chunks(agent, named_ts);
    assert_int_equal(named_ts->len, 0);

    tmk_sdk_self->greeting.record.value -= 10 * minute_ns;
    int64_t before = boot_ns();
    record_some_chunks(agent, named_ts);
    record_some_chunks(agent, named_ts);
    assert_int_equal(named_ts->len, 1);
    assert_in_range(g_array_index(named_ts, int64_t, 0), before - CLOCK_ERROR_NS, boot_ns());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        listener_test(writers_that_wait_for_room_lose_nothing),
        listener_test(both_backends_account_for_every_span_when_full),
        listener_test(thousands_of_short_threads_fit_in_a_small_buffer),
        listener_test(threads_past_the_lanes_are_counted_and_leave_room),
        listener_test(a_thread_that_records_repeats_its_name_once_an_hour),
        listener_test(starting_switching_and_stopping_race_with_writers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
