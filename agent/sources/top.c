/* The processes that use the most CPU and the most memory: docs/cgroups.md. */
#include "agent/sources/fields.h"
#include "agent/sources/scan.h"
#include "agent/sources/top_census.h"
#include "base/clock.h"

#include <unistd.h>

/* A process keeps its tile for this long after it last ranked, so that series do not flicker. */
#define TENURE_NS TMK_MINUTE
#define MIN_CPUS 0.005F

enum {
    RANKED = 10, /* By each measure. */
    MAX_TILES = 32
};

enum {
    CPU_TIME,
    SYSTEM_TIME,
    RESIDENT,
    THREADS,
    MAJOR_FAULTS,
    READ_BYTES,
    WRITE_BYTES
};

static const tmk_field fields[] = {
    [CPU_TIME] = TMK_TOTAL(NULL, "cpu_time", "ns", "CPU time used, in user and kernel mode"),
    [SYSTEM_TIME] = TMK_TOTAL(NULL, "system_time", "ns", "The part of cpu_time in kernel mode"),
    [RESIDENT] = TMK_LEVEL(NULL, "resident", "bytes", "Memory in RAM, shared pages included"),
    [THREADS] = TMK_LEVEL(NULL, "threads", "", "Threads"),
    [MAJOR_FAULTS] = TMK_TOTAL(NULL, "major_faults", "", "Faults that read from disk"),
    [READ_BYTES] =
        TMK_TOTAL("read_bytes", "read_bytes", "bytes", "Read from disks, with reaped children"),
    [WRITE_BYTES] =
        TMK_TOTAL("write_bytes", "write_bytes", "bytes", "Written for disks, with reaped children"),
};

typedef struct {
    int pid;
    int64_t start_ticks;
    int64_t ranked_ns;
    char tile[80];
} member;

typedef struct {
    tmk_top_census *census;
    member members[MAX_TILES];
    size_t member_count;
    bool sees_only_its_own;
} top_state;

/* The highest scores so far, in order. */
typedef struct {
    struct {
        float score;
        const tmk_top_process *process;
    } places[RANKED];
} ranking;

static void rank(ranking *best, const tmk_top_process *process, float score)
{
    size_t place = RANKED;
    for (; place > 0 && score > best->places[place - 1].score; place--) {
        if (place < RANKED) {
            best->places[place] = best->places[place - 1];
        }
    }
    if (place < RANKED) {
        best->places[place].score = score;
        best->places[place].process = process;
    }
}

static void admit(top_state *state, const tmk_top_process *process, int64_t now_ns)
{
    member *seat = state->members;
    for (member *one = state->members; one < state->members + state->member_count; one++) {
        if (one->pid == process->pid) {
            one->start_ticks = process->start_ticks;
            one->ranked_ns = now_ns;
            return;
        }
        seat = one->ranked_ns < seat->ranked_ns ? one : seat;
    }
    if (state->member_count < MAX_TILES) {
        seat = &state->members[state->member_count++];
    }
    *seat = (member){.pid = process->pid, .start_ticks = process->start_ticks, .ranked_ns = now_ns};
}

static void choose(top_state *state, int64_t now_ns)
{
    ranking busiest = {0};
    ranking largest = {0};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tmk_top_census_processes(state->census));
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const tmk_top_process *process = key;
        rank(&busiest, process, process->cpus >= MIN_CPUS ? process->cpus : 0);
        rank(&largest, process, process->resident_pages);
    }
    for (size_t i = 0; i < RANKED; i++) {
        if (busiest.places[i].process != NULL) {
            admit(state, busiest.places[i].process, now_ns);
        }
        if (largest.places[i].process != NULL) {
            admit(state, largest.places[i].process, now_ns);
        }
    }
}

/* Only the process's owner, and whoever may trace it, can read this file. */
static void fill_io(const tmk_host *host, int pid, tmk_tile *tile)
{
    g_autofree char *path = g_strdup_printf("proc/%d/io", pid);
    g_autofree char *text = tmk_host_read_once(host, path, NULL);
    tmk_scan_keyed(text, fields, READ_BYTES, G_N_ELEMENTS(fields), tile);
}

/* False if it is a member no more. */
static bool fill_member(const tmk_source_context *context, member *one, tmk_reading *reading)
{
    const top_state *state = context->state;
    tmk_process_stat stat;
    if (context->now_ns - one->ranked_ns > TENURE_NS ||
        !tmk_top_census_measure(state->census, one->pid, context->now_ns, &stat) ||
        stat.start_ticks != one->start_ticks) {
        return false;
    }
    /* The kernel's workers are named after the job of the moment. */
    if (one->tile[0] == '\0' || !stat.kernel_thread) {
        g_snprintf(one->tile, sizeof one->tile, "%d:%s", one->pid, stat.name);
    }
    tmk_tile *tile = tmk_reading_tile(reading, one->tile, strlen(one->tile));
    if (tile != NULL) {
        int64_t tick_ns = TMK_SECOND / sysconf(_SC_CLK_TCK);
        tmk_tile_identify(tile, (uint64_t)stat.start_ticks);
        tmk_tile_set(tile, CPU_TIME, (uint64_t)((stat.user_ticks + stat.system_ticks) * tick_ns));
        tmk_tile_set(tile, SYSTEM_TIME, (uint64_t)(stat.system_ticks * tick_ns));
        tmk_tile_set(tile, RESIDENT, (uint64_t)stat.resident_pages * (uint64_t)getpagesize());
        tmk_tile_set(tile, THREADS, (uint64_t)stat.threads);
        tmk_tile_set(tile, MAJOR_FAULTS, (uint64_t)stat.major_faults);
        fill_io(context->host, one->pid, tile);
    }
    return true;
}

static bool read_top(tmk_source_context *context, tmk_reading *reading,
                     G_GNUC_UNUSED GError **error)
{
    top_state *state = context->state;
    tmk_top_census_advance(state->census, context->now_ns);
    choose(state, context->now_ns);
    size_t kept = 0;
    for (size_t i = 0; i < state->member_count; i++) {
        if (fill_member(context, &state->members[i], reading)) {
            state->members[kept++] = state->members[i];
        }
    }
    state->member_count = kept;
    if (state->sees_only_its_own) {
        tmk_reading_partial(reading, TMK_PROC_HIDES_REASON);
    }
    return true;
}

static bool open_top(tmk_source_context *context, GError **error)
{
    g_autofree char *proc_path = tmk_host_path(context->host, "proc");
    top_state state = {.census = tmk_top_census_open(context->host, error),
                       .sees_only_its_own = tmk_proc_hides_others(proc_path)};
    context->state = state.census != NULL ? g_memdup2(&state, sizeof state) : NULL;
    return context->state != NULL;
}

static void close_top(tmk_source_context *context)
{
    top_state *state = context->state;
    tmk_top_census_close(state->census);
    g_free(state);
}

const tmk_source tmk_source_top = {
    .name = "top",
    .help = "The processes that use the most CPU and memory",
    .tile_title = "process",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .interval_ns = 5 * TMK_SECOND,
    .may_hang = true,
    .may_be_empty = true,
    .open = open_top,
    .read = read_top,
    .close = close_top,
};
