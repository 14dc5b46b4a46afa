/* A module that behaves, or misbehaves, as its file's name says. */
#include <telemark_module.h>

#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As a later header might have them. */
typedef struct {
    tmk_module_stream stream;
    const char *later;
} grown_stream;

static tmk_module_stream streams[] = {
    {.name = "level", .unit = "bytes", .help = "A level"},
    {.name = "total", .kind = TMK_MODULE_CUMULATIVE},
    {.name = "real", .type = TMK_MODULE_DOUBLE},
};
static grown_stream grown_streams[3];
static struct {
    tmk_module module;
    const char *later;
} grown = {.later = "unknown to the agent"};
static int readings;

static bool is(const char *name)
{
    Dl_info self;
    dladdr(&readings, &self);
    const char *file = strrchr(self.dli_fname, '/') + 1;
    return strncmp(file, name, strlen(name)) == 0 && file[strlen(name)] == '.';
}

static void hang_if(const char *name)
{
    while (is(name)) {
        pause();
    }
}

__attribute__((constructor)) static void when_loaded(void)
{
    hang_if("hangs_in_constructor");
}

static int open_module(const tmk_module_agent *agent)
{
    agent->log(agent, "pid %d, token %s\x1b", getpid(), getenv("TELEMARK_TOKEN") ? "set" : "unset");
    hang_if("hangs_in_open");
    if (is("fails_to_open") || is("absent")) {
        agent->report(agent, "no widget %d", 7);
        return is("absent") ? TMK_MODULE_ABSENT : TMK_MODULE_UNAVAILABLE;
    }
    if (is("exits")) {
        exit(3);
    }
    return is("odd_status") ? -5 : TMK_MODULE_OK;
}

static void misbehave(const tmk_module_agent *agent)
{
    hang_if("hangs_in_read");
    if (is("dies") || (is("dies_later") && readings == 3)) {
        raise(SIGKILL);
    } else if (is("scribbles")) {
        dprintf(3, "this is not a message");
    } else if (is("prints")) {
        puts("chatter");
    } else if (is("bad_index")) {
        agent->set_int(agent, 3, 1);
    } else if (is("bad_type")) {
        agent->set_double(agent, 0, NAN);
    } else if (is("negative_total")) {
        agent->set_int(agent, 1, -1);
    } else if (is("negative_double_total")) {
        agent->set_double(agent, 2, -0.5);
    } else if (is("repeats_tile") || is("null_tile")) {
        agent->tile(agent, is("null_tile") ? NULL : "a", 0);
        agent->set_int(agent, 0, 99);
    }
}

static int read_module(const tmk_module_agent *agent)
{
    agent->tile(agent, "a", 0);
    agent->set_int(agent, 0, INT64_MIN);
    agent->set_int(agent, 1, ++readings);
    agent->set_double(agent, 2, 0.5);
    misbehave(agent);
    agent->tile(agent, "b", 0);
    agent->set_int(agent, 0, TMK_MODULE_AGENT_HAS(agent, log));
    return is("fails_to_read") ? TMK_MODULE_FAILED : TMK_MODULE_OK;
}

static void close_module(const tmk_module_agent *agent)
{
    (void)agent;
    hang_if("hangs_in_close");
    fputs(is("prints") ? "closed\n" : "", stderr);
}

const tmk_module *tmk_module_describe(void)
{
    tmk_module *module = &grown.module;
    *module = (tmk_module){TMK_MODULE_HEADER,   .streams = streams,  .stream_count = 3,
                           .open = open_module, .read = read_module, .close = close_module};
    if (is("grown")) {
        for (size_t i = 0; i < 3; i++) {
            grown_streams[i] = (grown_stream){streams[i], grown.later};
        }
        module->streams = &grown_streams[0].stream;
        module->stream_size = sizeof(grown_stream);
        module->size = sizeof grown;
    }
    module->version += is("newer");
    module->size = is("no_header") ? 0 : module->size;
    module->stream_count = is("no_streams") ? 0 : module->stream_count;
    module->read = is("no_read") ? NULL : module->read;
    streams[2].name = is("bad_name") ? "A.b" : is("same_names") ? "level" : "real";
    streams[2].kind = is("bad_kind") ? 9 : is("negative_double_total") ? TMK_MODULE_CUMULATIVE : 0;
    return is("null") ? NULL : module;
}
