/* Writes a trace of the target's data to a file, for the commands that have -o. */
#pragma once

#include "query/cli/target.h"
#include "query/formats/export.h"

/* Sets the request's format by the file's name. A bad name is a usage error. */
bool tmk_trace_output_choose(const char *path, tmk_export_request *request, GError **error);

/* Narrows the request's window and hosts to those of a capture. */
bool tmk_trace_output_aim(tmk_target *target, int64_t capture, tmk_export_request *request,
                          GError **error);

/* Fills in the request's callbacks, writes the file whole or not at all, and prints the notes. The
 * caller owns the result. */
tmk_export_result *tmk_trace_output_write(tmk_target *target, const char *path,
                                          tmk_export_request *request, int64_t *bytes,
                                          GError **error);
