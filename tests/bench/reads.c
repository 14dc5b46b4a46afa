/* bench-reads FILE...: the least that an agent could do. Once a second, it reads each open file. */
#include "base/clock.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_FILES = 64
};

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    int files[MAX_FILES];
    if (argc > MAX_FILES) {
        errx(2, "too many files");
    }
    for (int i = 1; i < argc; i++) {
        files[i] = open(argv[i], O_RDONLY | O_CLOEXEC);
    }
    for (;;) {
        for (int i = 1; i < argc; i++) {
            if (pread(files[i], buffer, sizeof buffer, 0) < 0) {
                err(1, "%s", argv[i]);
            }
        }
        usleep((useconds_t)((TMK_SECOND - tmk_clock_wall_ns() % TMK_SECOND) / TMK_US));
    }
}
