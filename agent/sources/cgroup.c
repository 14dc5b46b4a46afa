/* Every cgroup's CPU, memory, I/O and pressure: docs/cgroups.md. The CPU totals take one file and
 * are read each time. The details take nine, so they are read for cgroups that have run, in turns.
 */
#include "agent/sources/block_layers.h"
#include "agent/sources/cgroup_cpu.h"
#include "agent/sources/scan.h"
#include "base/clock.h"

/* A cgroup that does not run can still lose memory, or be given other limits. */
#define IDLE_DETAILS_NS TMK_MINUTE

enum {
    DETAILS_PER_READING = 150
};

enum {
    MEMORY = TMK_CGROUP_CPU_TOTALS,
    MEMORY_LIMIT,
    MEMORY_ANON,
    MAJOR_FAULTS,
    MEMORY_THROTTLES,
    OOM_KILLS,
    READ_BYTES,
    WRITE_BYTES,
    READS,
    WRITES,
    CPU_PRESSURE,
    MEMORY_PRESSURE,
    IO_PRESSURE,
    TASKS,
};

#define PRESSURE(name, what)                                                                       \
    TMK_TOTAL(NULL, name, "ns", "Time when at least one of its tasks waited for " what,            \
              .scale = TMK_US)

static const tmk_field fields[] = {
    TMK_CGROUP_CPU_FIELDS,
    [MEMORY] = TMK_LEVEL(NULL, "memory", "bytes", "Memory in use, with the page cache"),
    [MEMORY_LIMIT] = TMK_LEVEL(NULL, "memory_limit", "bytes", "Its own hard limit, if it has one"),
    [MEMORY_ANON] = TMK_LEVEL("anon", "memory_anon", "bytes", "Memory that no file backs"),
    [MAJOR_FAULTS] = TMK_TOTAL("pgmajfault", "major_faults", "", "Faults that read from disk"),
    [MEMORY_THROTTLES] =
        TMK_TOTAL("high", "memory_throttles", "", "Times it was slowed for passing memory.high"),
    [OOM_KILLS] = TMK_TOTAL("oom_kill", "oom_kills", "", "Processes killed for memory"),
    /* These sums fall when a disk is unplugged. */
    [READ_BYTES] = TMK_TOTAL("rbytes=", "read_bytes", "bytes", "Read from disks", .erratic = true),
    [WRITE_BYTES] =
        TMK_TOTAL("wbytes=", "write_bytes", "bytes", "Written to disks", .erratic = true),
    [READS] = TMK_TOTAL("rios=", "reads", "", "Reads from disks", .erratic = true),
    [WRITES] = TMK_TOTAL("wios=", "writes", "", "Writes to disks", .erratic = true),
    [CPU_PRESSURE] = PRESSURE("cpu_pressure", "a CPU"),
    [MEMORY_PRESSURE] = PRESSURE("memory_pressure", "memory"),
    [IO_PRESSURE] = PRESSURE("io_pressure", "disks"),
    [TASKS] = TMK_LEVEL(NULL, "tasks", "", "Processes and threads"),
};

typedef struct {
    int64_t cpu_time; /* When its details were last read. */
    int64_t detailed_ns;
} cgroup_notes;

typedef struct {
    tmk_cgroup_tree *tree;
    tmk_block_layers *layers;
    guint turn; /* Where in the list the details go on. */
    bool started;
} cgroup_state;

static void fill_number(const char *text, tmk_tile *tile, size_t field)
{
    uint64_t number;
    if (text != NULL && tmk_scan_number(&text, &number)) {
        tmk_tile_set(tile, field, number);
    }
}

static uint64_t number_after(const char *line, const char *key)
{
    const char *cursor = strstr(line, key);
    uint64_t number;
    cursor = cursor != NULL ? cursor + strlen(key) : "";
    return tmk_scan_number(&cursor, &number) ? number : 0;
}

/* A line for each device, such as "8:0 rbytes=1459200 wbytes=314773504 rios=192 wios=353 ...".
 * Each layer of a stack counts the same I/O, and either end can miss some: the bottom what
 * dm-crypt's own threads write, and the top what goes to a partition beside the stack. */
static void fill_io(tmk_source_context *context, const char *text, tmk_tile *tile)
{
    if (text == NULL) {
        return;
    }
    cgroup_state *state = context->state;
    uint64_t top[WRITES + 1] = {0};
    uint64_t bottom[WRITES + 1] = {0};
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line != NULL && **line != '\0'; line++) {
        g_autofree char *number = g_strndup(*line, strspn(*line, "0123456789:"));
        tmk_block_layer layer = tmk_block_layers_find(state->layers, number, context->now_ns);
        for (size_t field = READ_BYTES; field <= WRITES; field++) {
            uint64_t amount = number_after(*line, fields[field].key);
            top[field] += layer.is_top ? amount : 0;
            bottom[field] += layer.is_bottom ? amount : 0;
        }
    }
    for (size_t field = READ_BYTES; field <= WRITES; field++) {
        tmk_tile_set(tile, field, MAX(top[field], bottom[field]));
    }
}

/* The first line is that of "some". */
static void fill_pressure(const char *text, tmk_tile *tile, size_t field)
{
    uint64_t total;
    if (text != NULL && tmk_scan_pressure(&text, &total)) {
        tmk_tile_set(tile, field, total);
    }
}

static const char *file(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup, const char *name)
{
    return tmk_cgroup_read(tree, cgroup, TMK_CGROUP_V2, name);
}

static void fill_details(tmk_source_context *context, const tmk_cgroup *cgroup, tmk_tile *tile)
{
    tmk_cgroup_tree *tree = ((cgroup_state *)context->state)->tree;
    fill_number(file(tree, cgroup, "memory.current"), tile, MEMORY);
    fill_number(file(tree, cgroup, "memory.max"), tile, MEMORY_LIMIT);
    tmk_scan_keyed(file(tree, cgroup, "memory.stat"), fields, MEMORY_ANON, MEMORY_THROTTLES, tile);
    tmk_scan_keyed(file(tree, cgroup, "memory.events"), fields, MEMORY_THROTTLES, READ_BYTES, tile);
    fill_io(context, file(tree, cgroup, "io.stat"), tile);
    fill_pressure(file(tree, cgroup, "cpu.pressure"), tile, CPU_PRESSURE);
    fill_pressure(file(tree, cgroup, "memory.pressure"), tile, MEMORY_PRESSURE);
    fill_pressure(file(tree, cgroup, "io.pressure"), tile, IO_PRESSURE);
    fill_number(file(tree, cgroup, "pids.current"), tile, TASKS);
}

/* Gives whether it read the details. */
static bool fill_cgroup(tmk_source_context *context, tmk_cgroup *cgroup, tmk_tile *tile,
                        bool may_detail)
{
    cgroup_state *state = context->state;
    cgroup_notes *notes = (void *)cgroup->notes;
    tmk_cgroup_cpu cpu = tmk_cgroup_cpu_read(state->tree, cgroup);
    tmk_cgroup_cpu_fill(&cpu, tile);
    int64_t cpu_time = cpu.totals[TMK_CGROUP_CPU_TIME];
    bool idle = notes->detailed_ns != 0 && cpu_time == notes->cpu_time &&
                context->now_ns - notes->detailed_ns < IDLE_DETAILS_NS;
    if (!may_detail || idle || cgroup->inodes[TMK_CGROUP_V2] == 0) {
        return false;
    }
    *notes = (cgroup_notes){cpu_time, context->now_ns};
    fill_details(context, cgroup, tile);
    return true;
}

static bool read_cgroups(tmk_source_context *context, tmk_reading *reading,
                         G_GNUC_UNUSED GError **error)
{
    cgroup_state *state = context->state;
    tmk_cgroup_tree_walk(state->tree, context->now_ns);
    tmk_cgroup_tree_explain(state->tree, reading);
    const GPtrArray *cgroups = tmk_cgroup_tree_list(state->tree);
    /* Tiles are asked for in the list's order, so that the shallow ones get under the cap. */
    g_autofree tmk_tile **tiles = g_new(tmk_tile *, cgroups->len);
    for (guint i = 0; i < cgroups->len; i++) {
        tiles[i] = tmk_cgroup_tile(cgroups->pdata[i], reading);
    }
    guint allowance = state->started ? DETAILS_PER_READING : cgroups->len;
    for (guint step = 0, first = state->turn; step < cgroups->len; step++) {
        guint i = (first + step) % cgroups->len;
        if (tiles[i] != NULL && fill_cgroup(context, cgroups->pdata[i], tiles[i], allowance > 0)) {
            allowance--;
            state->turn = i + 1;
        }
    }
    state->started = true;
    return true;
}

static bool open_cgroups(tmk_source_context *context, GError **error)
{
    cgroup_state state = {.tree = tmk_cgroup_tree_open(context->host, sizeof(cgroup_notes), error)};
    context->absent = state.tree == NULL;
    if (context->absent) {
        return false;
    }
    state.layers = tmk_block_layers_new(context->host);
    context->state = g_memdup2(&state, sizeof state);
    return true;
}

static void close_cgroups(tmk_source_context *context)
{
    cgroup_state *state = context->state;
    tmk_block_layers_free(state->layers);
    tmk_cgroup_tree_close(state->tree);
    g_free(state);
}

const tmk_source tmk_source_cgroup = {
    .name = "cgroup",
    .help = "CPU, memory, I/O and pressure of each cgroup",
    .tile_title = "cgroup",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .exclude = (const char *const[]){"*.mount", "*.socket", "*.swap", NULL},
    .interval_ns = 10 * TMK_SECOND,
    .may_hang = true,
    .open = open_cgroups,
    .read = read_cgroups,
    .close = close_cgroups,
};
