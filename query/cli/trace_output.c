#include "query/cli/trace_output.h"

#include "query/cli/command.h"
#include "query/cli/interrupt.h"
#include "query/cli/terminal.h"
#include "query/formats/export_file.h"
#include "query/results/row.h"

#include <signal.h>

bool tmk_trace_output_choose(const char *path, tmk_export_request *request, GError **error)
{
    g_autoptr(GError) cause = NULL;
    request->format = tmk_export_format_for(path, &cause);
    return request->format != NULL || tmk_fail_usage(error, "%s", cause->message);
}

bool tmk_trace_output_aim(tmk_target *target, int64_t capture, tmk_export_request *request,
                          GError **error)
{
    g_autoptr(GPtrArray) rows = tmk_target_rows(
        target, TMK_SQL("SELECT ts, ts + dur FROM captures WHERE id = ?1", tmk_sql_int(capture)),
        error);
    if (rows == NULL) {
        return false;
    }
    if (rows->len == 0) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "there is no capture %" G_GINT64_FORMAT "; `telemark captures` lists them",
                        capture);
    }
    request->capture = capture;
    request->since = MAX(request->since, tmk_row_int(rows->pdata[0], 0));
    request->until = MIN(request->until, tmk_row_int(rows->pdata[0], 1));
    return true;
}

static bool query_target(void *target, const Telemark__V1__SqlRequest *request,
                         tmk_result_sink sink, void *data, GError **error)
{
    tmk_sql sql = {.text = request->sql};
    for (size_t i = 0; i < request->n_parameters; i++) {
        sql.parameters[i] = *request->parameters[i];
    }
    return tmk_target_query(target, &sql, sink, data, error);
}

/* So that the unfinished file is removed. */
static void outlive_signals(void)
{
    tmk_interrupt_catch_all();
    signal(SIGXFSZ, SIG_IGN);
}

tmk_export_result *tmk_trace_output_write(tmk_target *target, const char *path,
                                          tmk_export_request *request, int64_t *bytes,
                                          GError **error)
{
    outlive_signals();
    g_autoptr(tmk_export_file) file = tmk_export_file_open(path, error);
    request->query = query_target;
    request->source = target;
    request->write = tmk_export_file_write;
    request->destination = file;
    g_autoptr(tmk_export_result) result = file != NULL ? tmk_export(request, error) : NULL;
    if (result != NULL && result->hosts == 0) {
        tmk_fail(error, TMK_NOT_FOUND,
                 "those hosts have nothing in that time, so no file was written; "
                 "`telemark status` shows what is stored");
        return NULL;
    }
    if (result == NULL || !tmk_export_file_commit(file, bytes, error)) {
        return NULL;
    }
    for (size_t i = 0; i < result->notes->len; i++) {
        tmk_hint("Note: %s.", (const char *)result->notes->pdata[i]);
    }
    return g_steal_pointer(&result);
}
