/* The puppet's commands that mistreat its own buffer. */
#include "tests/workloads/puppet.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    uint8_t *start;
    size_t size;
} mapping;

static mapping find_buffer(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[1024]; maps != NULL && fgets(line, sizeof line, maps) != NULL;) {
        void *start;
        void *end;
        if (strstr(line, "/memfd:") != NULL && sscanf(line, "%p-%p", &start, &end) == 2) {
            (void)fclose(maps);
            return (mapping){start, (size_t)((uint8_t *)end - (uint8_t *)start)};
        }
    }
    abort();
}

/* SEED COUNT: sets so many bytes at random, most of them near the start, where the bookkeeping and
 * the first records are. The library must not be called afterwards. */
static int64_t scribble(char **words)
{
    mapping buffer = find_buffer();
    unsigned seed = (unsigned)number(words[0]);
    for (int64_t left = number(words[1]); left > 0; left--) {
        size_t reach = buffer.size >> (rand_r(&seed) % 4 * 3);
        size_t offset = (size_t)rand_r(&seed) % reach;
        buffer.start[offset] = (uint8_t)rand_r(&seed);
    }
    return 0;
}

const puppet_command puppet_mischief[] = {{"scribble", scribble}, {0}};
