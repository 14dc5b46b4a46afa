/* The files that `telemark import` is given. The path "-" is standard input. */
#pragma once

#include "query/formats/input.h"

/* A pipe is first copied to a temporary file, because an import reads more than once. */
tmk_input *tmk_import_file_open(const char *path, GError **error);

/* The file's name without its folder, ".gz" and its extension. The caller owns the result. */
char *tmk_import_file_host(const char *path);
