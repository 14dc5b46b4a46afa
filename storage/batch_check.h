/* A batch is decoded in full before anything of it is written, so that a refusal leaves no trace
 * and compaction meets no surprise. A `fault` is the batch's, never the store's. */
#pragma once

#include "storage/clock_map.h"
#include "storage/excess.h"
#include "storage/ledger.h"
#include "storage/writer.h"

typedef struct {
    /* The block again, if one shift does not map all its times, or it has what we do not know. */
    GBytes *rewritten;
    GString *summary;
    tmk_range ts;
    tmk_timeline_part part; /* Its rows, with no origin yet. */
    size_t records;         /* Open spans aside. */
    bool has_open_spans, has_ended_spans;
} tmk_checked_block;

typedef struct {
    /* For the caller to set. */
    tmk_store *store;
    const Telemark__V1__Batch *batch;
    tmk_clock_map *clock;
    tmk_allowance *allowance;

    GArray *spaces; /* The ids of its frames' spaces, as int64_t. */
    tmk_range frame_ts;
    bool frames_bend;
    GBytes *bent_frames; /* The frames again, if one shift does not map all their times. */
    int64_t samples;
    tmk_excess *excess;     /* The frames that those three leave out, or NULL. */
    GArray *blocks;         /* Of tmk_checked_block. */
    size_t unknown_records; /* In tables of a later release, which those leave out. */
} tmk_checked_batch;

void tmk_checked_batch_clear(tmk_checked_batch *checked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_checked_batch, tmk_checked_batch_clear)

/* What must hold before the batch can be looked up in the ledger. */
bool tmk_batch_check_header(const Telemark__V1__Batch *batch, GError **fault);

/* Lists unknown layouts in the receipt. Leaves the last timeline block in the store's `scratch`. */
bool tmk_batch_check(tmk_checked_batch *checked, tmk_receipt *receipt, GError **fault);

/* Decodes one of its timeline blocks into the store's `scratch`, in the store's time. */
bool tmk_checked_batch_decode(const tmk_checked_batch *checked, size_t index, GError **fault);

#define TMK_FRAME_BLOCK SIZE_MAX

/* Its frames, or a timeline block by index, as an entry that has no id yet. */
tmk_journal_entry tmk_checked_batch_entry(const tmk_checked_batch *checked,
                                          const tmk_ledger_place *place, size_t block);
