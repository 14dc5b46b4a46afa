/* A module for telemark-agent: how near the host is to its limit on open files.
 *
 *     mkdir modules && cc -shared -fPIC -o modules/files.so files_module.c
 *     telemark-agent --module-dir modules --sources files --once
 *
 * The file's name, files.so, names the source and its counters: files.open, files.limit, ... */
#include <telemark_module.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPEN,
    LIMIT,
    FULLNESS,
    STREAM_COUNT
};

/* A stream is a gauge of integers unless it says otherwise. */
static const tmk_module_stream streams[STREAM_COUNT] = {
    [OPEN] = {.name = "open", .help = "Files that are open"},
    [LIMIT] = {.name = "limit", .help = "The most that may be open: fs.file-max"},
    [FULLNESS] = {.name = "fullness", .unit = "ratio", .type = TMK_MODULE_DOUBLE},
};

/* The module has a process to itself, so its state can be static. */
static char path[4096];

static int open_files(const tmk_module_agent *agent)
{
    snprintf(path, sizeof path, "%s/proc/sys/fs/file-nr", agent->root);
    agent->log(agent, "reading %s", path);
    return TMK_MODULE_OK;
}

static int read_files(const tmk_module_agent *agent)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        int number = errno;
        agent->report(agent, "cannot open %s: %s", path, strerror(number));
        return number == ENOENT ? TMK_MODULE_ABSENT : TMK_MODULE_UNAVAILABLE;
    }
    char line[100] = ""; /* Allocated, unused, limit: such as "1184 0 1606338". */
    char *next = fgets(line, sizeof line, file) != NULL ? line : "";
    fclose(file);
    long long allocated = strtoll(next, &next, 10);
    long long unused = strtoll(next, &next, 10);
    long long limit = strtoll(next, &next, 10);
    if (limit <= 0) {
        agent->report(agent, "%s does not hold three numbers; check --root", path);
        return TMK_MODULE_FAILED;
    }
    /* For a space of several things, call agent->tile(agent, NAME, 0) before each one's values. */
    agent->set_int(agent, OPEN, allocated - unused);
    agent->set_int(agent, LIMIT, limit);
    agent->set_double(agent, FULLNESS, (double)(allocated - unused) / (double)limit);
    return TMK_MODULE_OK;
}

const tmk_module *tmk_module_describe(void)
{
    static const tmk_module module = {
        TMK_MODULE_HEADER,  .help = "The kernel's table of open files",
        .streams = streams, .stream_count = STREAM_COUNT,
        .open = open_files, .read = read_files,
    };
    return &module;
}
