/* The CPU sets of host.h. */
#include "agent/sources/host.h"

#include <stdlib.h>

int tmk_cpu_set_next(const tmk_cpu_set *set, int from)
{
    for (int cpu = MAX(from, 0); cpu < TMK_MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
        uint64_t rest = set->words[cpu / 64] >> (cpu % 64);
        if (rest != 0) {
            return cpu + __builtin_ctzll(rest);
        }
    }
    return -1;
}

unsigned tmk_cpu_set_count(const tmk_cpu_set *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++) {
        count += (unsigned)__builtin_popcountll(set->words[i]);
    }
    return count;
}

void tmk_cpu_set_subtract(tmk_cpu_set *set, const tmk_cpu_set *other)
{
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++) {
        set->words[i] &= ~other->words[i];
    }
}

void tmk_cpu_set_intersect(tmk_cpu_set *set, const tmk_cpu_set *other)
{
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++) {
        set->words[i] &= other->words[i];
    }
}

static const char *skip_spaces(const char *text)
{
    while (g_ascii_isspace(*text)) {
        text++;
    }
    return text;
}

static bool take_cpu(const char **text, unsigned *cpu)
{
    const char *start = skip_spaces(*text);
    char *end;
    unsigned long number = strtoul(start, &end, 10);
    *cpu = (unsigned)number;
    *text = skip_spaces(end);
    return g_ascii_isdigit(*start) && number < TMK_MAX_CPUS;
}

static bool take_range(const char **text, tmk_cpu_set *set)
{
    unsigned first;
    if (!take_cpu(text, &first)) {
        return false;
    }
    unsigned last = first;
    if (**text == '-') {
        (*text)++;
        if (!take_cpu(text, &last) || last < first) {
            return false;
        }
    }
    for (unsigned cpu = first; cpu <= last; cpu++) {
        tmk_cpu_set_add(set, cpu);
    }
    return true;
}

bool tmk_cpu_set_parse(const char *text, tmk_cpu_set *set, GError **error)
{
    *set = (tmk_cpu_set){0};
    for (const char *rest = skip_spaces(text); *rest != '\0'; rest = skip_spaces(rest)) {
        if (!take_range(&rest, set) || (*rest != ',' && *rest != '\0')) {
            *set = (tmk_cpu_set){0};
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "'%.80s' is not a list of CPUs; write it like 0-3,8, with numbers "
                            "below %d",
                            text, TMK_MAX_CPUS);
        }
        rest += *rest == ',';
    }
    return true;
}

char *tmk_cpu_set_format(const tmk_cpu_set *set)
{
    GString *text = g_string_new(NULL);
    for (int cpu = tmk_cpu_set_next(set, 0); cpu >= 0; cpu = tmk_cpu_set_next(set, cpu + 1)) {
        int first = cpu;
        while (tmk_cpu_set_has(set, (unsigned)cpu + 1)) {
            cpu++;
        }
        g_string_append_printf(text, "%s%d", text->len > 0 ? "," : "", first);
        if (cpu > first) {
            g_string_append_printf(text, "-%d", cpu);
        }
    }
    return g_string_free(text, FALSE);
}

bool tmk_host_online_cpus(tmk_host *host, tmk_cpu_set *set, GError **error)
{
    const char *text = tmk_host_read(host, "sys/devices/system/cpu/online", error);
    return text != NULL && tmk_cpu_set_parse(text, set, error);
}

void tmk_host_isolated_cpus(const tmk_host *host, tmk_cpu_set *set)
{
    static const char *const paths[] = {"sys/devices/system/cpu/isolated",
                                        "sys/devices/system/cpu/nohz_full"};
    *set = (tmk_cpu_set){0};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *text = tmk_host_read_once(host, paths[i], NULL);
        tmk_cpu_set listed;
        /* Some kernels write "(null)" for an empty nohz_full. */
        if (text != NULL && tmk_cpu_set_parse(text, &listed, NULL)) {
            for (size_t word = 0; word < G_N_ELEMENTS(set->words); word++) {
                set->words[word] |= listed.words[word];
            }
        }
    }
}
