#include "query/cli/report.h"

#include "base/json.h"
#include "base/log.h"
#include "query/cli/output.h"
#include "query/cli/printer_table.h"
#include "query/cli/sql_text.h"
#include "query/cli/terminal.h"

#include <unistd.h>

struct tmk_report {
    tmk_target *target;
    tmk_format format;
    bool shows_sql;
    tmk_time_range range;
    char *host_glob;
    GHashTable *hosts;
    GPtrArray *columns, *units, *rows; /* Of the messages in query.proto. */
    char *verdict;
    GString *evidence;
    GPtrArray *notes;
};

tmk_report *tmk_report_new(const tmk_options *options, tmk_target *target)
{
    tmk_report *report = g_new(tmk_report, 1);
    *report = (tmk_report){.target = target,
                           .format = tmk_format_of(options),
                           .shows_sql = tmk_options_bool(options, "sql"),
                           .range = {TMK_NO_SINCE, TMK_NO_UNTIL},
                           .hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .columns = g_ptr_array_new_with_free_func(tmk_message_free),
                           .units = g_ptr_array_new_with_free_func(tmk_message_free),
                           .rows = g_ptr_array_new_with_free_func(tmk_message_free),
                           .verdict = g_strdup(TMK_NOTHING_STANDS_OUT "."),
                           .evidence = g_string_new(NULL),
                           .notes = g_ptr_array_new_with_free_func(g_free)};
    return report;
}

void tmk_report_free(tmk_report *report)
{
    g_free(report->host_glob);
    g_hash_table_unref(report->hosts);
    g_ptr_array_unref(report->columns);
    g_ptr_array_unref(report->units);
    g_ptr_array_unref(report->rows);
    g_free(report->verdict);
    g_string_free(report->evidence, TRUE);
    g_ptr_array_unref(report->notes);
    g_free(report);
}

bool tmk_report_shows_sql(const tmk_report *report)
{
    return report->shows_sql;
}

void tmk_report_cover(tmk_report *report, tmk_time_range range, const char *hosts)
{
    report->range = range;
    g_free(report->host_glob);
    report->host_glob = g_strdup(hosts);
}

void tmk_report_add_host(tmk_report *report, const char *host)
{
    if (*host != '\0') {
        g_hash_table_add(report->hosts, g_strdup(host));
    }
}

static bool keep_copies(GPtrArray *kept, const void *messages, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        void *copy = tmk_message_copy(((ProtobufCMessage *const *)messages)[i], error);
        if (copy == NULL) {
            return false;
        }
        g_ptr_array_add(kept, copy);
    }
    return true;
}

static bool keep_part(const Telemark__V1__SqlResponse *part, void *data, GError **error)
{
    tmk_report *report = data;
    for (size_t i = 0; i < part->n_warnings; i++) {
        tmk_log_warn("%s", part->warnings[i]);
    }
    return keep_copies(report->columns, part->columns, part->n_columns, error) &&
           keep_copies(report->units, part->units, part->n_units, error) &&
           keep_copies(report->rows, part->rows, part->n_rows, error);
}

bool tmk_report_query(tmk_report *report, const tmk_sql *sql, GError **error)
{
    if (report->shows_sql) {
        g_autoptr(GString) text = g_string_new(NULL);
        tmk_sql_append_inlined(text, sql);
        return tmk_stdout_write(g_string_append(text, ";\n"), error);
    }
    g_ptr_array_set_size(report->columns, 0);
    g_ptr_array_set_size(report->units, 0);
    g_ptr_array_set_size(report->rows, 0);
    return tmk_target_query(report->target, sql, keep_part, report, error);
}

size_t tmk_report_rows(const tmk_report *report)
{
    return report->rows->len;
}

void tmk_report_drop_row(tmk_report *report, size_t row)
{
    g_ptr_array_remove_index(report->rows, (unsigned)row);
}

static Telemark__V1__Column *column_at(const tmk_report *report, size_t index)
{
    return report->columns->pdata[index];
}

static size_t index_of(const tmk_report *report, const char *name)
{
    for (size_t i = 0; i < report->columns->len; i++) {
        if (g_str_equal(column_at(report, i)->name, name)) {
            return i;
        }
    }
    g_error("the report's query has no column '%s'", name);
}

bool tmk_report_is_null(const tmk_report *report, size_t row, const char *column)
{
    return tmk_row_is_null(report->rows->pdata[row], index_of(report, column));
}

int64_t tmk_report_int(const tmk_report *report, size_t row, const char *column)
{
    return tmk_row_int(report->rows->pdata[row], index_of(report, column));
}

double tmk_report_real(const tmk_report *report, size_t row, const char *column)
{
    return tmk_row_real(report->rows->pdata[row], index_of(report, column));
}

const char *tmk_report_text(const tmk_report *report, size_t row, const char *column)
{
    return tmk_row_text(report->rows->pdata[row], index_of(report, column));
}

void tmk_report_verdict(tmk_report *report, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    g_free(report->verdict);
    report->verdict = g_strdup_vprintf(format, list);
    va_end(list);
}

void tmk_report_note(tmk_report *report, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    g_ptr_array_add(report->notes, g_strdup_vprintf(format, list));
    va_end(list);
}

void tmk_report_paragraph(tmk_report *report, const char *lead, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    g_autofree char *text = g_strdup_vprintf(format, list);
    va_end(list);
    tmk_terminal_wrap(report->evidence, lead, text, tmk_terminal_columns());
}

GString *tmk_report_drawing(tmk_report *report)
{
    return report->evidence;
}

/* The cells are read as in the whole result, where the unit and the columns' own names are, and
 * laid out as the table printer lays out any. */
void tmk_report_table(tmk_report *report, const char *columns, tmk_report_filter shows, void *data)
{
    if (report->rows->len == 0) {
        return;
    }
    g_auto(GStrv) wanted = g_strsplit(columns, ",", -1);
    size_t count = g_strv_length(wanted);
    g_autofree tmk_shown_column *shown = g_new(tmk_shown_column, count);
    for (size_t i = 0; i < count; i++) {
        char *title = strstr(g_strstrip(wanted[i]), " AS ");
        if (title != NULL) {
            *title = '\0';
        }
        shown[i] = (tmk_shown_column){index_of(report, wanted[i]),
                                      title != NULL ? title + strlen(" AS ") : wanted[i]};
    }
    g_autoptr(GString) table = g_string_new(NULL);
    void *printer = tmk_printer_table_begin_some((void *)report->columns->pdata,
                                                 report->columns->len, shown, count);
    for (size_t i = 0; i < report->units->len; i++) {
        tmk_printer_table.add_unit(printer, report->units->pdata[i]);
    }
    for (size_t row = 0; row < report->rows->len; row++) {
        if (shows == NULL || shows(report, row, data)) {
            tmk_printer_table.add_row(printer, report->rows->pdata[row], table);
        }
    }
    tmk_printer_table.flush(printer, table);
    tmk_printer_table.release(printer);
    g_string_append_printf(report->evidence, "%s%s", table->len > 0 ? "\n" : "", table->str);
}

static char *named_hosts(const tmk_report *report)
{
    tmk_json_writer json = {.out = g_string_new(NULL)};
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(report->hosts, NULL);
    tmk_json_begin_array(&json);
    for (char **name = names; *name != NULL; name++) {
        tmk_json_string(&json, *name);
    }
    tmk_json_end_array(&json);
    return g_string_free(json.out, FALSE);
}

static bool add_caveats(tmk_report *report, GError **error)
{
    g_autofree char *named = g_hash_table_size(report->hosts) > 0 ? named_hosts(report) : NULL;
    g_auto(GStrv) caveats = tmk_target_texts(
        report->target,
        TMK_SQL("SELECT summary FROM caveats(?1, ?2, ?3) WHERE summary IS NOT NULL",
                tmk_sql_int(report->range.since), tmk_sql_int(report->range.until),
                named != NULL ? tmk_sql_text(named) : tmk_sql_glob(report->host_glob)),
        error);
    for (char **caveat = caveats; caveat != NULL && *caveat != NULL; caveat++) {
        tmk_report_note(report, "%s", *caveat);
    }
    return caveats != NULL;
}

static void append_rows(const tmk_report *report, const tmk_printer *printer, GString *out)
{
    void *state =
        tmk_output_begin(printer, (void *)report->columns->pdata, report->columns->len, out);
    for (size_t row = 0; row < report->rows->len; row++) {
        printer->add_row(state, report->rows->pdata[row], out);
    }
    if (printer->end != NULL) {
        printer->end(state, out);
    }
    printer->release(state);
}

static void write_bound(tmk_json_writer *json, const char *key, int64_t ts, int64_t none)
{
    tmk_json_key(json, key);
    if (ts == none) {
        tmk_json_null(json);
    } else {
        tmk_json_int(json, ts);
    }
}

static void append_json(const tmk_report *report, GString *out)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    append_rows(report, &tmk_printer_json, rows);
    tmk_json_writer json = {.out = out};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "verdict");
    tmk_json_string(&json, report->verdict);
    write_bound(&json, "since", report->range.since, TMK_NO_SINCE);
    write_bound(&json, "until", report->range.until, TMK_NO_UNTIL);
    tmk_json_key(&json, "rows");
    tmk_json_raw(&json, g_strchomp(rows->str));
    tmk_json_key(&json, "notes");
    tmk_json_begin_array(&json);
    for (size_t i = 0; i < report->notes->len; i++) {
        tmk_json_string(&json, report->notes->pdata[i]);
    }
    tmk_json_end_array(&json);
    tmk_json_end_object(&json);
    g_string_append_c(out, '\n');
}

static void append_for_people(const tmk_report *report, GString *out)
{
    /* In a pipe the verdict is one line, so that `head -1` gets all of it. */
    tmk_terminal_wrap(out, "", report->verdict,
                      isatty(STDOUT_FILENO) ? tmk_terminal_columns() : INT_MAX);
    if (tmk_terminal_has_colour()) {
        g_string_insert(out, (gssize)out->len - 1, "\033[0m");
        g_string_prepend(out, "\033[1m");
    }
    g_string_append(out, report->evidence->str);
    for (size_t i = 0; i < report->notes->len; i++) {
        g_string_append(out, i == 0 ? "\n" : "");
        tmk_terminal_wrap(out, "Note: ", report->notes->pdata[i], tmk_terminal_columns());
    }
}

bool tmk_report_print(tmk_report *report, GError **error)
{
    if (report->shows_sql) {
        return true;
    }
    if (!add_caveats(report, error)) {
        return false;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    if (report->format == TMK_FORMAT_TABLE) {
        append_for_people(report, out);
    } else if (report->format == TMK_FORMAT_JSON) {
        append_json(report, out);
    } else {
        append_rows(report, &tmk_printer_csv, out);
        tmk_hint("%s", report->verdict);
        for (size_t i = 0; i < report->notes->len; i++) {
            tmk_hint("Note: %s", (const char *)report->notes->pdata[i]);
        }
    }
    return tmk_stdout_write(out, error);
}
