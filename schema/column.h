/* The lossless codec for a column of numbers (docs/wire-format.md). The count is not stored.
 *
 * Any thread may call. A decoder that meets bad bytes marks the reader failed. */
#pragma once

#include "schema/bytes.h"

void tmk_column_encode(GString *out, const int64_t *values, size_t count);
void tmk_column_decode(tmk_reader *in, int64_t *values, size_t count);

/* For doubles, given as their bits. */
void tmk_column_encode_reals(GString *out, const int64_t *bits, size_t count);
void tmk_column_decode_reals(tmk_reader *in, int64_t *bits, size_t count);

/* For bytes that seldom change, as runs. */
void tmk_column_encode_runs(GString *out, const uint8_t *values, size_t count);
void tmk_column_decode_runs(tmk_reader *in, uint8_t *values, size_t count);
