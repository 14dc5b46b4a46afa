/* touch-pages FAULTS [TURNS]: takes that many page faults, then spins for that many turns. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    unsigned long faults = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    unsigned long turns = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    /* One page, given back each time: huge pages cannot spare a fault, and it needs no memory. */
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        perror("mmap");
        return 1;
    }
    for (unsigned long i = 0; i < faults; i++) {
        *(volatile char *)page = 1;
        madvise(page, size, MADV_DONTNEED);
    }
    for (unsigned long i = 0; i < turns; i++) {
        __asm__ volatile("" : "+r"(i));
    }
    return 0;
}
