#include "agent/timeline/processes.h"
#include "tests/unit/agent/rig.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <unistd.h>

#define NOW_NS (1000 * TMK_SECOND)

typedef struct {
    const char *proc;
    tmk_timeline *block;
    tmk_processes *table;
} watch;

static void clear_watch(watch *self)
{
    tmk_processes_free(self->table);
    tmk_timeline_free(self->block);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(watch, clear_watch)

static void never_full(void *data)
{
    (void)data;
    fail();
}

static void scan(watch *self, int64_t now_ns)
{
    assert_true(tmk_processes_scan(self->table, false, now_ns, NULL));
    tmk_processes_report_open(self->table, false);
}

static watch start_watching(const rig *with)
{
    watch self = {.proc = with->folder, .block = tmk_timeline_new()};
    self.table = tmk_processes_new(self.proc, 42, self.block, never_full, NULL);
    scan(&self, NOW_NS);
    return self;
}

typedef struct {
    int pid, parent;
    const char *name;
    int64_t start_ns;
    char state;
    int threads, flags;
} facts;

static void put(const char *proc, facts process)
{
    g_autofree char *folder = g_strdup_printf("%s/%d", proc, process.pid);
    g_autofree char *path = g_build_filename(folder, "stat", NULL);
    g_autofree char *text = g_strdup_printf(
        "%d (%s) %c %d 1 1 0 -1 %d 0 0 0 0 0 0 0 0 20 0 %d 0 %ld 1000 10 18446744073709551615\n",
        process.pid, process.name, process.state != 0 ? process.state : 'S', process.parent,
        process.flags, MAX(process.threads, 1),
        (long)(process.start_ns / (TMK_SECOND / sysconf(_SC_CLK_TCK))));
    g_mkdir(folder, 0700);
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void take_away(const char *proc, int pid)
{
    g_autofree char *folder = g_strdup_printf("%s/%d", proc, pid);
    g_autofree char *path = g_build_filename(folder, "stat", NULL);
    assert_int_equal(g_unlink(path) | g_rmdir(folder), 0);
}

#define HAPPEN(self, kind, process, after_ms, ...)                                                 \
    tmk_processes_apply((self)->table, &(tmk_process_event){.change = TMK_PROCESS_##kind,          \
                                                            .pid = (process),                      \
                                                            .ts = NOW_NS + (after_ms)*TMK_MS,      \
                                                            __VA_ARGS__})

static int count_spans(const watch *self, int pid)
{
    int count = 0;
    for (size_t row = 0; row < tmk_timeline_rows(self->block, TMK_SPANS); row++) {
        tmk_span_record span;
        tmk_timeline_get(self->block, TMK_SPANS, row, &span);
        count += span.pid == pid;
    }
    return count;
}

/* The span that was reported for the pid in that place, from 0. */
static tmk_span_record span_of(const watch *self, int pid, int place)
{
    tmk_span_record span = {0};
    for (size_t row = 0; row < tmk_timeline_rows(self->block, TMK_SPANS); row++) {
        tmk_timeline_get(self->block, TMK_SPANS, row, &span);
        if (span.pid == pid && place-- == 0) {
            return span;
        }
    }
    fail_msg("too few spans of pid %d", pid);
    return span;
}

#define assert_text(self, index, text)                                                             \
    assert_string_equal(tmk_timeline_text((self)->block, index), text)

static void a_short_process_is_one_whole_span_with_its_name_parent_and_exit(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 10, .name = "sh"});
    g_auto(watch) self = start_watching(with);
    HAPPEN(&self, FORK, 11, 1, .parent = 10);
    HAPPEN(&self, EXEC_NAME, 11, 1, .name = "false");
    HAPPEN(&self, EXEC, 11, 1, );
    HAPPEN(&self, EXIT, 11, 2, .status = 3 << 8);
    tmk_processes_reap(self.table);
    tmk_processes_report_open(self.table, false);

    assert_int_equal(count_spans(&self, 10), 1);
    assert_int_equal(count_spans(&self, 11), 1);
    tmk_span_record span = span_of(&self, 11, 0);
    assert_int_equal(span.state, TMK_SPAN_WHOLE);
    assert_int_equal(span.kind, TMK_SPAN_PROCESS);
    assert_int_equal(span.dur, TMK_MS);
    assert_int_equal(span.parent_id, span_of(&self, 10, 0).id);
    assert_text(&self, span.name, "false");
    assert_text(&self, span.args, "{\"ppid\":10,\"exit_code\":3}");
}

static void a_name_that_was_missed_is_said_to_be(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 10, .name = "sh"});
    g_auto(watch) self = start_watching(with);
    HAPPEN(&self, FORK, 11, 1, .parent = 10);
    HAPPEN(&self, EXEC, 11, 1, );
    HAPPEN(&self, EXIT, 11, 2, .status = SIGKILL);
    tmk_processes_reap(self.table);
    assert_text(&self, span_of(&self, 11, 0).args,
                "{\"ppid\":10,\"signal\":9,\"name_unseen\":true}");
}

static void a_restarted_agent_gives_a_running_process_the_same_id(void **state)
{
    const rig *with = *state;
    g_auto(watch) first = start_watching(with);
    /* The kernel's start time falls in an earlier tick than its event. */
    put(with->folder, (facts){.pid = 11, .name = "server", .start_ns = NOW_NS + 9 * TMK_MS});
    HAPPEN(&first, FORK, 11, 12, .parent = 1);
    tmk_processes_report_open(first.table, false);
    assert_int_equal(span_of(&first, 11, 0).state, TMK_SPAN_OPEN);

    g_auto(watch) second = start_watching(with);
    take_away(with->folder, 11);
    HAPPEN(&second, EXIT, 11, 500, );
    tmk_processes_reap(second.table);
    assert_int_equal(span_of(&second, 11, 0).id, span_of(&first, 11, 0).id);
    assert_int_equal(span_of(&second, 11, 1).id, span_of(&first, 11, 0).id);
    assert_int_equal(span_of(&second, 11, 1).state, TMK_SPAN_ENDED);
}

static void a_process_that_both_a_scan_and_an_event_tell_of_appears_once(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 11, .name = "job", .start_ns = NOW_NS});
    g_auto(watch) self = start_watching(with);
    HAPPEN(&self, FORK, 11, 1, .parent = 1);
    put(with->folder, (facts){.pid = 11, .name = "job", .start_ns = NOW_NS, .state = 'Z'});
    HAPPEN(&self, EXIT, 11, 5, );
    tmk_processes_reap(self.table);
    scan(&self, NOW_NS + TMK_SECOND);
    assert_int_equal(count_spans(&self, 11), 2);
    assert_int_equal(span_of(&self, 11, 0).id, span_of(&self, 11, 1).id);
    assert_int_equal(span_of(&self, 11, 1).dur, 4 * TMK_MS);
}

static void a_process_lives_until_its_last_thread_exits(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 11, .name = "jvm", .start_ns = NOW_NS, .threads = 3});
    g_auto(watch) self = start_watching(with);
    HAPPEN(&self, THREAD_EXIT, 11, 1, );
    put(with->folder,
        (facts){.pid = 11, .name = "jvm", .start_ns = NOW_NS, .state = 'Z', .threads = 2});
    HAPPEN(&self, EXIT, 11, 2, );
    tmk_processes_reap(self.table);
    assert_int_equal(count_spans(&self, 11), 1);

    take_away(with->folder, 11);
    HAPPEN(&self, THREAD_EXIT, 11, 70, .status = 1 << 8);
    tmk_processes_reap(self.table);
    assert_int_equal(span_of(&self, 11, 1).dur, 70 * TMK_MS);
    assert_text(&self, span_of(&self, 11, 1).args, "{\"ppid\":0,\"exit_code\":1}");
}

static void a_process_that_is_found_without_its_main_thread_ends_too(void **state)
{
    const rig *with = *state;
    put(with->folder,
        (facts){.pid = 11, .name = "jvm", .start_ns = NOW_NS, .state = 'Z', .threads = 2});
    g_auto(watch) self = start_watching(with);
    take_away(with->folder, 11);
    HAPPEN(&self, THREAD_EXIT, 11, 70, );
    tmk_processes_reap(self.table);
    assert_int_equal(span_of(&self, 11, 1).dur, 70 * TMK_MS);
}

static void an_exec_by_another_thread_does_not_end_the_process(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 11, .name = "old", .threads = 2});
    g_auto(watch) self = start_watching(with);
    put(with->folder, (facts){.pid = 11, .name = "new"});
    HAPPEN(&self, EXIT, 11, 1, );
    HAPPEN(&self, EXEC, 11, 2, );
    tmk_processes_reap(self.table);
    tmk_processes_report_open(self.table, false);
    assert_int_equal(span_of(&self, 11, 1).state, TMK_SPAN_OPEN);
    assert_text(&self, span_of(&self, 11, 1).name, "new");
}

static void kernel_threads_are_no_processes_but_the_programs_that_they_start_are(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 2, .name = "kthreadd", .flags = 0x00208040});
    g_auto(watch) self = start_watching(with);
    HAPPEN(&self, FORK, 11, 1, .parent = 2);
    HAPPEN(&self, FORK, 12, 1, .parent = 2);
    HAPPEN(&self, EXEC_NAME, 12, 2, .name = "modprobe");
    HAPPEN(&self, EXEC, 12, 2, );
    tmk_processes_report_open(self.table, true);
    assert_int_equal(count_spans(&self, 2) + count_spans(&self, 11), 0);
    assert_int_equal(span_of(&self, 12, 0).parent_id, 0);
}

static void polling_tells_a_reused_pid_from_its_earlier_owner(void **state)
{
    const rig *with = *state;
    put(with->folder, (facts){.pid = 11, .name = "first", .start_ns = NOW_NS - TMK_SECOND});
    g_auto(watch) self = start_watching(with);
    put(with->folder, (facts){.pid = 11, .name = "second", .start_ns = NOW_NS + 500 * TMK_MS});
    scan(&self, NOW_NS + TMK_SECOND);
    assert_int_equal(span_of(&self, 11, 1).state, TMK_SPAN_ENDED);
    assert_text(&self, span_of(&self, 11, 1).args, "{\"ppid\":0,\"end_unseen\":true}");
    assert_text(&self, span_of(&self, 11, 2).name, "second");
    assert_int_not_equal(span_of(&self, 11, 2).id, span_of(&self, 11, 0).id);
}

static void names_may_hold_parentheses_newlines_and_half_a_character(void **state)
{
    const rig *with = *state;
    const char *names[] = {"a) R 7 (b", ":-)\n(", "caf\xc3", ""};
    for (int i = 0; i < 4; i++) {
        put(with->folder, (facts){.pid = 20 - i, .parent = 17, .name = names[i]});
    }
    g_auto(watch) self = start_watching(with);
    for (int i = 0; i < 4; i++) {
        assert_text(&self, span_of(&self, 20 - i, 0).name, names[i]);
        assert_text(&self, span_of(&self, 20 - i, 0).args, "{\"ppid\":17}");
    }
    assert_int_equal(span_of(&self, 20, 0).parent_id, span_of(&self, 17, 0).id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_short_process_is_one_whole_span_with_its_name_parent_and_exit),
        rig_test(a_name_that_was_missed_is_said_to_be),
        rig_test(a_restarted_agent_gives_a_running_process_the_same_id),
        rig_test(a_process_that_both_a_scan_and_an_event_tell_of_appears_once),
        rig_test(a_process_lives_until_its_last_thread_exits),
        rig_test(a_process_that_is_found_without_its_main_thread_ends_too),
        rig_test(an_exec_by_another_thread_does_not_end_the_process),
        rig_test(kernel_threads_are_no_processes_but_the_programs_that_they_start_are),
        rig_test(polling_tells_a_reused_pid_from_its_earlier_owner),
        rig_test(names_may_hold_parentheses_newlines_and_half_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
