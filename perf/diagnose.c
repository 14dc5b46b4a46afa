#include "perf/diagnose.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>

#define problem(code, ...) g_error_new(TMK_ERROR, code, __VA_ARGS__)

static const struct {
    int number;
    tmk_code code;
    const char *text;
} plain_causes[] = {
    {ENOENT, TMK_NOT_FOUND, "this host's PMU does not count it (ENOENT); leave it out of --events"},
    {EOPNOTSUPP, TMK_NOT_FOUND,
     "this host's PMU cannot count it in this way (EOPNOTSUPP); try it without modifiers"},
    {EINVAL, TMK_INVALID_ARGUMENT,
     "the kernel does not take it (EINVAL); this CPU may lack it, or it may need a leader, as in "
     "{slots,topdown-retiring}; try it with `perf stat -a -e`, and check that --root is this "
     "machine's"},
    {ENODEV, TMK_UNAVAILABLE,
     "the CPU is offline or lacks the feature (ENODEV); bring the CPU online, or leave the event "
     "out"},
    {EBUSY, TMK_UNAVAILABLE, "another program has the PMU to itself (EBUSY); stop that profiler"},
    {EMFILE, TMK_RESOURCE_EXHAUSTED,
     "this process has too many open files (EMFILE); raise `ulimit -n` or LimitNOFILE=, or list "
     "fewer events"},
    {ENFILE, TMK_RESOURCE_EXHAUSTED,
     "this host has too many open files (ENFILE); raise the sysctl fs.file-max"},
    {ENOSYS, TMK_UNIMPLEMENTED,
     "this kernel or sandbox has no perf_event_open (ENOSYS); use a kernel with "
     "CONFIG_PERF_EVENTS, or a runtime that passes the call on"},
    {TMK_PERF_NO_ROOM, TMK_INVALID_ARGUMENT,
     "its group has more events than the PMU has counters; split the group"},
};

/* A number from this process's status, or 0. */
static uint64_t read_status(const tmk_perf_kernel *kernel, const char *key, unsigned base)
{
    g_autofree char *status = tmk_perf_kernel_read(kernel, "proc/self/status");
    const char *line = status != NULL ? strstr(status, key) : NULL;
    return line != NULL ? g_ascii_strtoull(line + strlen(key), NULL, base) : 0;
}

static GError *diagnose_refusal(const tmk_perf_kernel *kernel, tmk_perf_target target, int number)
{
    const char *name = strerrorname_np(number);
    /* For counting, the kernel's own checks of privilege give EACCES. */
    if (number == EPERM && read_status(kernel, "\nSeccomp:", 10) != 0) {
        return problem(TMK_PERMISSION_DENIED,
                       "a seccomp filter refuses perf_event_open (EPERM), as containers do by "
                       "default; allow that call, in Docker with --cap-add PERFMON");
    }
    uint64_t enough = UINT64_C(1) << CAP_PERFMON | UINT64_C(1) << CAP_SYS_ADMIN;
    g_autofree char *level = tmk_perf_kernel_read(kernel, "proc/sys/kernel/perf_event_paranoid");
    int64_t paranoid = level != NULL ? g_ascii_strtoll(level, NULL, 10) : 0;
    /* Debian's level 3 is closed to all but CAP_SYS_ADMIN. */
    if (paranoid > 2) {
        return problem(TMK_PERMISSION_DENIED,
                       "kernel.perf_event_paranoid is %s, which closes perf_event to all but root "
                       "(%s); set that sysctl to 2%s",
                       level, name, target.cpu >= 0 ? " and grant CAP_PERFMON" : "");
    }
    if ((read_status(kernel, "\nCapEff:", 16) & enough) != 0) {
        return problem(TMK_PERMISSION_DENIED,
                       "the kernel refuses it (%s) although this process has the capability; "
                       "leave its user namespace, or allow perf_event in SELinux, AppArmor or "
                       "lockdown",
                       name);
    }
    return problem(TMK_PERMISSION_DENIED,
                   "counting %s needs privilege while kernel.perf_event_paranoid is %s (%s); grant "
                   "CAP_PERFMON (`setcap cap_perfmon+ep` on this program, or "
                   "AmbientCapabilities=CAP_PERFMON), or set that sysctl to %d",
                   target.cpu >= 0 ? "whole CPUs" : "in the kernel",
                   level != NULL ? level : "unknown", name, target.cpu >= 0 ? 0 : 1);
}

GError *tmk_perf_diagnose(const tmk_perf_kernel *kernel, const tmk_perf_events *events,
                          const tmk_perf_plan *plan, tmk_perf_target target, int number)
{
    /* The kernel checks privilege first, but no privilege would bring a PMU. */
    bool lacks_pmu = plan->core && plan->pmu == NULL && (events->pmus->len > 0 || number == ENOENT);
    if (lacks_pmu) {
        return problem(TMK_NOT_FOUND,
                       "this host has no hardware PMU, like many virtual machines; turn on the "
                       "hypervisor's virtual PMU, or use a host that has one");
    }
    return tmk_perf_diagnose_errno(kernel, target, number);
}

GError *tmk_perf_diagnose_errno(const tmk_perf_kernel *kernel, tmk_perf_target target, int number)
{
    if (number == EACCES || number == EPERM) {
        return diagnose_refusal(kernel, target, number);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(plain_causes); i++) {
        if (plain_causes[i].number == number) {
            return g_error_new_literal(TMK_ERROR, (int)plain_causes[i].code, plain_causes[i].text);
        }
    }
    return problem(TMK_UNAVAILABLE,
                   "perf_event_open failed: %s (errno %d); see whether `perf stat -e` takes it",
                   g_strerror(number), number);
}

static bool has_cause(const GError *problem, const GError *cause)
{
    return problem != NULL && strcmp(problem->message, cause->message) == 0;
}

static bool is_first_with_cause(GError *const *problems, size_t event)
{
    for (size_t i = 0; i < event; i++) {
        if (has_cause(problems[i], problems[event])) {
            return false;
        }
    }
    return true;
}

char *tmk_perf_describe_problems(const tmk_perf_events *events, GError *const *problems)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < events->event_count; i++) {
        if (problems[i] == NULL || !is_first_with_cause(problems, i)) {
            continue;
        }
        const char *separator = text->len > 0 ? ". " : "";
        for (size_t k = i; k < events->event_count; k++) {
            if (has_cause(problems[k], problems[i])) {
                g_string_append_printf(text, "%s%s", separator, events->events[k].name);
                separator = ", ";
            }
        }
        g_string_append_printf(text, ": %s", problems[i]->message);
    }
    return g_string_free(text, text->len == 0);
}
