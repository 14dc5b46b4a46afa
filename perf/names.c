#include "perf/names.h"

#include "base/text.h"

#include <linux/perf_event.h>
#include <string.h>

enum {
    RATIO_IPC = 1,
    RATIO_CACHE,
    RATIO_BRANCH,
    RATIO_FIRST_CACHE_OPERATION
};

#define HARDWARE(event) .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##event
#define SOFTWARE(event) .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##event

static const struct {
    const char *names[2];
    const char *help;
    const char *unit;
    uint64_t config;
    uint32_t type;
    unsigned ratio;
} generic_events[] = {
    {{"cycles", "cpu-cycles"}, "CPU cycles", HARDWARE(CPU_CYCLES), .ratio = RATIO_IPC},
    {{"instructions"}, "Instructions retired", HARDWARE(INSTRUCTIONS), .ratio = RATIO_IPC},
    {{"cache-references"}, "Cache accesses", HARDWARE(CACHE_REFERENCES), .ratio = RATIO_CACHE},
    {{"cache-misses"}, "Cache misses", HARDWARE(CACHE_MISSES), .ratio = RATIO_CACHE},
    {{"branches", "branch-instructions"},
     "Branches retired",
     HARDWARE(BRANCH_INSTRUCTIONS),
     .ratio = RATIO_BRANCH},
    {{"branch-misses"}, "Branches mispredicted", HARDWARE(BRANCH_MISSES), .ratio = RATIO_BRANCH},
    {{"bus-cycles"}, "Bus cycles", HARDWARE(BUS_CYCLES)},
    {{"ref-cycles"}, "Cycles at the reference frequency", HARDWARE(REF_CPU_CYCLES)},
    {{"stalled-cycles-frontend", "idle-cycles-frontend"},
     "Cycles stalled in issue",
     HARDWARE(STALLED_CYCLES_FRONTEND)},
    {{"stalled-cycles-backend", "idle-cycles-backend"},
     "Cycles stalled in retirement",
     HARDWARE(STALLED_CYCLES_BACKEND)},
    {{"cpu-clock"}, "Time on the CPU's clock", "ns", SOFTWARE(CPU_CLOCK)},
    {{"task-clock"}, "Time on the tasks' clock", "ns", SOFTWARE(TASK_CLOCK)},
    {{"page-faults", "faults"}, "Page faults", SOFTWARE(PAGE_FAULTS)},
    {{"minor-faults"}, "Page faults that needed no I/O", SOFTWARE(PAGE_FAULTS_MIN)},
    {{"major-faults"}, "Page faults that needed I/O", SOFTWARE(PAGE_FAULTS_MAJ)},
    {{"context-switches", "cs"}, "Context switches", SOFTWARE(CONTEXT_SWITCHES)},
    {{"cpu-migrations", "migrations"}, "Moves of a task to another CPU", SOFTWARE(CPU_MIGRATIONS)},
    {{"alignment-faults"}, "Unaligned accesses that the kernel mended", SOFTWARE(ALIGNMENT_FAULTS)},
    {{"emulation-faults"}, "Instructions that the kernel emulated", SOFTWARE(EMULATION_FAULTS)},
    {{"cgroup-switches"}, "Context switches to another cgroup", SOFTWARE(CGROUP_SWITCHES)},
};

/* A cache event is a cache, then perhaps an operation and a result. Each row has the spellings of
 * the part with that number, the usual one first. */
enum {
    MAX_SPELLINGS = 5
};
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", "l1-d", "l1d", "L1-data"},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", "L2"},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB", "d-tlb", "Data-TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB", "i-tlb", "Instruction-TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", "bpu", "btb", "bpc"},
    [PERF_COUNT_HW_CACHE_NODE] = {"node"},
};

static spellings operations[] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"load", "loads", "read"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"store", "stores", "write"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetch", "prefetches", "speculative-read",
                                         "speculative-load"},
};

static spellings results[] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = {"refs", "Reference", "ops", "access"},
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = {"misses", "miss"},
};

static bool find_generic(const char *text, tmk_perf_name *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(generic_events[i].names); k++) {
            const char *spelling = generic_events[i].names[k];
            if (spelling != NULL && g_ascii_strcasecmp(spelling, text) == 0) {
                *name = (tmk_perf_name){.type = generic_events[i].type,
                                        .config = generic_events[i].config,
                                        .help = generic_events[i].help,
                                        .unit = generic_events[i].unit,
                                        .ratio = generic_events[i].ratio};
                g_strlcpy(name->spelling, spelling, sizeof name->spelling);
                return true;
            }
        }
    }
    return false;
}

/* If a spelling from `rows` is the word at *cursor, mends its letter case, steps over it and gives
 * its row. Otherwise gives -1. */
static int take_part(char **cursor, spellings *rows, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++) {
        for (size_t k = 0; k < MAX_SPELLINGS && rows[row][k] != NULL; k++) {
            size_t length = strlen(rows[row][k]);
            char *word = *cursor;
            if (g_ascii_strncasecmp(word, rows[row][k], length) == 0 &&
                (word[length] == '\0' || (word[length] == '-' && word[length + 1] != '\0'))) {
                memcpy(word, rows[row][k], length);
                *cursor = word + length + (word[length] == '-');
                return (int)row;
            }
        }
    }
    return -1;
}

static bool find_cache(const char *text, tmk_perf_name *name)
{
    *name = (tmk_perf_name){.type = PERF_TYPE_HW_CACHE};
    if (g_strlcpy(name->spelling, text, sizeof name->spelling) >= sizeof name->spelling) {
        return false;
    }
    char *cursor = name->spelling;
    int cache = take_part(&cursor, caches, G_N_ELEMENTS(caches));
    int operation = take_part(&cursor, operations, G_N_ELEMENTS(operations));
    int result = take_part(&cursor, results, G_N_ELEMENTS(results));
    if (operation < 0) {
        operation = take_part(&cursor, operations, G_N_ELEMENTS(operations));
    }
    if (cache < 0 || *cursor != '\0') {
        return false;
    }
    unsigned access = (unsigned)cache | (unsigned)MAX(operation, PERF_COUNT_HW_CACHE_OP_READ) << 8;
    bool misses = result == PERF_COUNT_HW_CACHE_RESULT_MISS;
    name->config = access | (unsigned)misses << 16;
    name->help = misses ? "Misses in one cache" : "Accesses to one cache";
    name->ratio = RATIO_FIRST_CACHE_OPERATION + access;
    return true;
}

bool tmk_perf_name_parse_raw(const char *text, uint64_t *config)
{
    if (g_ascii_tolower(text[0]) != 'r') {
        return false;
    }
    const char *digits = text + (g_ascii_strncasecmp(text + 1, "0x", 2) == 0 ? 3 : 1);
    guint64 value;
    if (strlen(digits) > 16 ||
        !g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, &value, NULL)) {
        return false;
    }
    *config = value;
    return true;
}

static bool find_raw(const char *text, tmk_perf_name *name)
{
    *name = (tmk_perf_name){.type = PERF_TYPE_RAW, .help = "A raw event of the CPU's PMU"};
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_strlcpy(name->spelling, lower, sizeof name->spelling);
    return tmk_perf_name_parse_raw(text, &name->config);
}

bool tmk_perf_name_find(const char *text, tmk_perf_name *name)
{
    return find_generic(text, name) || find_cache(text, name) || find_raw(text, name);
}

void tmk_perf_names_list(GPtrArray *names)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(generic_events[i].names); k++) {
            if (generic_events[i].names[k] != NULL) {
                g_ptr_array_add(names, g_strdup(generic_events[i].names[k]));
            }
        }
    }
    for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
            const char *stem = caches[cache][0];
            g_ptr_array_add(names, g_strdup_printf("%s-%s", stem, operations[i][1]));
            g_ptr_array_add(names, g_strdup_printf("%s-%s-misses", stem, operations[i][0]));
        }
    }
}

const char *tmk_perf_find_name(const GPtrArray *names, const char *text)
{
    for (size_t i = 0; i < names->len; i++) {
        if (g_ascii_strcasecmp(names->pdata[i], text) == 0) {
            return names->pdata[i];
        }
    }
    return NULL;
}

char *tmk_perf_suggest(const char *text, const GPtrArray *known)
{
    g_autofree const char **candidates = g_new0(const char *, known->len + 1);
    for (size_t i = 0; i < known->len; i++) {
        candidates[i] = known->pdata[i];
    }
    g_autofree char *nearest = tmk_suggest(text, candidates);
    return nearest != NULL ? g_strdup_printf("did you mean '%s'?", nearest)
                           : g_strdup("`perf list hw sw cache pmu` shows this host's events");
}
