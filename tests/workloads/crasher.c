/* Crashes for real, under the daemons' crash handling. */
#include "base/crash.h"
#include "base/log.h"

#include <nng/nng.h>
#include <nng/supplemental/util/platform.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *const faults[] = {"write", "overflow", "assert", NULL};
static const char *const places[] = {"main", "glib", "nng", "many", NULL};

static const tmk_option table[] = {
    {.name = "fault", .type = TMK_OPTION_ENUM, .initial = "write", .choices = faults, .help = ""},
    {.name = "thread", .type = TMK_OPTION_ENUM, .initial = "main", .choices = places, .help = ""},
    {.name = "no-descriptors", .type = TMK_OPTION_BOOL, .help = ""},
    {.name = "record", .help = ""},
    {0},
};

static const tmk_program program = {
    .name = "crasher", .summary = "", .tables = {table, tmk_control_options, tmk_crash_options}};

static __attribute__((noinline)) void write_to_forbidden_page(void)
{
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) size_t overflow_stack(size_t depth)
{
    volatile size_t kept = depth;
    size_t below = depth < SIZE_MAX ? overflow_stack(depth + 1) : 0;
    return below + kept;
}

static void crash(void *options)
{
    const char *fault = tmk_options_text(options, "fault");
    g_assert(!g_str_equal(fault, "assert"));
    if (g_str_equal(fault, "overflow")) {
        tmk_log_info("%zu", overflow_stack(0));
    }
    write_to_forbidden_page();
}

static void *crash_thread(void *options)
{
    crash(options);
    return NULL;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    int status;
    tmk_options *options = tmk_program_start(&program, argv, &status);
    if (options == NULL) {
        return status;
    }
    g_autoptr(GError) error = NULL;
    tmk_controls *controls = tmk_controls_new(options, &error);
    if (controls == NULL ||
        !tmk_crash_watch(controls, program.name, "", tmk_options_text(options, "record"), &error)) {
        return tmk_log_failure(error);
    }
    if (tmk_options_bool(options, "no-descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
        while (dup(STDIN_FILENO) >= 0) {
        }
    }
    const char *place = tmk_options_text(options, "thread");
    if (g_str_equal(place, "main")) {
        crash(options);
    } else if (g_str_equal(place, "nng")) {
        nng_thread *thread;
        nng_thread_create(&thread, crash, options);
    } else {
        for (int count = g_str_equal(place, "many") ? 8 : 1; count > 0; count--) {
            g_thread_unref(g_thread_new("doomed", crash_thread, options));
        }
    }
    while (tmk_controls_wait(controls, -1)) {
    }
    return TMK_EXIT_OK;
}
