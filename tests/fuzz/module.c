/* All that a module's process says to the agent, since a module can overwrite anything there. */
#include "tests/fuzz/fuzz.h"

#include "agent/modules/process.h"
#include "agent/modules/source.h"
#include "base/clock.h"
#include "tests/fuzz/sample.h"

#include <sys/socket.h>
#include <unistd.h>

static tmk_module_source *module;
static int ends[2];

/* The linker puts this in front of the start of a process. With no pid, there is none to stop. */
bool wrap_start(tmk_module_process *process, const char *path, const char *root,
                GError **error) __asm__("__wrap_tmk_module_process_start");

bool wrap_start(tmk_module_process *process, G_GNUC_UNUSED const char *path,
                G_GNUC_UNUSED const char *root, G_GNUC_UNUSED GError **error)
{
    *process = (tmk_module_process){.socket = ends[1]};
    return true;
}

static void say(tmk_module_message kind, const char *body)
{
    g_assert(tmk_module_send(ends[0], kind, g_variant_new_parsed(body)));
}

static void start(void)
{
    fuzz_write("m.so", "", 0);
    module = tmk_module_source_new("m", "m.so");
    module->timeout_ns = TMK_MINUTE;
    module->log_level = TMK_LOG_DEBUG;

    g_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    say(TMK_MODULE_MESSAGE_LOG, "'a line'");
    say(TMK_MODULE_MESSAGE_OPENED, "('Help', 'gpu', [('a', 'bytes', 'A', @u 1, false),"
                                   " ('b', '', '', 0, true), ('c', '', '', 2, false)])");
    say(TMK_MODULE_MESSAGE_READING,
        "('', [('0', @t 1), ('1', 2)], [(@u 0, @u 0, @t 5), (1, 1, 7)])");
    say(TMK_MODULE_MESSAGE_READING, "('odd', [('0', @t 1)], [(@u 0, @u 0, @t 4), (0, 2, 9)])");
    say(TMK_MODULE_MESSAGE_FAILED, "(1, 'gone')");
    char bytes[1024];
    fuzz_seed(bytes, (size_t)read(ends[1], bytes, sizeof bytes));
    close(ends[0]);
    close(ends[1]);
}

static void run(const uint8_t *data, size_t size)
{
    g_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    g_assert(send(ends[0], data, size, MSG_DONTWAIT) == (ssize_t)size);
    close(ends[0]);
    g_autoptr(tmk_host) host = tmk_host_new(".");
    g_autoptr(tmk_sampler) sampler = tmk_sampler_new(&module->source, host, NULL);
    for (int64_t hour = 1; hour <= 3; hour++) {
        sample_read(sampler, hour * TMK_HOUR);
    }
    close(ends[1]);
}

const fuzz_target fuzz_module = {.name = "module", .start = start, .run = run};
