#include "agent/modes.h"
#include "agent/modules/modules.h"
#include "agent/modules/runner.h"
#include "base/log.h"

#include <locale.h>
#include <malloc.h>
#include <sched.h>

/* Threads inherit this. If only isolated CPUs are allowed, someone chose that, and it stays. */
static void leave_isolated_cpus(const char *root)
{
    g_autoptr(tmk_host) host = tmk_host_new(root);
    tmk_cpu_set isolated = {0};
    tmk_host_isolated_cpus(host, &isolated);
    cpu_set_t allowed[TMK_MAX_CPUS / CPU_SETSIZE];
    if (tmk_cpu_set_count(&isolated) == 0 || sched_getaffinity(0, sizeof allowed, allowed) != 0) {
        return;
    }
    for (int cpu = -1; (cpu = tmk_cpu_set_next(&isolated, cpu + 1)) >= 0;) {
        CPU_CLR_S((size_t)cpu, sizeof allowed, allowed);
    }
    if (CPU_COUNT_S(sizeof allowed, allowed) > 0) {
        sched_setaffinity(0, sizeof allowed, allowed);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    if (tmk_module_runner_is_asked_for(argv)) {
        return tmk_module_runner_main(argv);
    }
    (void)setlocale(LC_CTYPE, "");
    mallopt(M_ARENA_MAX, 2); /* An arena for each thread would double the heap. */
    int status;
    g_autoptr(tmk_options) options = tmk_program_start(&tmk_agent_program, argv, &status);
    if (options == NULL) {
        return status;
    }
    tmk_modules_find(options);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_plan) plan = tmk_plan_new(options, &error);
    if (plan == NULL) {
        return tmk_usage_error(options, "%s", error->message);
    }
    tmk_modules_bar_unplanned(plan);
    bool once = tmk_options_bool(options, "once");
    bool doctor = tmk_options_bool(options, "doctor");
    if (once && doctor) {
        return tmk_usage_error(options, "--once and --doctor do not go together; choose one");
    }
    leave_isolated_cpus(plan->root);
    if (!once && !doctor) {
        return tmk_agent_publish(options);
    }
    tmk_log_set_plain(tmk_agent_program.name);
    return once ? tmk_agent_once(options, plan) : tmk_agent_doctor(options, plan);
}
