#include "query/prometheus/names.h"

#include <math.h>
#include <xxhash.h>

struct tmk_metric_names {
    GHashTable *owners;  /* By metric name, the counter that has it. */
    GHashTable *metrics; /* By counter, unit and kind. */
};

typedef struct {
    const char *unit;
    const char *suffix;
    double divisor;
    const char *word; /* That a stream's name may end in, and that the suffix replaces. */
} conversion;

static const conversion conversions[] = {
    {"ns", "seconds", 1e9, "_ns"},
    {"us", "seconds", 1e6, "_us"},
    {"ms", "seconds", 1e3, "_ms"},
    {"s", "seconds", 1, "_s"},
    {"timestamp", "timestamp_seconds", 1e9, "_ts"},
    {"bytes/s", "bytes_per_second", 1, "_bytes"},
    {"%", "ratio", 100, "_percent"},
    {"percent", "ratio", 100, "_percent"},
};

/* Prometheus gives these to its own types. */
static const char *const reserved_endings[] = {"_total", "_count", "_sum", "_bucket"};

char *tmk_snake_case(const char *text)
{
    GString *out = g_string_new(NULL);
    bool apart = false;
    for (const char *at = text; *at != '\0'; at++) {
        apart |=
            !g_ascii_isalnum(*at) || (at > text && g_ascii_islower(at[-1]) && g_ascii_isupper(*at));
        if (g_ascii_isalnum(*at)) {
            g_string_append(out, apart && out->len > 0 ? "_" : "");
            g_string_append_c(out, g_ascii_tolower(*at));
            apart = false;
        }
    }
    return g_string_free(out, FALSE);
}

static bool drop_ending(GString *name, const char *ending)
{
    bool found = g_str_has_suffix(name->str, ending);
    g_string_truncate(name, name->len - (found ? strlen(ending) : 0));
    return found;
}

/* A unit that the name has already, as in disk.read_bytes, moves to its end. */
static void append_unit(GString *name, const char *unit, double *divisor)
{
    g_autofree char *own = tmk_snake_case(unit);
    const char *suffix = own;
    *divisor = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(conversions); i++) {
        if (g_str_equal(conversions[i].unit, unit)) {
            suffix = conversions[i].suffix;
            *divisor = conversions[i].divisor;
            drop_ending(name, conversions[i].word);
        }
    }
    if (*suffix != '\0') {
        g_autofree char *ending = g_strconcat("_", suffix, NULL);
        drop_ending(name, ending);
        g_string_append(name, ending);
    }
}

static tmk_metric *new_metric(const char *counter, const char *unit, bool is_counter,
                              bool is_hashed)
{
    g_autofree char *words = tmk_snake_case(counter);
    GString *name = g_string_new(g_str_has_prefix(words, "telemark_") ? "" : "telemark_");
    g_string_append(name, *words != '\0' ? words : "unnamed");
    if (is_counter) {
        drop_ending(name, "_total");
    }
    if (is_hashed) {
        g_string_append_printf(name, "_%08x", (unsigned)XXH3_64bits(counter, strlen(counter)));
    }
    tmk_metric *metric = g_new0(tmk_metric, 1);
    append_unit(name, unit, &metric->divisor);
    for (size_t i = 0; i < G_N_ELEMENTS(reserved_endings) && !is_counter; i++) {
        g_string_append(name, g_str_has_suffix(name->str, reserved_endings[i]) ? "_value" : "");
    }
    metric->name = g_string_free(g_string_append(name, is_counter ? "_total" : ""), FALSE);
    metric->is_counter = is_counter;
    return metric;
}

static void free_metric(void *metric)
{
    g_free(((tmk_metric *)metric)->name);
    g_free(metric);
}

static const tmk_metric *find(tmk_metric_names *names, const char *counter, const char *unit,
                              bool is_counter)
{
    g_autofree char *key = g_strdup_printf("%d %zu %s%s", is_counter, strlen(unit), unit, counter);
    tmk_metric *metric = g_hash_table_lookup(names->metrics, key);
    if (metric != NULL) {
        return metric;
    }
    metric = new_metric(counter, unit, is_counter, false);
    const char *owner = g_hash_table_lookup(names->owners, metric->name);
    if (owner == NULL) {
        g_hash_table_insert(names->owners, g_strdup(metric->name), g_strdup(counter));
    } else if (!g_str_equal(owner, counter)) {
        free_metric(metric);
        metric = new_metric(counter, unit, is_counter, true);
    }
    g_hash_table_insert(names->metrics, g_steal_pointer(&key), metric);
    return metric;
}

tmk_metric_names *tmk_metric_names_new(tmk_db *db)
{
    tmk_metric_names *names = g_new(tmk_metric_names, 1);
    names->owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    names->metrics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_metric);
    g_hash_table_insert(names->owners, g_strdup(TMK_METRIC_HOST_INFO), g_strdup(""));
    g_hash_table_insert(names->owners, g_strdup(TMK_METRIC_HOST_UP), g_strdup(""));
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db, "SELECT name, unit, kind = 'cumulative' FROM tmk_streams ORDER BY space, name");
    while (tmk_db_next(db, rows)) {
        find(names, tmk_rows_text(rows, 0), tmk_rows_text(rows, 1), sqlite3_column_int(rows, 2));
    }
    return names;
}

void tmk_metric_names_free(tmk_metric_names *names)
{
    g_hash_table_unref(names->owners);
    g_hash_table_unref(names->metrics);
    g_free(names);
}

const tmk_metric *tmk_metric_of(tmk_metric_names *names, const tmk_host_space *space, size_t stream)
{
    const tmk_stream *described = space->streams->pdata[stream];
    return find(names, space->counters->pdata[stream], described->unit,
                described->kind == TMK_CUMULATIVE);
}

/* One NaN of many means "stale" to Prometheus. */
double tmk_metric_value(const tmk_metric *metric, tmk_cell_type type, int64_t cell)
{
    double value = type == TMK_REAL ? ((tmk_cell){.integer = cell}).real : (double)cell;
    return isnan(value) ? NAN : value / metric->divisor;
}
