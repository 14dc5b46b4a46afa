/* Mounts, and mounts that hang. A real one that hangs needs privilege, so this program has its own
 * statvfs, which holds calls on paths that end in "hung" and passes the rest to the kernel, and its
 * own statx, which takes every folder for a mount. tests/e2e/test_agent.py has real ones. */
#include "tests/unit/sources/rig.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static GMutex server_down; /* Locked while hung mounts do not answer. */
static int hung_calls;
static int descriptor_to_check = -1;
static int held_descriptors;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int statvfs(const char *path, struct statvfs *answer)
{
    if (g_str_has_suffix(path, "hung")) {
        g_atomic_int_add(&held_descriptors, fcntl(descriptor_to_check, F_GETFD) >= 0);
        g_atomic_int_inc(&hung_calls);
        g_mutex_lock(&server_down);
        g_mutex_unlock(&server_down);
    }
    int descriptor = open(path, O_PATH | O_CLOEXEC);
    if (descriptor < 0) {
        return -1;
    }
    int result = fstatvfs(descriptor, answer);
    close(descriptor);
    return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int statx(G_GNUC_UNUSED int folder, G_GNUC_UNUSED const char *path, G_GNUC_UNUSED int flags,
          G_GNUC_UNUSED unsigned mask, struct statx *about)
{
    about->stx_attributes = about->stx_attributes_mask = STATX_ATTR_MOUNT_ROOT;
    return 0;
}

/* On a loaded machine any call may be late, and count as stuck for a reading. */
static void read_until_measured(test_rig *rig, const char *tile)
{
    int64_t deadline_ns = tmk_clock_boot_ns() + TMK_MINUTE;
    while (rig_read(rig), rig_value(rig, tile, "stuck") == 1) {
        assert_true(tmk_clock_boot_ns() < deadline_ns);
        g_usleep(1000);
    }
}

static void real_mounts_are_measured_under_the_root(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "my disk\\/file", "x");
    rig_write(rig, "proc/1/mounts",
              "proc /proc proc rw 0 0\n"
              "systemd-1 /auto autofs rw 0 0\n"
              "overlay /var/lib/docker/overlay2/1/merged overlay rw 0 0\n"
              "/dev/sda /my\\040disk\\134 ext4 rw 0 0\n"
              " /my\\040disk\\134 xfs ro,noatime 0 0\n");
    rig_start(rig, "filesystems", NULL);
    read_until_measured(rig, "/my disk\\");
    assert_tiles(rig, "/my disk\\");
    struct statvfs truth = {0};
    assert_int_equal(statvfs(rig->root, &truth), 0);
    assert_int_equal(rig_value(rig, "/my disk\\", "size"), truth.f_blocks * truth.f_frsize);
    assert_int_equal(rig_value(rig, "/my disk\\", "used") + rig_value(rig, "/my disk\\", "free"),
                     rig_value(rig, "/my disk\\", "size"));
    assert_int_equal(rig_value(rig, "/my disk\\", "read_only"), 1);
    assert_status(rig, "ok", "");
}

static void a_mount_that_cannot_be_reached_is_absent_with_a_reason(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/mounts", "a /gone ext4 rw,errors=remount-ro 0 0\n");
    rig_start(rig, "filesystems", NULL);
    read_until_measured(rig, "/gone");
    assert_int_equal(rig_value(rig, "/gone", "size"), ABSENT);
    assert_int_equal(rig_value(rig, "/gone", "read_only"), 0);
    assert_status(rig, "partial", "/gone: No such file");
}

static void ext4_that_an_error_has_stopped_is_read_only(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/mounts",
              "a /a ext4 rw,errors=remount-ro,emergency_ro 0 0\nb /b ext4 rw,shutdown,x 0 0\n");
    rig_start(rig, "filesystems", NULL);
    read_until_measured(rig, "/b");
    assert_int_equal(rig_value(rig, "/a", "read_only"), 1);
    assert_int_equal(rig_value(rig, "/b", "read_only"), 1);
}

static void hang_a_mount(test_rig *rig)
{
    g_atomic_int_set(&hung_calls, 0);
    g_mutex_lock(&server_down);
    rig_write(rig, "hung/file", "x");
    rig_write(rig, "proc/mounts", "server:/ /hung nfs4 rw 0 0\n/dev/sda / ext4 rw 0 0\n");
    rig_start(rig, "filesystems", NULL);
    rig_read(rig);
    assert_status(rig, "stuck", "/hung does not answer");
    while (g_atomic_int_get(&hung_calls) == 0) {
        g_usleep(1000);
    }
}

static void a_hung_mount_has_one_call_outstanding_and_the_others_go_on(void **state)
{
    test_rig *rig = *state;
    hang_a_mount(rig);
    for (int round = 0; round < 20; round++) {
        read_until_measured(rig, "/");
        assert_int_not_equal(rig_value(rig, "/", "size"), ABSENT);
        assert_int_equal(rig_value(rig, "/hung", "size"), ABSENT);
        assert_int_equal(rig_value(rig, "/hung", "stuck"), 1);
    }
    assert_int_equal(g_atomic_int_get(&hung_calls), 1);
    g_mutex_unlock(&server_down);
    read_until_measured(rig, "/hung");
    assert_int_not_equal(rig_value(rig, "/hung", "size"), ABSENT);
}

/* It comes last, and leaves the mount hung: the program must still exit. */
static void a_hung_call_keeps_no_descriptor_and_does_not_stop_an_exit(void **state)
{
    test_rig *rig = *state;
    descriptor_to_check = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 100);
    bool kernel_can_close = close_range(~0U, ~0U, 0) == 0;
    hang_a_mount(rig);
    g_clear_pointer(&rig->sampler, tmk_sampler_free);
    assert_int_equal(g_atomic_int_get(&held_descriptors), kernel_can_close ? 0 : 1);
    assert_int_equal(close(descriptor_to_check), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(real_mounts_are_measured_under_the_root),
        rig_test(ext4_that_an_error_has_stopped_is_read_only),
        rig_test(a_mount_that_cannot_be_reached_is_absent_with_a_reason),
        rig_test(a_hung_mount_has_one_call_outstanding_and_the_others_go_on),
        rig_test(a_hung_call_keeps_no_descriptor_and_does_not_stop_an_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
