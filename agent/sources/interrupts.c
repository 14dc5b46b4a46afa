/* Interrupts, from two tables that have a column for each CPU. A large host has a million cells in
 * them, so they are read seldom, and hardware interrupts are summed over the CPUs unless asked. */
#include "agent/sources/fields.h"
#include "agent/sources/keys.h"
#include "base/clock.h"

#define INTERVAL_NS (10 * TMK_SECOND)
#define COUNT(key, name, help) TMK_TOTAL(key, name, "", help, .wraps_32 = true)

static const tmk_field interrupt_fields[] = {COUNT(NULL, "count", "Interrupts handled")};

static const tmk_field softirq_fields[] = {
    COUNT("HI", "hi", "Runs of urgent tasklets"),
    COUNT("TIMER", "timer", "Runs of timers"),
    COUNT("NET_TX", "net_tx", "Runs to send packets"),
    COUNT("NET_RX", "net_rx", "Runs to receive packets"),
    COUNT("BLOCK", "block", "Runs to complete disk requests"),
    COUNT("IRQ_POLL", "irq_poll", "Runs to poll devices"),
    COUNT("TASKLET", "tasklet", "Runs of tasklets"),
    COUNT("SCHED", "sched", "Runs to balance load between CPUs"),
    COUNT("HRTIMER", "hrtimer", "Runs of high-resolution timers"),
    COUNT("RCU", "rcu", "Runs of RCU callbacks"),
};

typedef struct {
    unsigned cpu;
    uint64_t count; /* In the row last scanned. */
    tmk_tile *tile; /* For softirqs. */
} column;

typedef struct {
    GArray *columns;
    uint64_t cpus_hash;
    GString *name;
    tmk_keys keys;
} table;

static column *column_at(const table *state, size_t index)
{
    return &g_array_index(state->columns, column, index);
}

static bool open_table(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    table *state = context->state = g_new0(table, 1);
    state->columns = g_array_new(FALSE, FALSE, sizeof(column));
    state->name = g_string_new(NULL);
    tmk_keys_init(&state->keys, context->fields, context->field_count);
    return true;
}

static void close_table(tmk_source_context *context)
{
    table *state = context->state;
    g_array_unref(state->columns);
    g_string_free(state->name, TRUE);
    g_free(state);
}

/* Learns the columns from the heading, and gives the first row. */
static const char *read_table(tmk_source_context *context, const char *path, GError **error)
{
    table *state = context->state;
    const char *text = tmk_host_read(context->host, path, error);
    if (text == NULL) {
        return NULL;
    }
    g_array_set_size(state->columns, 0);
    state->cpus_hash = 0;
    for (column next = {0}; tmk_scan_cpu(&text, "CPU", &next.cpu);) {
        g_array_append_val(state->columns, next);
        state->cpus_hash = state->cpus_hash * 1000003 + next.cpu + 1;
    }
    if (state->columns->len == 0) {
        tmk_scan_fail(context->host, path, error);
        return NULL;
    }
    return tmk_scan_next_line(text);
}

/* Gives how many counts the row has: ERR and MIS have one, for the whole host. */
static size_t scan_counts(table *state, const char **cursor)
{
    size_t count = 0;
    for (const char *next = *cursor;
         count < state->columns->len && tmk_scan_number(&next, &column_at(state, count)->count);
         count++) {
        *cursor = next;
    }
    return count;
}

/* A row ends with its controller, two or more spaces, and its devices, if it has any. */
static tmk_word find_devices(const char *description)
{
    const char *end = description + strcspn(description, "\r\n");
    for (const char *start = end; start - description >= 2; start--) {
        if (start[-1] == ' ' && start[-2] == ' ') {
            return (tmk_word){start, (size_t)(end - start)};
        }
    }
    return (tmk_word){end, 0};
}

/* Scans a row's counts, and names it "LOC", or "43:ahci" since a number alone says nothing. */
static size_t scan_interrupt(table *state, const char **cursor)
{
    tmk_word label = tmk_scan_label(cursor);
    if (label.length == 0) {
        return 0;
    }
    size_t count = scan_counts(state, cursor);
    g_string_truncate(state->name, 0);
    g_string_append_len(state->name, label.start, (gssize)label.length);
    tmk_word devices = find_devices(*cursor);
    if (g_ascii_isdigit(label.start[0]) && devices.length > 0) {
        g_string_append_c(state->name, ':');
        g_string_append_len(state->name, devices.start, (gssize)devices.length);
    }
    return count;
}

static void add_sum(table *state, size_t count, tmk_reading *reading)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += column_at(state, i)->count;
    }
    tmk_tile *tile = tmk_reading_tile(reading, state->name->str, state->name->len);
    tmk_tile_identify(tile, state->cpus_hash); /* A CPU that goes offline takes its column away. */
    tmk_tile_set(tile, 0, sum);
}

static void add_each_cpu(table *state, size_t count, tmk_reading *reading)
{
    size_t stem_length = state->name->len;
    for (size_t i = 0; i < count && count == state->columns->len; i++) {
        char suffix[sizeof "@4294967295"];
        g_snprintf(suffix, sizeof suffix, "@%u", column_at(state, i)->cpu);
        g_string_append(g_string_truncate(state->name, stem_length), suffix);
        tmk_tile *tile = tmk_reading_tile(reading, state->name->str, state->name->len);
        tmk_tile_set(tile, 0, column_at(state, i)->count);
    }
}

static bool read_interrupts(tmk_source_context *context, tmk_reading *reading,
                            void (*add)(table *, size_t, tmk_reading *), GError **error)
{
    const char *text = read_table(context, "proc/interrupts", error);
    if (text == NULL) {
        return false;
    }
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        size_t count = scan_interrupt(context->state, &text);
        if (count > 0) {
            add(context->state, count, reading);
        }
    }
    return true;
}

static bool read_sums(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    return read_interrupts(context, reading, add_sum, error);
}

static bool read_each_cpu(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    return read_interrupts(context, reading, add_each_cpu, error);
}

/* proc/softirqs has a column for every CPU that could ever be plugged in. */
static void add_online_tiles(tmk_source_context *context, tmk_reading *reading)
{
    table *state = context->state;
    tmk_cpu_set online;
    bool known = tmk_host_online_cpus(context->host, &online, NULL);
    for (size_t i = 0; i < state->columns->len; i++) {
        column *each = column_at(state, i);
        if (!known || tmk_cpu_set_has(&online, each->cpu)) {
            each->tile = tmk_reading_numbered_tile(reading, each->cpu);
        }
    }
}

static bool read_softirqs(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    table *state = context->state;
    const char *text = read_table(context, "proc/softirqs", error);
    if (text == NULL) {
        return false;
    }
    add_online_tiles(context, reading);
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        int field = tmk_keys_find(&state->keys, tmk_scan_label(&text));
        size_t count = field >= 0 ? scan_counts(state, &text) : 0;
        for (size_t i = 0; i < count; i++) {
            tmk_tile_set(column_at(state, i)->tile, (size_t)field, column_at(state, i)->count);
        }
    }
    return true;
}

const tmk_source tmk_source_interrupts = {
    .name = "interrupts",
    .help = "Hardware interrupts, summed over the CPUs",
    .tile_title = "interrupt",
    .fields = interrupt_fields,
    .field_count = G_N_ELEMENTS(interrupt_fields),
    .interval_ns = INTERVAL_NS,
    .open = open_table,
    .read = read_sums,
    .close = close_table,
};

const tmk_source tmk_source_interrupts_by_cpu = {
    .name = "interrupts_by_cpu",
    .help = "Hardware interrupts on each CPU",
    .tile_title = "interrupt@CPU",
    .fields = interrupt_fields,
    .field_count = G_N_ELEMENTS(interrupt_fields),
    .interval_ns = INTERVAL_NS,
    .on_request = true,
    .open = open_table,
    .read = read_each_cpu,
    .close = close_table,
};

const tmk_source tmk_source_softirqs = {
    .name = "softirqs",
    .help = "Deferred interrupt work on each CPU",
    .tile_title = "CPU",
    .fields = softirq_fields,
    .field_count = G_N_ELEMENTS(softirq_fields),
    .interval_ns = INTERVAL_NS,
    .open = open_table,
    .read = read_softirqs,
    .close = close_table,
};
