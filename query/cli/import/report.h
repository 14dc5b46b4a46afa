/* What `telemark import` shows: progress on a terminal, and a result for each file. */
#pragma once

#include "query/cli/output.h"
#include "query/formats/import.h"

typedef struct {
    const char *path;
    int64_t drawn_ns;
    bool is_drawn;
} tmk_import_progress;

/* For tmk_import_settings. It fails after an interrupt. */
bool tmk_import_progress_show(const char *stage, double share, void *progress, GError **error);
void tmk_import_progress_erase(tmk_import_progress *progress);

typedef struct {
    const char *path, *host;
    tmk_import_result result;
    GError *failure; /* Or NULL. */
} tmk_import_report;

/* For people: one line, or none after a failure. */
bool tmk_import_report_print(const tmk_import_report *report, GError **error);

/* For programs: one row. */
bool tmk_import_report_add_row(const tmk_import_report *report, tmk_output *output, GError **error);
