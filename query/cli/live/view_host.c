/* One host: a row for each of its spaces, with the stream that leads it. */
#include "query/cli/live/view.h"

#include "query/cli/live/picker.h"
#include "query/cli/live/spark.h"

enum {
    SPACE = 4, /* After the gauge's columns. */
    DESCRIPTION,
    STREAMS,
    LAST_TS,
    POINTS
};

enum {
    MAX_NAME_CELLS = 24,
    SPARK_CELLS = 12,
    MAX_TROUBLE_ROWS = 4
};

/* POINTS is "ts value ts value ...". */
static const char spaces_sql[] =
    "WITH leading AS MATERIALIZED (SELECT *, max(leads), count(*) AS streams "
    "FROM presentation(json_array(?1)) GROUP BY space), "
    "newest AS MATERIALIZED (SELECT iif(state = 'live', now(), "
    "ifnull(last_seen, " TMK_SQL_END_OF_DATA ")) AS last_ts "
    "FROM hosts WHERE host = ?1) "
    "SELECT " TMK_SQL_GAUGE_COLUMNS ", space, space_description, streams, last_ts, "
    "(SELECT group_concat(ts || ' ' || iif(leading.kind = 'gauge', avg, rate), ' ') "
    "FROM series(leading.name, ?2, bucket(last_ts, ?2) - ?3 * ?2, last_ts + 1, 'host') WHERE host "
    "= "
    "?1) "
    "FROM leading, newest ORDER BY space GLOB 'telemark_*', space";

static const char about_sql[] =
    "SELECT state, printf('%s  %s', iif(cpus, cpus || ' CPUs  ' || kernel, ''), "
    "(SELECT group_concat(key || '=' || value, ' ') FROM json_each(hosts.labels))) "
    "FROM hosts WHERE host = ?1";

static const char trouble_sql[] = "SELECT source, state, reason FROM sources "
                                  "WHERE host = ?1 AND state NOT IN ('ok', 'off') ORDER BY source";

typedef struct {
    char *host;
    int64_t step_ns;
    GPtrArray *about, *spaces, *trouble;
} host_job;

typedef struct {
    tmk_view base;
    host_job shown;
    tmk_picker picker;
} host_view;

static void *ask(tmk_view *view)
{
    const host_job *shown = &((host_view *)view)->shown;
    host_job *job = g_new(host_job, 1);
    *job = (host_job){.host = g_strdup(shown->host), .step_ns = shown->step_ns};
    return job;
}

static bool fetch(void *data, tmk_target *target, GError **error)
{
    host_job *job = data;
    Telemark__V1__Value host = tmk_sql_text(job->host);
    const tmk_sql *spaces =
        TMK_SQL(spaces_sql, host, tmk_sql_int(job->step_ns), tmk_sql_int(TMK_SPARK_STEPS - 1));
    return (job->about = tmk_target_rows(target, TMK_SQL(about_sql, host), error)) != NULL &&
           (job->spaces = tmk_target_rows(target, spaces, error)) != NULL &&
           (job->trouble = tmk_target_rows(target, TMK_SQL(trouble_sql, host), error)) != NULL;
}

static void take(tmk_view *view, void *job)
{
    host_job before = ((host_view *)view)->shown;
    ((host_view *)view)->shown = *(host_job *)job;
    *(host_job *)job = before;
}

static void clear_job(host_job *job)
{
    g_clear_pointer(&job->about, g_ptr_array_unref);
    g_clear_pointer(&job->spaces, g_ptr_array_unref);
    g_clear_pointer(&job->trouble, g_ptr_array_unref);
    g_free(job->host);
}

static void free_job(void *job)
{
    clear_job(job);
    g_free(job);
}

static const Telemark__V1__Row *find_space(const host_view *self, const char *name)
{
    size_t i = 0;
    while (!g_str_equal(tmk_row_text(self->shown.spaces->pdata[i], SPACE), name)) {
        i++;
    }
    return self->shown.spaces->pdata[i];
}

static void list_spaces(host_view *self, int rows)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < self->shown.spaces->len; i++) {
        const char *name = tmk_row_text(self->shown.spaces->pdata[i], SPACE);
        if (tmk_picker_accepts(&self->picker, name)) {
            g_ptr_array_add(names, g_strdup(name));
        }
    }
    tmk_picker_set(&self->picker, names, rows);
}

static tmk_spark spark_of(const Telemark__V1__Row *row, int64_t step_ns)
{
    tmk_spark spark = {0};
    g_auto(GStrv) words = g_strsplit(tmk_row_text(row, POINTS), " ", -1);
    for (char **word = words; word[0] != NULL && word[1] != NULL; word += 2) {
        tmk_spark_set(&spark, tmk_spark_step_of(g_ascii_strtoll(word[0], NULL, 10), step_ns),
                      g_ascii_strtod(word[1], NULL));
    }
    return spark;
}

static void draw_space(const host_view *self, int index, int name_cells, tmk_sheet *sheet)
{
    const Telemark__V1__Row *row = find_space(self, self->picker.names->pdata[index]);
    tmk_gauge gauge = tmk_gauge_read(row);
    tmk_spark spark = spark_of(row, self->shown.step_ns);
    int64_t last = tmk_spark_step_of(tmk_row_int(row, LAST_TS), self->shown.step_ns);
    tmk_sheet_field(sheet, tmk_picker_draw_cursor(&self->picker, index, sheet),
                    tmk_row_text(row, SPACE), name_cells);
    sheet->column++;
    const char *dot = strchr(gauge.name, '.');
    tmk_sheet_field(sheet, TMK_INK_DIM, dot != NULL ? dot + 1 : "", MIN(sheet->width / 5, 16));
    tmk_spark_draw(&spark, &gauge, last, SPARK_CELLS, tmk_spark_peak(&spark, last), TMK_INK_PLAIN,
                   sheet);
    tmk_sheet_printf(sheet, TMK_INK_DIM, " %3d  ", (int)tmk_row_int(row, STREAMS));
    tmk_sheet_field(sheet, TMK_INK_PLAIN, tmk_row_text(row, DESCRIPTION),
                    sheet->width - sheet->column);
    tmk_sheet_end_line(sheet);
    tmk_gauge_clear(&gauge);
}

static void draw_heading(const host_view *self, tmk_sheet *sheet)
{
    tmk_sheet_add(sheet, TMK_INK_BOLD, self->shown.host);
    tmk_picker_draw_filter(&self->picker, sheet);
    if (self->shown.about->len > 0) {
        const Telemark__V1__Row *about = self->shown.about->pdata[0];
        bool is_silent = g_str_equal(tmk_row_text(about, 0), "silent");
        tmk_sheet_printf(sheet, is_silent ? TMK_INK_ALARM : TMK_INK_PLAIN, "  %s",
                         tmk_row_text(about, 0));
        tmk_sheet_printf(sheet, TMK_INK_DIM, "  %s", tmk_row_text(about, 1));
    }
    tmk_sheet_end_line(sheet);
}

static void draw(tmk_view *view, tmk_sheet *sheet)
{
    host_view *self = (host_view *)view;
    const GPtrArray *trouble = self->shown.trouble;
    int trouble_rows = MIN((int)trouble->len, MIN(MAX_TROUBLE_ROWS, sheet->height / 6));
    list_spaces(self, sheet->height - 2 - trouble_rows);
    draw_heading(self, sheet);
    int name_cells = 5;
    for (size_t i = 0; i < self->picker.names->len; i++) {
        name_cells = MAX(name_cells, tmk_sheet_measure(self->picker.names->pdata[i]));
    }
    name_cells = MIN(name_cells, CLAMP(sheet->width / 4, 5, MAX_NAME_CELLS));
    tmk_sheet_printf(sheet, TMK_INK_DIM, " %-*s %-*s", name_cells, "space",
                     MIN(sheet->width / 5, 16) + TMK_SPARK_VALUE_CELLS + SPARK_CELLS - 2, "stream");
    tmk_sheet_add(sheet, TMK_INK_DIM, "streams");
    tmk_sheet_end_line(sheet);
    for (int i = 0; i < self->picker.rows; i++) {
        draw_space(self, self->picker.first + i, name_cells, sheet);
    }
    for (int i = 0; i < trouble_rows; i++) {
        const Telemark__V1__Row *row = trouble->pdata[i];
        tmk_sheet_printf(sheet, TMK_INK_DIM, " %s is %s: %s", tmk_row_text(row, 0),
                         tmk_row_text(row, 1), tmk_row_text(row, 2));
        tmk_sheet_end_line(sheet);
    }
}

static tmk_key_result press(tmk_view *view, gunichar key)
{
    host_view *self = (host_view *)view;
    list_spaces(self, self->picker.rows);
    tmk_key_result result = {.taken = tmk_picker_press(&self->picker, key)};
    if (!result.taken && key == TMK_KEY_ENTER && tmk_picker_chosen(&self->picker) != NULL) {
        const Telemark__V1__Row *row = find_space(self, tmk_picker_chosen(&self->picker));
        result.next = tmk_tiles_view_new(
            &(tmk_tiles_request){.hosts = (const char *[]){self->shown.host, NULL},
                                 .counter = tmk_row_text(row, 0),
                                 .at = INT64_MAX});
    }
    return result;
}

static void release(tmk_view *view)
{
    clear_job(&((host_view *)view)->shown);
    tmk_picker_clear(&((host_view *)view)->picker);
    g_free(view);
}

static const tmk_view_type host_type = {ask, fetch, take, free_job, draw, press, release};

tmk_view *tmk_host_view_new(const char *host, int64_t step_ns)
{
    host_view *self = g_new(host_view, 1);
    *self = (host_view){.base = {&host_type, step_ns, "Enter tiles  / filter"},
                        .shown = {.host = g_strdup(host), .step_ns = step_ns}};
    tmk_picker_init(&self->picker);
    return &self->base;
}
