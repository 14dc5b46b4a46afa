#include "perf/stacks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAULT_ENTRIES "exc_page_fault do_user_addr_fault do_page_fault __do_page_fault do_mem_abort"

/* The first rule that any frame meets decides: a mutex under fsync is a wait for the disk. Names
 * change between kernels and compilers inline some, so each rule has several for one wait.
 * "sys_" stands for any entry to that system call. */
static const struct {
    const char *on, *functions;
} rules[] = {
    {NULL, "do_task_dead"},
    {"stopped", "do_signal_stop ptrace_stop do_freezer_trap do_jobctl_trap __refrigerator"},
    {"memory", "try_to_free_pages try_to_free_mem_cgroup_pages try_to_compact_pages do_swap_page "
               "mem_cgroup_handle_over_high __mem_cgroup_handle_over_high reclaim_throttle"},
    {"disk",
     "io_schedule io_schedule_timeout blk_io_schedule wait_for_completion_io submit_bio_wait "
     "wait_for_completion_io_timeout balance_dirty_pages wb_wait_for_completion vfs_fsync_range "
     "balance_dirty_pages_ratelimited balance_dirty_pages_ratelimited_flags jbd2_log_wait_commit "
     "jbd2_journal_commit_transaction jbd2__journal_start wait_transaction_locked ext4_sync_file "
     "xfs_file_fsync xfs_log_force xfs_log_force_seq xlog_grant_head_wait xfs_buf_iowait "
     "xfs_buf_lock btrfs_sync_file btrfs_commit_transaction wait_current_trans nfs_file_fsync "
     "sys_fsync sys_fdatasync sys_sync sys_syncfs sys_msync sys_sync_file_range sys_io_getevents"},
    {"memory", FAULT_ENTRIES " handle_mm_fault"},
    {"pipe", "pipe_read pipe_write anon_pipe_read anon_pipe_write fifo_pipe_read fifo_pipe_write "
             "pipe_wait pipe_wait_readable pipe_wait_writable fifo_open"},
    {"network",
     "sock_read_iter sock_write_iter sock_recvmsg sock_sendmsg sk_wait_data sk_stream_wait_memory "
     "sock_alloc_send_pskb unix_stream_read_generic __skb_wait_for_more_packets __lock_sock "
     "rpc_wait_bit_killable sys_accept sys_accept4 sys_connect sys_recvfrom sys_recvmsg "
     "sys_recvmmsg sys_sendto sys_sendmsg sys_sendmmsg"},
    {"child", "do_wait wait_for_vfork_done sys_wait4 sys_waitid sys_vfork kernel_clone _do_fork"},
    {"poll", "ep_poll do_epoll_wait do_sys_poll do_select core_sys_select io_cqring_wait sys_poll "
             "sys_ppoll sys_select sys_pselect6 sys_epoll_wait sys_epoll_pwait sys_epoll_pwait2"},
    {"lock", "do_futex futex_wait futex_lock_pi sys_futex sys_futex_wait sys_futex_waitv sys_flock "
             "fcntl_setlk do_lock_file_wait locks_lock_inode_wait do_semtimedop sys_semop "
             "sys_semtimedop __mutex_lock __mutex_lock_slowpath rwsem_down_read_slowpath "
             "rwsem_down_write_slowpath rwsem_down_read_failed rwsem_down_write_failed "
             "percpu_rwsem_wait rt_mutex_slowlock __down_common"},
    {"sleep", "do_nanosleep hrtimer_nanosleep sys_nanosleep sys_clock_nanosleep sys_pause "
              "sigsuspend sys_rt_sigsuspend sys_rt_sigtimedwait"},
    {"other", ""},
};

enum {
    LAST_RULE = G_N_ELEMENTS(rules) - 1
};

/* An entry that ends in a jump leaves no frame, so the functions that it jumps to count too. */
static const char *const call_prefixes[] = {
    "__x64_sys_", "__arm64_sys_", "__ia32_sys_", "__se_sys_", "__do_sys_", "__sys_", "ksys_"};

typedef struct {
    uint64_t start, end;
    const char *call; /* Or NULL. */
    unsigned rule;
} function;

struct tmk_stacks {
    GArray *functions; /* In order of address. */
};

/* From a function's name to one more than the index of its rule. The caller owns the result. */
static GHashTable *index_rules(void)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned rule = 0; rule < LAST_RULE; rule++) {
        g_autofree char **names = g_strsplit(rules[rule].functions, " ", -1);
        for (char **name = names; *name != NULL; name++) {
            g_hash_table_insert(index, *name, GUINT_TO_POINTER(rule + 1));
        }
    }
    return index;
}

static const char *call_entered_by(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(call_prefixes); i++) {
        if (g_str_has_prefix(name, call_prefixes[i])) {
            return name + strlen(call_prefixes[i]);
        }
    }
    return NULL;
}

static bool is_fault_entry(const char *name)
{
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    return strstr(" " FAULT_ENTRIES " ", word) != NULL;
}

static void keep_if_telling(tmk_stacks *stacks, GHashTable *index, uint64_t start, const char *name)
{
    const char *call = call_entered_by(name);
    unsigned found =
        GPOINTER_TO_UINT(g_hash_table_lookup(index, call != NULL ? call - strlen("sys_") : name));
    if (call == NULL && found != 0 && is_fault_entry(name)) {
        call = "page fault";
    } else if (g_strcmp0(call, "mmap_pgoff") == 0) {
        call = "mmap";
    }
    if (call != NULL || found != 0) {
        function kept = {start, start, g_intern_string(call), found != 0 ? found - 1 : LAST_RULE};
        g_array_append_val(stacks->functions, kept);
    }
}

/* A line is "ADDRESS TYPE NAME", perhaps with a compiler's suffix and a module. */
static void read_functions(tmk_stacks *stacks, FILE *file, GArray *starts)
{
    g_autoptr(GHashTable) index = index_rules();
    char line[1024];
    while (fgets(line, sizeof line, file) != NULL) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (strlen(rest) < 4 || strchr("tTwW", rest[1]) == NULL) {
            continue;
        }
        if (start == 0) {
            return;
        }
        char *name = rest + 3;
        name[strcspn(name, ".\t\n")] = '\0';
        g_array_append_val(starts, start);
        keep_if_telling(stacks, index, start, name);
    }
}

/* Also for functions, which begin with their address. */
static int compare_addresses(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left;
    uint64_t other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

/* A function ends where the next begins. Those of modules are listed in no order. */
static void find_ends(tmk_stacks *stacks, GArray *starts)
{
    g_array_sort(starts, compare_addresses);
    g_array_sort(stacks->functions, compare_addresses);
    guint next = 0;
    for (guint i = 0; i < stacks->functions->len; i++) {
        function *each = &g_array_index(stacks->functions, function, i);
        while (next + 1 < starts->len && g_array_index(starts, uint64_t, next) <= each->start) {
            next++;
        }
        each->end = g_array_index(starts, uint64_t, next);
    }
}

tmk_stacks *tmk_stacks_load(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        tmk_fail(error, TMK_FAILED_PRECONDITION,
                 "cannot read %s: %s; under systemd, set ProtectKernelTunables=no and grant "
                 "CAP_SYSLOG",
                 path, g_strerror(errno));
        return NULL;
    }
    g_autoptr(tmk_stacks) stacks = g_new(tmk_stacks, 1);
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));
    stacks->functions = g_array_new(false, false, sizeof(function));
    read_functions(stacks, file, starts);
    fclose(file);
    if (stacks->functions->len == 0) {
        tmk_fail(error, TMK_PERMISSION_DENIED,
                 "%s hides its addresses; grant CAP_SYSLOG, with kernel.kptr_restrict below 2",
                 path);
        return NULL;
    }
    find_ends(stacks, starts);
    return g_steal_pointer(&stacks);
}

void tmk_stacks_free(tmk_stacks *stacks)
{
    g_array_unref(stacks->functions);
    g_free(stacks);
}

/* A call may be its function's last instruction, so a return address may be that function's end. */
static int compare_frame(const void *key, const void *element)
{
    uint64_t frame = *(const uint64_t *)key;
    const function *candidate = element;
    return (frame > candidate->end) - (frame <= candidate->start);
}

tmk_blocking tmk_stacks_explain(const tmk_stacks *stacks, const uint64_t *frames, size_t count)
{
    const char *call = NULL;
    unsigned rule = LAST_RULE;
    for (size_t i = 0; i < count; i++) {
        const function *found = bsearch(&frames[i], stacks->functions->data, stacks->functions->len,
                                        sizeof *found, compare_frame);
        if (found != NULL) {
            call = found->call != NULL ? found->call : call;
            rule = MIN(rule, found->rule);
        }
    }
    return count > 0 && rules[rule].on != NULL ? (tmk_blocking){call, rules[rule].on}
                                               : (tmk_blocking){0};
}
