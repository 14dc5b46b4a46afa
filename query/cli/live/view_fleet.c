/* The fleet: a row for each host, and a column for each counter. */
#include "query/cli/live/view.h"

#include "base/clock.h"
#include "base/readable.h"
#include "base/text.h"
#include "query/cli/command.h"
#include "query/cli/live/picker.h"
#include "query/cli/live/spark.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "schema/bytes.h"

#include <math.h>

#define LATENESS_NS (3 * TMK_SECOND) /* Besides a host's own interval between batches. */

enum {
    MAX_COUNTERS = 16,
    FALLBACK_COUNTERS = 4,
    MAX_HOST_CELLS = 28,
    MIN_SPARK_CELLS = 8,
    BY_HOST = -2, /* Counters sort by their index. */
    BY_STATE = -1,
};

static const char *const usual_counters[] = {"cpu.user",  "cpu.system",   "memory.available",
                                             "load.avg1", "net.rx_bytes", "disk.write_bytes",
                                             NULL};

enum {
    HOST,
    STATE,
    QUIET_NS,
    LABELS,
    INTERVAL_NS
};

static const char hosts_sql[] =
    "SELECT host, state, now() - last_seen, "
    "(SELECT group_concat(key || '=' || value, ' ') FROM json_each(hosts.labels)), "
    "publish_interval_ns FROM hosts WHERE host GLOB ?1";

typedef struct {
    Telemark__V1__Row *row;
    tmk_spark sparks[MAX_COUNTERS];
} fleet_host;

typedef struct {
    tmk_view base;
    char *host_glob;
    GArray *gauges; /* Shared with jobs, and never changed. */
    int64_t step_ns;
    GHashTable *hosts; /* Of fleet_host, by name. */
    int64_t end_ns;    /* INT64_MIN before there is any data. */
    int64_t lateness_ns;
    int sort, first_column;
    bool is_reversed;
    tmk_picker picker;
} fleet_view;

typedef struct {
    char *host_glob;
    GArray *gauges;
    int64_t step_ns, known_ns; /* What came before that need not be read again. */
    int64_t end_ns;
    GPtrArray *hosts;
    GPtrArray *points[MAX_COUNTERS];
} fleet_job;

static const tmk_gauge *gauge_at(const GArray *gauges, int index)
{
    return &g_array_index(gauges, tmk_gauge, index);
}

static void *ask(tmk_view *view)
{
    const fleet_view *fleet = (fleet_view *)view;
    fleet_job *job = g_new(fleet_job, 1);
    *job = (fleet_job){.host_glob = g_strdup(fleet->host_glob),
                       .gauges = g_array_ref(fleet->gauges),
                       .step_ns = fleet->step_ns,
                       .known_ns = tmk_saturating_add(fleet->end_ns, -fleet->lateness_ns),
                       .end_ns = INT64_MIN};
    return job;
}

static bool fetch(void *data, tmk_target *target, GError **error)
{
    fleet_job *job = data;
    g_autoptr(GPtrArray) end =
        tmk_target_rows(target, TMK_SQL("SELECT " TMK_SQL_END_OF_DATA), error);
    job->hosts =
        end != NULL
            ? tmk_target_rows(target, TMK_SQL(hosts_sql, tmk_sql_glob(job->host_glob)), error)
            : NULL;
    if (job->hosts == NULL || tmk_row_is_null(end->pdata[0], 0)) {
        return job->hosts != NULL;
    }
    job->end_ns = tmk_row_int(end->pdata[0], 0);
    int64_t since = tmk_saturating_add(job->end_ns, -(TMK_SPARK_STEPS - 1) * job->step_ns);
    since = tmk_spark_step_of(job->known_ns <= job->end_ns ? MAX(since, job->known_ns) : since,
                              job->step_ns) *
            job->step_ns;
    for (int i = 0; i < (int)job->gauges->len; i++) {
        const tmk_gauge *gauge = gauge_at(job->gauges, i);
        job->points[i] = tmk_target_rows(
            target,
            TMK_SQL("SELECT host, ts, iif(?6, rate, avg) FROM series(?1, ?2, ?3, ?4 + 1, 'host') "
                    "WHERE host GLOB ?5",
                    tmk_sql_text(gauge->name), tmk_sql_int(job->step_ns), tmk_sql_int(since),
                    tmk_sql_int(job->end_ns), tmk_sql_glob(job->host_glob),
                    tmk_sql_int(gauge->is_rate)),
            error);
        if (job->points[i] == NULL && tmk_error_code(*error) != TMK_NOT_FOUND) {
            return false;
        }
        g_clear_error(error); /* No host has sent that counter yet. */
    }
    return true;
}

static void free_job(void *data)
{
    fleet_job *job = data;
    for (size_t i = 0; i < MAX_COUNTERS; i++) {
        g_clear_pointer(&job->points[i], g_ptr_array_unref);
    }
    g_clear_pointer(&job->hosts, g_ptr_array_unref);
    g_array_unref(job->gauges);
    g_free(job->host_glob);
    g_free(job);
}

static void free_host(void *host)
{
    tmk_message_free(((fleet_host *)host)->row);
    g_free(host);
}

static GHashTable *new_host_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_host);
}

static void take(tmk_view *view, void *data)
{
    fleet_view *fleet = (fleet_view *)view;
    fleet_job *job = data;
    g_autoptr(GHashTable) before = fleet->hosts;
    fleet->hosts = new_host_table();
    fleet->end_ns = job->end_ns;
    fleet->lateness_ns = LATENESS_NS;
    for (size_t i = 0; i < job->hosts->len; i++) {
        Telemark__V1__Row *row = g_steal_pointer(&job->hosts->pdata[i]);
        const fleet_host *known = g_hash_table_lookup(before, tmk_row_text(row, HOST));
        fleet_host *host = known != NULL ? g_memdup2(known, sizeof *known) : g_new0(fleet_host, 1);
        host->row = row;
        g_hash_table_replace(fleet->hosts, (char *)tmk_row_text(row, HOST), host);
        fleet->lateness_ns =
            MAX(fleet->lateness_ns, tmk_saturating_add(tmk_row_int(row, INTERVAL_NS), LATENESS_NS));
    }
    for (size_t i = 0; i < fleet->gauges->len; i++) {
        for (size_t n = 0; job->points[i] != NULL && n < job->points[i]->len; n++) {
            const Telemark__V1__Row *point = job->points[i]->pdata[n];
            fleet_host *host = g_hash_table_lookup(fleet->hosts, tmk_row_text(point, 0));
            if (host != NULL) {
                tmk_spark_set(&host->sparks[i],
                              tmk_spark_step_of(tmk_row_int(point, 1), fleet->step_ns),
                              tmk_row_real(point, 2));
            }
        }
    }
}

static int64_t last_step(const fleet_view *fleet)
{
    return tmk_spark_step_of(fleet->end_ns, fleet->step_ns);
}

static bool is_in_state(const fleet_host *host, const char *state)
{
    return g_str_equal(tmk_row_text(host->row, STATE), state);
}

/* Greater comes first. */
static double rank_of(const fleet_view *fleet, const fleet_host *host)
{
    if (fleet->sort >= 0) {
        return tmk_spark_latest(&host->sparks[fleet->sort], last_step(fleet));
    }
    return fleet->sort == BY_HOST        ? 0
           : is_in_state(host, "silent") ? 2
                                         : !is_in_state(host, "live");
}

static int compare_hosts(const void *left, const void *right, void *data)
{
    const fleet_view *fleet = data;
    const char *a_name = *(char *const *)left;
    const char *b_name = *(char *const *)right;
    double a = rank_of(fleet, g_hash_table_lookup(fleet->hosts, a_name));
    double b = rank_of(fleet, g_hash_table_lookup(fleet->hosts, b_name));
    if (isnan(a) != isnan(b)) {
        return isnan(a) ? 1 : -1;
    }
    int order = ((a < b) - (a > b)) ?: strverscmp(a_name, b_name);
    return fleet->is_reversed ? -order : order;
}

static void list_hosts(fleet_view *fleet, int rows)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, fleet->hosts);
    for (fleet_host *host; g_hash_table_iter_next(&each, NULL, (void **)&host);) {
        g_autofree char *text =
            g_strjoin(" ", tmk_row_text(host->row, HOST), tmk_row_text(host->row, STATE),
                      tmk_row_text(host->row, LABELS), NULL);
        if (tmk_picker_accepts(&fleet->picker, text)) {
            g_ptr_array_add(names, g_strdup(tmk_row_text(host->row, HOST)));
        }
    }
    g_ptr_array_sort_with_data(names, compare_hosts, fleet);
    tmk_picker_set(&fleet->picker, names, rows);
}

static const fleet_host *listed_host(const fleet_view *fleet, int index)
{
    return g_hash_table_lookup(fleet->hosts, fleet->picker.names->pdata[index]);
}

static void draw_heading(const fleet_view *fleet, tmk_sheet *sheet)
{
    static const char *const states[] = {"live", "silent", "stopped", "no agent"};
    g_autoptr(GList) hosts = g_hash_table_get_values(fleet->hosts);
    unsigned total = g_hash_table_size(fleet->hosts);
    tmk_sheet_printf(sheet, TMK_INK_BOLD, "%u host%s", total, total == 1 ? "" : "s");
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        unsigned count = 0;
        for (const GList *host = hosts; host != NULL; host = host->next) {
            count += is_in_state(host->data, states[i]);
        }
        if (count > 0) {
            tmk_sheet_printf(sheet, i == 1 ? TMK_INK_ALARM : TMK_INK_PLAIN, "  %u %s", count,
                             states[i]);
        }
    }
    tmk_picker_draw_filter(&fleet->picker, sheet);
    if (fleet->end_ns != INT64_MIN) {
        g_autoptr(GString) when = g_string_new("  at ");
        tmk_readable_date(when, fleet->end_ns, "%F %T");
        tmk_sheet_add(sheet, TMK_INK_DIM, when->str);
    }
    tmk_sheet_end_line(sheet);
}

static char *describe_state(const fleet_host *host)
{
    g_autofree char *quiet = tmk_readable_text(tmk_row_real(host->row, QUIET_NS), "ns");
    return is_in_state(host, "silent") ? g_strconcat("! silent ", quiet, NULL)
                                       : g_strdup(tmk_row_text(host->row, STATE));
}

typedef struct {
    int host_cells, state_cells, spark_cells;
    int end_column;
    double peaks[MAX_COUNTERS];
} fleet_layout;

static int column_cells(const fleet_view *fleet, const fleet_layout *layout, int index)
{
    int cells = TMK_SPARK_VALUE_CELLS + (layout->spark_cells > 0 ? 1 + layout->spark_cells : 0);
    return MAX(cells, MIN(tmk_sheet_measure(gauge_at(fleet->gauges, index)->name) + 1, 32));
}

static int count_fitting(const fleet_view *fleet, const fleet_layout *layout, int room)
{
    int end = fleet->first_column;
    while (end < (int)fleet->gauges->len && (room -= 1 + column_cells(fleet, layout, end)) >= 0) {
        end++;
    }
    return MAX(end, MIN(fleet->first_column + 1, (int)fleet->gauges->len));
}

/* The sorted column is always among those that fit. Sparklines take what room is left. */
static fleet_layout lay_out(fleet_view *fleet, int width)
{
    fleet_layout layout = {.host_cells = 5, .state_cells = 6};
    for (int i = 0; i < (int)fleet->picker.names->len; i++) {
        const fleet_host *host = listed_host(fleet, i);
        g_autofree char *state = describe_state(host);
        layout.host_cells =
            MAX(layout.host_cells, tmk_sheet_measure(tmk_row_text(host->row, HOST)));
        layout.state_cells = MAX(layout.state_cells, (int)strlen(state));
        for (size_t n = 0; n < fleet->gauges->len; n++) {
            layout.peaks[n] =
                fmax(layout.peaks[n], tmk_spark_peak(&host->sparks[n], last_step(fleet)));
        }
    }
    layout.host_cells = MIN(layout.host_cells, CLAMP(width / 3, 4, MAX_HOST_CELLS));
    layout.state_cells = width < 60 ? MIN(layout.state_cells, 8) : layout.state_cells;
    int room = width - 2 - layout.host_cells - layout.state_cells;
    layout.spark_cells = room > 2 + TMK_SPARK_VALUE_CELLS + MIN_SPARK_CELLS ? MIN_SPARK_CELLS : 0;
    fleet->first_column = 0;
    while ((layout.end_column = count_fitting(fleet, &layout, room)) <= fleet->sort) {
        fleet->first_column++;
    }
    int each = room / MAX(layout.end_column - fleet->first_column, 1) - 2 - TMK_SPARK_VALUE_CELLS;
    for (fleet_layout wider = layout;
         wider.spark_cells > 0 && wider.spark_cells < MIN(each, TMK_SPARK_STEPS);) {
        wider.spark_cells++;
        layout = count_fitting(fleet, &wider, room) == layout.end_column ? wider : layout;
    }
    return layout;
}

static void draw_title(const fleet_view *fleet, int column, const char *title, int cells,
                       tmk_sheet *sheet)
{
    bool falls = (column != BY_HOST) != fleet->is_reversed;
    const char *arrow = tmk_terminal_has_unicode() ? (falls ? "↓" : "↑") : (falls ? "v" : "^");
    g_autofree char *text = g_strconcat(title, column == fleet->sort ? arrow : "", NULL);
    int indent = column >= 0 ? MAX(TMK_SPARK_VALUE_CELLS - tmk_sheet_measure(text), 0) : 0;
    sheet->column += indent;
    tmk_sheet_field(sheet, column == fleet->sort ? TMK_INK_BOLD : TMK_INK_DIM, text,
                    cells - indent);
    sheet->column++;
}

static void draw_host(const fleet_view *fleet, const fleet_layout *layout, int index,
                      tmk_sheet *sheet)
{
    const fleet_host *host = listed_host(fleet, index);
    tmk_ink ink = is_in_state(host, "live") ? TMK_INK_PLAIN : TMK_INK_DIM;
    g_autofree char *state = describe_state(host);
    if (layout->state_cells < (int)strlen(state) && is_in_state(host, "silent")) {
        state[strlen("! silent")] = '\0';
    }
    tmk_sheet_field(sheet, tmk_picker_draw_cursor(&fleet->picker, index, sheet),
                    tmk_row_text(host->row, HOST), layout->host_cells);
    sheet->column++;
    tmk_sheet_field(sheet, is_in_state(host, "silent") ? TMK_INK_ALARM : ink, state,
                    layout->state_cells);
    for (int i = fleet->first_column; i < layout->end_column; i++) {
        int start = ++sheet->column;
        tmk_spark_draw(&host->sparks[i], gauge_at(fleet->gauges, i), last_step(fleet),
                       layout->spark_cells, layout->peaks[i], ink, sheet);
        sheet->column = start + column_cells(fleet, layout, i);
    }
    tmk_sheet_end_line(sheet);
}

static void draw(tmk_view *view, tmk_sheet *sheet)
{
    fleet_view *fleet = (fleet_view *)view;
    list_hosts(fleet, sheet->height - 2);
    draw_heading(fleet, sheet);
    if (fleet->picker.names->len == 0) {
        tmk_sheet_add(sheet, TMK_INK_PLAIN,
                      fleet->picker.filter->len > 0 ? "No host matches. Esc clears the filter."
                                                    : "No host yet: " TMK_EMPTY_STORE_ADVICE ".");
        return;
    }
    fleet_layout layout = lay_out(fleet, sheet->width);
    int hidden = (int)fleet->gauges->len - (layout.end_column - fleet->first_column);
    if (hidden > 0 && !tmk_sheet_is_screen(sheet)) {
        tmk_hint("There is no room for %d of the counters; --format csv gives them all.", hidden);
    }
    sheet->column = tmk_sheet_is_screen(sheet);
    draw_title(fleet, BY_HOST, "host", layout.host_cells, sheet);
    draw_title(fleet, BY_STATE, "state", layout.state_cells, sheet);
    for (int i = fleet->first_column; i < layout.end_column; i++) {
        draw_title(fleet, i, gauge_at(fleet->gauges, i)->name, column_cells(fleet, &layout, i),
                   sheet);
    }
    if (layout.end_column < (int)fleet->gauges->len && sheet->column + 2 <= sheet->width) {
        tmk_sheet_printf(sheet, TMK_INK_DIM, "+%d", (int)fleet->gauges->len - layout.end_column);
    }
    tmk_sheet_end_line(sheet);
    for (int i = 0; i < fleet->picker.rows; i++) {
        draw_host(fleet, &layout, fleet->picker.first + i, sheet);
    }
}

static tmk_key_result press(tmk_view *view, gunichar key)
{
    fleet_view *fleet = (fleet_view *)view;
    list_hosts(fleet, fleet->picker.rows); /* Keys may come faster than it is drawn. */
    if (tmk_picker_press(&fleet->picker, key)) {
        return (tmk_key_result){.taken = true};
    }
    if (key == TMK_KEY_ENTER && tmk_picker_chosen(&fleet->picker) != NULL) {
        fleet->picker.is_pinned = true;
        return (tmk_key_result){
            .taken = true,
            .next = tmk_host_view_new(tmk_picker_chosen(&fleet->picker), fleet->step_ns)};
    }
    int move = (key == TMK_KEY_RIGHT || key == '>') - (key == TMK_KEY_LEFT || key == '<');
    if (move == 0 && key != 'r') {
        return (tmk_key_result){0};
    }
    fleet->sort = CLAMP(fleet->sort + move, BY_HOST, (int)fleet->gauges->len - 1);
    fleet->is_reversed = key == 'r' && !fleet->is_reversed;
    fleet->picker.is_pinned = false;
    return (tmk_key_result){.taken = true};
}

static void release(tmk_view *view)
{
    fleet_view *fleet = (fleet_view *)view;
    tmk_picker_clear(&fleet->picker);
    g_hash_table_unref(fleet->hosts);
    g_array_unref(fleet->gauges);
    g_free(fleet->host_glob);
    g_free(fleet);
}

static const tmk_view_type fleet_type = {ask, fetch, take, free_job, draw, press, release};

static void add_matching(GArray *gauges, const GPtrArray *described, const char *glob,
                         unsigned most)
{
    for (size_t i = 0; i < described->len && gauges->len < most; i++) {
        const char *name = tmk_row_text(described->pdata[i], 0);
        bool is_new = true;
        for (int n = 0; n < (int)gauges->len; n++) {
            is_new &= !g_str_equal(gauge_at(gauges, n)->name, name);
        }
        if (is_new && (g_str_equal(glob, name) || tmk_glob_match(glob, name))) {
            tmk_gauge gauge = tmk_gauge_read(described->pdata[i]);
            g_array_append_val(gauges, gauge);
        }
    }
}

/* An empty store will most likely come to have the usual ones, so they wait for it. */
static void add_usual(GArray *gauges, const GPtrArray *described)
{
    static const char *const units[] = {"ns", "ns", "bytes", "", "bytes", "bytes"};
    static const bool rates[] = {true, true, false, false, true, true};
    for (size_t i = 0; usual_counters[i] != NULL; i++) {
        add_matching(gauges, described, usual_counters[i], MAX_COUNTERS);
        if (described->len == 0) {
            tmk_gauge gauge = {g_strdup(usual_counters[i]), g_strdup(units[i]), rates[i],
                               TMK_INK_PLAIN};
            g_array_append_val(gauges, gauge);
        }
    }
    add_matching(gauges, described, "*", gauges->len == 0 ? FALLBACK_COUNTERS : 0);
}

static bool choose_counters(fleet_view *fleet, tmk_target *target, const char *const *typed,
                            GError **error)
{
    g_autoptr(GPtrArray) described =
        tmk_target_rows(target,
                        TMK_SQL("SELECT " TMK_SQL_GAUGE_COLUMNS
                                " FROM presentation(?1) WHERE name NOT GLOB 'telemark_*' OR ?2",
                                tmk_sql_glob(fleet->host_glob), tmk_sql_int(*typed != NULL)),
                        error);
    if (described != NULL && *typed == NULL) {
        add_usual(fleet->gauges, described);
    }
    for (; described != NULL && *typed != NULL; typed++) {
        g_autofree char *glob = tmk_lookup_counter_glob(target, *typed, error);
        if (glob == NULL) {
            return false;
        }
        add_matching(fleet->gauges, described, glob, MAX_COUNTERS + 1);
    }
    return described != NULL &&
           (fleet->gauges->len <= MAX_COUNTERS ||
            tmk_fail_usage(error, "that is more than %d counters; name fewer", MAX_COUNTERS));
}

static bool choose_sort(fleet_view *fleet, const char *sort, GError **error)
{
    for (fleet->sort = (int)fleet->gauges->len - 1; fleet->sort >= 0; fleet->sort--) {
        if (*sort == '\0' ? fleet->sort == 0
                          : g_str_equal(gauge_at(fleet->gauges, fleet->sort)->name, sort)) {
            return true;
        }
    }
    fleet->sort = g_ascii_strcasecmp(sort, "state") == 0 ? BY_STATE : BY_HOST;
    return fleet->sort == BY_STATE || *sort == '\0' || g_ascii_strcasecmp(sort, "host") == 0 ||
           tmk_fail_usage(error, "--sort takes host, state, or one of the counters shown, not '%s'",
                          sort);
}

tmk_view *tmk_fleet_view_new(tmk_target *target, const tmk_fleet_request *request, GError **error)
{
    fleet_view *fleet = g_new(fleet_view, 1);
    *fleet = (fleet_view){
        .base = {&fleet_type, request->step_ns, "Enter open  / filter  Left Right sort  r reverse"},
        .host_glob = g_strdup(request->host_glob),
        .gauges = g_array_new(FALSE, FALSE, sizeof(tmk_gauge)),
        .step_ns = request->step_ns,
        .hosts = new_host_table(),
        .end_ns = INT64_MIN};
    g_array_set_clear_func(fleet->gauges, tmk_gauge_clear);
    tmk_picker_init(&fleet->picker);
    if (!tmk_lookup_host(target, request->host_glob, error) ||
        !choose_counters(fleet, target, request->counters, error) ||
        !choose_sort(fleet, request->sort, error)) {
        release(&fleet->base);
        return NULL;
    }
    return &fleet->base;
}

bool tmk_fleet_view_print(tmk_view *view, const tmk_options *options, GError **error)
{
    fleet_view *fleet = (fleet_view *)view;
    enum {
        FIXED = STATE + 1,
        MOST = FIXED + MAX_COUNTERS
    };
    tmk_output_column columns[MOST] = {[HOST] = {.name = "host"}, [STATE] = {.name = "state"}};
    int gauges = (int)fleet->gauges->len;
    for (int i = 0; i < gauges; i++) {
        columns[FIXED + i].name = gauge_at(fleet->gauges, i)->name;
    }
    g_autoptr(tmk_output) output = tmk_output_new(tmk_format_of(options));
    tmk_output_set_columns(output, columns, FIXED + (size_t)gauges);
    list_hosts(fleet, TMK_SHEET_ENDLESS);
    for (int index = 0; index < fleet->picker.rows; index++) {
        const fleet_host *host = listed_host(fleet, index);
        Telemark__V1__Value values[MOST] = {*tmk_row_value(host->row, HOST),
                                            *tmk_row_value(host->row, STATE)};
        for (int i = 0; i < gauges; i++) {
            values[FIXED + i] = tmk_sql_real(tmk_spark_latest(&host->sparks[i], last_step(fleet)));
        }
        if (!tmk_output_add_values(output, values, error)) {
            return false;
        }
    }
    return tmk_output_finish(output, error);
}
