/* Preloaded, this gives one process clocks of its own. The machine's are left alone.
 *
 * TMK_WRONG_CLOCK names a file of two int64, which are added to the wall clock and to the boot
 * clock, and which may change at any time. TMK_WRONG_BOOT_ID names a file that stands for the
 * kernel's boot id. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

static const volatile struct {
    int64_t wall_ns, boot_ns;
} * added;

__attribute__((constructor)) static void map_file(void)
{
    const char *path = getenv("TMK_WRONG_CLOCK");
    int file = path != NULL ? openat(AT_FDCWD, path, O_RDONLY) : -1;
    void *map = mmap(NULL, sizeof *added, PROT_READ, MAP_SHARED, file, 0);
    if (map == MAP_FAILED) {
        abort();
    }
    close(file);
    added = map;
}

/* The two below have libc's symbols, but not its declarations. */
int read_clock(clockid_t clock, struct timespec *time) __asm__("clock_gettime");
int open_file(const char *path, int flags, ...) __asm__("open64");

__attribute__((visibility("default"))) int read_clock(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && added != NULL && (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME)) {
        int64_t ns = time->tv_sec * SECOND + time->tv_nsec +
                     (clock == CLOCK_REALTIME ? added->wall_ns : added->boot_ns);
        *time = (struct timespec){ns / SECOND, ns % SECOND};
    }
    return result;
}

__attribute__((visibility("default"))) int open_file(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    const char *boot_id = getenv("TMK_WRONG_BOOT_ID");
    bool replaced = boot_id != NULL && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0;
    return openat(AT_FDCWD, replaced ? boot_id : path, flags, mode);
}
