/* Imports one file: recognises it, names it by its contents, reads it, and delivers it as the
 * batches of one run, so that it goes in whole or not at all (docs/wire-format.md).
 *
 * Threads: one for each import. It waits for the disk and for the destination. */
#pragma once

#include "query/formats/delivery.h"
#include "query/formats/import_format.h"

typedef struct {
    const char *host;
    bool has_start;   /* Shift all times, */
    int64_t start_ns; /* so that the earliest is this. */
    tmk_destination destination;

    /* Optional, and called often. `stage` is "checking", "measuring" or "importing", and `share`
     * runs from 0 to 1 in each. If it fails, so does the import. */
    bool (*watch)(const char *stage, double share, void *data, GError **error);
    void *watch_data;
} tmk_import_settings;

typedef struct {
    const tmk_import_format *format; /* Once it is known, also after a failure. */
    tmk_sink *sink; /* For the totals of what went in. NULL if the host had this file already. */
} tmk_import_result;

void tmk_import_result_clear(tmk_import_result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_import_result, tmk_import_result_clear)

/* Fills a zeroed result. After a failure nothing of the file shows, unless the message says that
 * this is in doubt. */
bool tmk_import(tmk_input *input, const tmk_import_settings *settings, tmk_import_result *result,
                GError **error);
