/* A descriptor that the library keeps in somebody else's process. The program may close it, as
 * daemons do, and get the same number for a file of its own: so it is checked before each use. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

/* All zeros means none. */
typedef struct {
    bool held;
    int number;
    dev_t device;
    ino_t inode;
} sdk_descriptor;

/* Moves it off the standard streams, where a program that had closed one would print into it. */
static inline sdk_descriptor sdk_descriptor_keep(int number)
{
    if (number <= STDERR_FILENO) {
        int moved = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(number);
        number = moved;
    }
    struct stat status = {0};
    bool held = fstat(number, &status) == 0;
    return (sdk_descriptor){held, number, status.st_dev, status.st_ino};
}

static inline bool sdk_descriptor_is_ours(const sdk_descriptor *descriptor)
{
    struct stat status;
    return descriptor->held && fstat(descriptor->number, &status) == 0 &&
           status.st_dev == descriptor->device && status.st_ino == descriptor->inode;
}

static inline void sdk_descriptor_close(sdk_descriptor *descriptor)
{
    if (sdk_descriptor_is_ours(descriptor)) {
        close(descriptor->number);
    }
    descriptor->held = false;
}
