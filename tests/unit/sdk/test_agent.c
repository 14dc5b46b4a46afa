/* The system backend, through agents that die and programs that fork or are killed. */
#include "tests/unit/sdk/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_spans(int count)
{
    for (int i = 0; i < count; i++) {
        TMK_SPAN("test", "work");
    }
}

static void await_recording(bool wanted)
{
    for (int waited = 0; tmk_is_recording() != wanted; waited++) {
        assert_true(waited < PATIENCE_MS);
        g_usleep(1000);
    }
}

static void expect_success(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_late_or_restarted_agent_gets_what_was_not_released(void **state)
{
    listener *agent = *state;
    assert_int_equal(init_for(agent, TMK_BACKEND_SYSTEM, 0), 0);
    write_spans(70);
    assert_false(tmk_is_recording());
    assert_int_equal(tmk_flush(1), -ETIMEDOUT);
    listener_listen(agent);
    listener_accept(agent);
    await_recording(true);
    assert_int_equal(listener_drain(agent).spans[TMK_TRACE_WHOLE], 70);
    write_spans(100);
    tmk_tap_drain(agent->tap, SIZE_MAX, NULL, NULL);
    listener_die(agent);
    await_recording(false);
    write_spans(5);
    listener_listen(agent);
    listener_accept(agent);
    tally seen = listener_drain(agent);
    assert_int_equal(seen.spans[TMK_TRACE_WHOLE], 105);
    assert_string_equal(seen.last_name, "work");
}

static void a_batch_in_doubt_comes_again_only_if_it_was_lost(void **state)
{
    listener *agent = *state;
    listener_start(agent, 8);
    const uint8_t token[TMK_TAP_TOKEN_BYTES] = "batch 7";
    for (int kept = 0; kept < 2; kept++) {
        write_spans(1000);
        tmk_tap_drain(agent->tap, SIZE_MAX, NULL, NULL);
        tmk_tap_prepare(agent->tap, token);
        write_spans(3);
        tmk_tap_drain(agent->tap, SIZE_MAX, NULL, NULL);
        listener_reattach(agent);
        uint8_t found[TMK_TAP_TOKEN_BYTES];
        assert_true(tmk_tap_in_doubt(agent->tap, found));
        assert_memory_equal(found, token, sizeof token);
        tmk_tap_settle(agent->tap, kept);
        tally seen = listener_drain(agent);
        assert_int_equal(seen.spans[TMK_TRACE_WHOLE] + seen.loss.spans, kept ? 3 : 1003);
        listener_reattach(agent);
        assert_false(tmk_tap_in_doubt(agent->tap, found));
    }
}

static void count_span(const tmk_trace_span *span, void *total)
{
    (void)span;
    ++*(uint64_t *)total;
}

static void count_drops(const tmk_trace_loss *loss, void *total)
{
    *(uint64_t *)total += loss->spans + loss->damaged;
}

/* One round of an agent whose store is a single number. A batch is named by the total after it. */
static void keep_a_batch(tmk_tap *tap, uint64_t *stored)
{
    static const tmk_trace_callbacks callbacks = {sizeof callbacks, .on_span = count_span,
                                                  .on_loss = count_drops};
    uint64_t token[TMK_TAP_TOKEN_BYTES / sizeof(uint64_t)] = {0};
    uint64_t total = __atomic_load_n(stored, __ATOMIC_SEQ_CST);
    if (tmk_tap_in_doubt(tap, (uint8_t *)token)) {
        tmk_tap_settle(tap, token[0] == total);
    }
    tmk_tap_drain(tap, SIZE_MAX, &callbacks, &total);
    token[0] = total;
    tmk_tap_prepare(tap, (uint8_t *)token);
    __atomic_store_n(stored, total, __ATOMIC_SEQ_CST);
    tmk_tap_release(tap);
}

static void agents_killed_at_any_moment_neither_lose_nor_repeat(void **state)
{
    listener *agent = *state;
    listener_start(agent, 64);
    uint64_t *stored =
        mmap(NULL, sizeof *stored, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t written = 0;
    for (int round = 0; round < 60; round++) {
        uint64_t before = *stored;
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            for (listener_reattach(agent);;) {
                keep_a_batch(agent->tap, stored);
            }
        }
        for (; __atomic_load_n(stored, __ATOMIC_SEQ_CST) < before + 3000; written++) {
            write_spans(1);
        }
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    listener_reattach(agent);
    keep_a_batch(agent->tap, stored);
    assert_int_equal(*stored, written);
    munmap(stored, sizeof *stored);
}

static gpointer flush(gpointer result)
{
    g_atomic_int_set((int *)result, tmk_flush(PATIENCE_MS));
    return NULL;
}

static void a_flush_returns_once_all_before_it_is_released(void **state)
{
    listener *agent = *state;
    listener_start(agent, 0);
    write_spans(1000);
    int result = 1;
    GThread *thread = g_thread_new("flush", flush, &result);
    tally seen = {0};
    while (g_atomic_int_get(&result) == 1) { /* The tap never catches up. */
        write_spans(60);
        assert_true(tmk_tap_drain(agent->tap, 1, &tally_callbacks, &seen));
        tmk_tap_release(agent->tap);
        g_usleep(1000);
    }
    g_thread_join(thread);
    assert_int_equal(result, 0);
    assert_true(seen.spans[TMK_TRACE_WHOLE] >= 1000);
}

static void the_end_of_a_span_shown_open_is_never_dropped(void **state)
{
    listener *agent = *state;
    listener_start(agent, 4);
    tmk_async_span async;
    tmk_async_begin(&async, "test", "long async");
    int64_t span = tmk_span_begin("test", "long");
    g_usleep(110000);
    tally open = {0};
    tmk_tap_visit_open(agent->tap, &tally_callbacks, &open);
    assert_int_equal(open.spans[TMK_TRACE_OPEN], 2);
    write_spans(500);
    tmk_async_end(&async, NULL, 0);
    tmk_span_end(span);
    write_spans(500);
    tally lost = {0};
    tmk_tap_drain(agent->tap, SIZE_MAX, &tally_callbacks, &lost);
    assert_true(lost.loss.spans > 500 && lost.spans[TMK_TRACE_ENDED] == 2);
    listener_reattach(agent);
    tally seen = {0};
    tmk_tap_drain(agent->tap, 80, &tally_callbacks, &seen);
    assert_true(seen.last_span.id == span && seen.last_span.ts == open.last_span.ts);
    assert_true(seen.spans[TMK_TRACE_ENDED] == 2 && seen.last_span.dur >= 100000000);
    assert_int_equal(listener_drain(agent).spans[TMK_TRACE_WHOLE] + seen.loss.spans, 1000);
    listener_reattach(agent);
    assert_int_equal(listener_drain(agent).spans[TMK_TRACE_ENDED], 0);
}

typedef struct {
    GHashTable *ids;
    int64_t lowest, highest;
} id_set;

static void note_id(const tmk_trace_span *span, void *data)
{
    id_set *set = data;
    assert_true(g_hash_table_add(set->ids, GSIZE_TO_POINTER(span->id)));
    set->lowest = MIN(set->lowest, span->id);
    set->highest = MAX(set->highest, span->id);
}

/* The kill lands anywhere in the library. Each span begun must come once: no gap and no double. */
static void what_a_killed_program_wrote_is_collected(void **state)
{
    listener *agent = *state;
    listener_listen(agent);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            init_for(agent, TMK_BACKEND_SYSTEM, 0);
            tmk_span_begin("test", "never ends");
            write_spans(30000);
            pause();
        }
        listener_accept(agent);
        for (int64_t end = boot_ns() + PATIENCE_MS * INT64_C(1000000);
             tmk_tap_used_bytes(agent->tap) < 8192;) {
            assert_true(boot_ns() < end);
        }
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        listener_await_close(agent);
        id_set set = {g_hash_table_new(NULL, NULL), INT64_MAX, 0};
        const tmk_trace_callbacks callbacks = {sizeof callbacks, .on_span = note_id};
        assert_false(tmk_tap_drain(agent->tap, SIZE_MAX, &callbacks, &set));
        tmk_tap_finish(agent->tap, &callbacks, &set);
        uint64_t last = set.highest - tmk_tap_origin(agent->tap)->id_base;
        assert_int_equal(set.lowest, tmk_tap_origin(agent->tap)->id_base + 1);
        assert_int_equal(g_hash_table_size(set.ids),
                         last - last / 4096); /* Multiples are unused. */
        g_hash_table_unref(set.ids);
    }
}

static void a_forked_child_has_a_recording_of_its_own(void **state)
{
    listener *agent = *state;
    listener_start(agent, 0);
    uint64_t parent_base = tmk_tap_origin(agent->tap)->id_base;
    int64_t inherited = tmk_span_begin("test", "parent");
    write_spans(1);
    pid_t child = fork();
    if (child == 0) {
        tmk_span_end(inherited);
        write_spans(7);
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    expect_success(child);
    tmk_span_end(inherited);
    assert_int_equal(listener_drain(agent).last_span.id, inherited);
    tmk_shutdown();
    listener_await_close(agent);

    listener_accept(agent);
    listener_await_close(agent);
    assert_int_equal(tmk_tap_origin(agent->tap)->pid, child);
    assert_int_not_equal(tmk_tap_origin(agent->tap)->id_base, parent_base);
    tally seen = listener_drain(agent);
    assert_int_equal(seen.spans[TMK_TRACE_WHOLE], 7);
    assert_true(seen.last_span.tid == child && seen.last_span.parent_id == 0);
    assert_string_equal(seen.last_name, "work");
}

static void descriptors_that_the_program_reused_are_left_alone(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        close(STDIN_FILENO);
        bool good = init_for(*state, TMK_BACKEND_SYSTEM, 0) == 0;
        int null = open("/dev/null", O_RDONLY);
        for (int number = 3; number < 64; number++) {
            dup2(null, number);
        }
        write_spans(1);
        tmk_shutdown();
        for (int number = 3; number < 64; number++) {
            good &= fcntl(number, F_GETFD) >= 0;
        }
        _exit(!good);
    }
    expect_success(child);
}

static void no_room_for_a_buffer_is_an_error_and_no_signal(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
        bool refused = init_for(*state, TMK_BACKEND_SYSTEM, 0) == -EFBIG;
        _exit(!refused || tmk_span_begin("test", "off") != 0);
    }
    expect_success(child);
}

/* Memory that is first touched while recording could only fail with SIGBUS. */
static void memory_that_cannot_be_reserved_is_an_error_at_the_start(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        struct sock_filter code[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fallocate, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSPC),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){G_N_ELEMENTS(code), code});
        bool refused = init_for(*state, TMK_BACKEND_SYSTEM, 0) == -ENOSPC;
        _exit(!refused || tmk_span_begin("test", "off") != 0);
    }
    expect_success(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        listener_test(a_late_or_restarted_agent_gets_what_was_not_released),
        listener_test(a_batch_in_doubt_comes_again_only_if_it_was_lost),
        listener_test(agents_killed_at_any_moment_neither_lose_nor_repeat),
        listener_test(a_flush_returns_once_all_before_it_is_released),
        listener_test(the_end_of_a_span_shown_open_is_never_dropped),
        listener_test(what_a_killed_program_wrote_is_collected),
        listener_test(a_forked_child_has_a_recording_of_its_own),
        listener_test(descriptors_that_the_program_reused_are_left_alone),
        listener_test(no_room_for_a_buffer_is_an_error_and_no_signal),
        listener_test(memory_that_cannot_be_reserved_is_an_error_at_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
