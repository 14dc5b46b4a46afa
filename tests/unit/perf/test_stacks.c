/* Stacks as other kernels and machines have them, against a made-up list of symbols. */
#include "perf/stacks.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>
#include <inttypes.h>

#define FIRST_ADDRESS UINT64_C(0xffff800008010000)

enum {
    FUNCTION_BYTES = 0x100
};

static tmk_stacks *load(const char *symbols, GError **error)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    assert_true(g_file_set_contents_full(path, symbols, -1, 0, 0600, NULL));
    tmk_stacks *stacks = tmk_stacks_load(path, error);
    g_unlink(path);
    return stacks;
}

/* Gives each frame a function, listed in falling order as a module's may be. Each frame is its
 * function's very end, and one more function lies just before them all. */
static char *explain(const char *stack)
{
    g_auto(GStrv) names = g_strsplit(stack, " ", -1);
    g_autoptr(GString) symbols = g_string_new("0000000000000000 A fixed_percpu_data\n");
    uint64_t frames[16];
    size_t count = g_strv_length(names);
    g_string_append_printf(symbols, "%" PRIx64 " T _etext\n", FIRST_ADDRESS + FUNCTION_BYTES);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = FIRST_ADDRESS - i * FUNCTION_BYTES;
        g_string_append_printf(symbols, "%" PRIx64 " t %s\n", start, names[i]);
        frames[i] = start + FUNCTION_BYTES;
    }
    g_string_append_printf(symbols, "%" PRIx64 " T __x64_sys_sync\n",
                           FIRST_ADDRESS - count * FUNCTION_BYTES);
    g_autoptr(tmk_stacks) stacks = load(symbols->str, NULL);
    tmk_blocking blocking = tmk_stacks_explain(stacks, frames, count);
    return g_strdup_printf("%s/%s", blocking.in != NULL ? blocking.in : "",
                           blocking.on != NULL ? blocking.on : "");
}

static void the_most_telling_frame_and_the_outermost_call_decide(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"schedule futex_wait_queue_me do_futex __arm64_sys_futex el0_svc", "futex/lock"},
        {"schedule __mutex_lock.constprop.0 do_fsync __arm64_sys_fdatasync", "fdatasync/disk"},
        {"schedule __mutex_lock.isra.9 path_openat __x64_sys_openat", "openat/lock"},
        {"schedule pipe_wait pipe_read vfs_read ksys_read do_syscall_64", "read/pipe"},
        {"schedule sk_wait_data __sys_recvfrom __do_sys_socketcall", "socketcall/network"},
        {"schedule xlog_grant_head_wait\t[xfs] ksys_write __x64_sys_write", "write/disk"},
        {"io_schedule filemap_fault handle_mm_fault do_mem_abort el0_da", "page fault/disk"},
        {"rwsem_down_read_slowpath do_user_addr_fault exc_page_fault", "page fault/memory"},
        {"io_schedule try_to_free_pages do_page_fault __x64_sys_read", "read/memory"},
        {"rwsem_down_write_slowpath ksys_mmap_pgoff do_syscall_64", "mmap/lock"},
        {"schedule do_signal_stop get_signal", "/stopped"},
        {"schedule proc_sys_read __cfi___x64_sys_read worker_thread", "/other"},
        {"__schedule do_task_dead do_exit __x64_sys_exit_group", "/"},
        {"", "/"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *found = explain(cases[i][0]);
        assert_string_equal(found, cases[i][1]);
    }
}

static void hidden_or_unreadable_symbols_are_explained(G_GNUC_UNUSED void **state)
{
    g_autoptr(GError) error = NULL;
    assert_null(load("0000000000000000 T _text\n0000000000000000 T __x64_sys_read\n\nx\n", &error));
    assert_contains(error->message, "CAP_SYSLOG");
    g_clear_error(&error);
    assert_null(tmk_stacks_load("/nonexistent/kallsyms", &error));
    assert_contains(error->message, "ProtectKernelTunables");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_telling_frame_and_the_outermost_call_decide),
        cmocka_unit_test(hidden_or_unreadable_symbols_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
