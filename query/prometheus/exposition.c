#include "query/prometheus/exposition.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "query/prometheus/labels.h"
#include "query/prometheus/names.h"
#include "schema/limits.h"

#include <math.h>

#define FRESH_NS (5 * TMK_MINUTE) /* As long as Prometheus looks back. */
#define FIRST_LOOK_NS (3 * TMK_SECOND)

typedef struct {
    int64_t id;
    char *label; /* host="NAME" */
} live_host;

typedef struct {
    tmk_catalog *catalog;
    tmk_db *db;
    const Telemark__V1__MetricsRequest *request;
    int64_t now_ns;
    tmk_metric_names *names;
    GArray *hosts;   /* Of live_host. */
    GTree *families; /* By name, the text of each that has not been sent. */
} exposition;

typedef struct {
    tmk_cell_type type;
    int64_t value;
} latest_cell;

static bool matches(char *const *globs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (tmk_glob_match(globs[i], name)) {
            return true;
        }
    }
    return count == 0;
}

/* As on the command line, `cpu` stands for `cpu.*`. */
static bool wants_counter(const exposition *self, const char *counter)
{
    const Telemark__V1__MetricsRequest *request = self->request;
    for (size_t i = 0; i < request->n_counters; i++) {
        const char *word = request->counters[i];
        if (g_str_has_prefix(counter, word) && counter[strlen(word)] == '.') {
            return true;
        }
    }
    return matches(request->counters, request->n_counters, counter);
}

static void append_escaped(GString *out, const char *text, const char *special)
{
    g_autofree char *valid = tmk_label_value(text);
    for (const char *at = valid; *at != '\0'; at++) {
        if (strchr(special, *at) != NULL) {
            g_string_append_c(out, '\\');
        }
        g_string_append_c(out, *at == '\n' ? 'n' : *at);
    }
}

static GString *append_label(GString *out, const char *name, const char *value)
{
    append_escaped(g_string_append(g_string_append(out, name), "=\""), value, "\\\"\n");
    return g_string_append_c(out, '"');
}

/* Begins a line, up to its labels. */
static GString *begin_series(exposition *self, const char *name, bool is_counter, const char *help)
{
    GString *text = g_tree_lookup(self->families, name);
    if (text == NULL) {
        text = g_string_new(NULL);
        g_string_printf(text, "# HELP %s ", name);
        append_escaped(text, help, "\\\n");
        g_string_append_printf(text, "\n# TYPE %s %s\n", name, is_counter ? "counter" : "gauge");
        g_tree_insert(self->families, (char *)name, text);
    }
    return g_string_append_c(g_string_append(text, name), '{');
}

static void end_series(GString *text, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (value == trunc(value) && fabs(value) < 0x1p53) {
        g_string_append_printf(text, "} %" G_GINT64_FORMAT "\n", (int64_t)value);
    } else {
        g_string_append_printf(text, "} %s\n",
                               !isinf(value) ? tmk_json_format_double(digits, value)
                               : value > 0   ? "+Inf"
                                             : "-Inf");
    }
}

static void describe_host(exposition *self, const live_host *host, bool is_live)
{
    GString *text = begin_series(self, TMK_METRIC_HOST_UP, false,
                                 "1 while the host's agent is heard, and 0 while it is silent");
    end_series(g_string_append(text, host->label), is_live);
    if (is_live) {
        text = begin_series(self, TMK_METRIC_HOST_INFO, false, "The host's description and labels");
        g_autoptr(GPtrArray) labels = tmk_host_info_labels(self->db, host->id);
        for (guint i = 0; i < labels->len; i += 2) {
            append_label(g_string_append(text, i > 0 ? "," : ""), labels->pdata[i],
                         labels->pdata[i + 1]);
        }
        end_series(text, 1);
    }
}

static void list_hosts(exposition *self)
{
    g_autoptr(tmk_rows) rows =
        tmk_db_query(self->db,
                     "SELECT id, name, state FROM hosts JOIN tmk_hosts ON name = host"
                     " WHERE state IN ('live', 'silent')"
                     " UNION ALL SELECT id, name, 'own' FROM tmk_hosts WHERE name = ? ORDER BY 2",
                     TMK_TEXT(TMK_OWN_HOST));
    while (tmk_db_next(self->db, rows)) {
        const char *name = tmk_rows_text(rows, 1);
        const char *state = tmk_rows_text(rows, 2);
        if (!matches(self->request->hosts, self->request->n_hosts, name)) {
            continue;
        }
        live_host host = {sqlite3_column_int64(rows, 0),
                          g_string_free(append_label(g_string_new(NULL), "host", name), FALSE)};
        if (!g_str_equal(state, "own")) {
            describe_host(self, &host, g_str_equal(state, "live"));
        }
        if (g_str_equal(state, "silent")) {
            g_free(host.label);
        } else {
            g_array_append_val(self->hosts, host);
        }
    }
}

static void keep_last_row(const tmk_frame_slice *slice, const tmk_tile_rows *tile, size_t column,
                          size_t first, latest_cell *cell)
{
    const uint8_t *types = tmk_tile_types(slice->table, tile, column);
    for (size_t row = slice->end; row-- > first;) {
        if (types[row] != TMK_ABSENT) {
            *cell = (latest_cell){types[row], tmk_tile_values(slice->table, tile, column)[row]};
            return;
        }
    }
}

/* Each frame replaces the last, unless `merges`. */
static void keep_latest(GTree *tiles, const tmk_frame_slice *slice, bool merges)
{
    if (!merges) {
        g_tree_remove_all(tiles);
    }
    const tmk_frame_table *table = slice->table;
    for (guint i = 0; i < table->tiles->len; i++) {
        const tmk_tile_rows *tile = table->tiles->pdata[i];
        latest_cell *cells = g_tree_lookup(tiles, tile->name);
        if (cells == NULL) {
            cells = g_new0(latest_cell, table->columns);
            g_tree_insert(tiles, g_strdup(tile->name), cells);
        }
        for (size_t column = 0; column < table->columns; column++) {
            keep_last_row(slice, tile, column, merges ? slice->first : slice->end - 1,
                          &cells[column]);
        }
    }
}

static int by_name(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

/* By tile, its latest_cell for each stream. A source's frame has all its tiles, so one that has
 * gone goes stale at once. Programs that share a space each send frames with their own tiles. */
static GTree *read_latest(exposition *self, int64_t host, const tmk_host_space *space)
{
    GTree *tiles = g_tree_new_full(by_name, NULL, g_free, g_free);
    bool merges = !tmk_db_run(self->db, "SELECT 1 FROM tmk_sources WHERE host = ? AND source = ?",
                              TMK_INT(host), TMK_TEXT(space->newest->name));
    for (int64_t look_ns = merges ? FRESH_NS : FIRST_LOOK_NS;
         g_tree_nnodes(tiles) == 0 && look_ns <= FRESH_NS; look_ns *= 10) {
        tmk_window window = {{self->now_ns - look_ns, self->now_ns + FRESH_NS}, TMK_RANGE_ALL};
        g_autoptr(tmk_frame_scan) scan = tmk_host_space_scan(self->catalog, host, space, window);
        for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
            keep_latest(tiles, &slice, merges);
        }
    }
    return tiles;
}

static void write_space(exposition *self, const live_host *host, const tmk_host_space *space)
{
    g_autoptr(GTree) tiles = NULL;
    g_autofree char *label = tmk_tile_label(space->newest);
    for (guint i = 0; i < space->streams->len; i++) {
        const char *counter = space->counters->pdata[i];
        if (!wants_counter(self, counter)) {
            continue;
        }
        tiles = tiles ?: read_latest(self, host->id, space);
        const tmk_metric *metric = tmk_metric_of(self->names, space, i);
        const char *help = ((const tmk_stream *)space->streams->pdata[i])->help;
        g_autofree char *title = g_strconcat(counter, *help != '\0' ? ": " : "", help, NULL);
        for (GTreeNode *node = g_tree_node_first(tiles); node != NULL;
             node = g_tree_node_next(node)) {
            const char *tile = g_tree_node_key(node);
            latest_cell cell = ((const latest_cell *)g_tree_node_value(node))[i];
            if (cell.type == TMK_ABSENT) {
                continue;
            }
            GString *text = begin_series(self, metric->name, metric->is_counter, title);
            g_string_append(text, host->label);
            if (*tile != '\0') {
                append_label(g_string_append_c(text, ','), label, tile);
            }
            end_series(text, tmk_metric_value(metric, cell.type, cell.value));
        }
    }
}

static bool send_families(exposition *self, tmk_text_sink sink, void *data, GError **error)
{
    bool sent = tmk_db_check(self->db, error);
    for (GTreeNode *node = g_tree_node_first(self->families); sent && node != NULL;
         node = g_tree_node_next(node)) {
        sent = sink(g_tree_node_value(node), data, error);
    }
    g_tree_remove_all(self->families);
    return sent;
}

/* A family's lines must be together, so each space is read on every host before the next. */
static bool expose(exposition *self, tmk_text_sink sink, void *data, GError **error)
{
    list_hosts(self);
    g_autoptr(tmk_rows) names =
        tmk_db_query(self->db, "SELECT DISTINCT name FROM tmk_spaces ORDER BY name");
    while (send_families(self, sink, data, error)) {
        if (!tmk_db_next(self->db, names)) {
            return tmk_db_check(self->db, error);
        }
        for (guint i = 0; i < self->hosts->len; i++) {
            const live_host *host = &g_array_index(self->hosts, live_host, i);
            g_autoptr(GPtrArray) spaces =
                tmk_host_spaces(self->catalog, host->id, tmk_rows_text(names, 0));
            if (spaces->len > 0) {
                write_space(self, host, spaces->pdata[0]);
            }
        }
    }
    return false;
}

static void clear_host(void *host)
{
    g_free(((live_host *)host)->label);
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

bool tmk_expose_metrics(tmk_catalog *catalog, const Telemark__V1__MetricsRequest *request,
                        int64_t now_ns, tmk_text_sink sink, void *data, GError **error)
{
    tmk_db *db = tmk_catalog_db(catalog);
    g_autoptr(tmk_metric_names) names = tmk_metric_names_new(db);
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(live_host));
    g_array_set_clear_func(hosts, clear_host);
    g_autoptr(GTree) families = g_tree_new_full(by_name, NULL, NULL, free_text);
    return expose(&(exposition){catalog, db, request, now_ns, names, hosts, families}, sink, data,
                  error);
}
