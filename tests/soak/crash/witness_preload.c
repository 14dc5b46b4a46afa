/* Puts the witness into a collector as it is shipped. Its record outlives a kill, in a file. */
#include "tests/soak/crash/witness.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((constructor)) static void start(void)
{
    int file = open(g_getenv(WITNESS_VARIABLE), O_RDWR | O_CLOEXEC);
    witness *record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    g_assert(record != MAP_FAILED);
    close(file);
    witness_start(record);
}
