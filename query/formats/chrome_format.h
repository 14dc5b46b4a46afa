/* Imports Chrome's JSON traces: docs/chrome-json.md.
 *
 * Events may come in any order, so whatever depends on order passes through a sorter:
 *
 *     scanner ── events ─┬─ pairs (B/E, b/e) ─┬─ nesting ── flows
 *                        ├─ X ────────────────┘
 *                        └─ counters
 */
#pragma once

#include "query/formats/import_format.h"

extern const tmk_import_format tmk_import_chrome;

/* Its `read`, with the memory that each of the four sorters may use. */
bool tmk_chrome_read(tmk_input *input, tmk_sink *sink, size_t sorter_bytes, GError **error);
