/* Reading the rows of a result. A column that a row lacks reads as NULL. */
#pragma once

#include "base/protobuf.h"
#include "telemark/v1/query.pb-c.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__SqlResponse, tmk_message_free)

/* Borrowed, and never a null pointer. */
const Telemark__V1__Value *tmk_row_value(const Telemark__V1__Row *row, size_t column);

bool tmk_row_is_null(const Telemark__V1__Row *row, size_t column);

/* These give 0, NaN and "" for a value that is no integer, no number and no text. Text need not be
 * UTF-8: escape it on output. */
int64_t tmk_row_int(const Telemark__V1__Row *row, size_t column);
double tmk_row_real(const Telemark__V1__Row *row, size_t column);
const char *tmk_row_text(const Telemark__V1__Row *row, size_t column);

/* Appends the value exactly: a number in full, text as its bytes, a blob in hex, nothing for NULL.
 */
void tmk_value_append(GString *out, const Telemark__V1__Value *value);

/* Release the result with tmk_message_free. */
Telemark__V1__Row *tmk_row_copy(const Telemark__V1__Row *row, GError **error);
