/* Small text files that people name. Any thread may call. */
#pragma once

#include "base/error.h"

/* At most 1 MiB of text, without its byte order mark. `what` names the file in an error, such as
 * "the config file". The caller owns the result. */
char *tmk_text_file_read(const char *path, const char *what, GError **error);

/* The same with another limit, in whole MiB. */
char *tmk_text_file_read_up_to(const char *path, const char *what, size_t max_bytes,
                               GError **error);

/* The rest of `text`, after any byte order mark. */
const char *tmk_text_skip_bom(const char *text);
