#include "storage/compactor.h"

#include "storage/timeline_chunk.h"

enum {
    FINAL_RECORDS = 8192, /* A chunk with this many records or bytes of text is final. */
    FINAL_TEXT_BYTES = 256 << 10,
    FULL_RECORDS = 16384, /* It takes no more past these, but for one last entry or chunk. */
    FULL_TEXT_BYTES = 1 << 20,
    MOST_ABSORBED = 16, /* Their rows do not say how much text they have. */
};

struct tmk_timeline_compactor {
    const tmk_compaction *job;
    tmk_db *db;
    tmk_timeline_set *pending;
    tmk_timeline_set *decoded;
};

tmk_timeline_compactor *tmk_timeline_compactor_new(const tmk_compaction *job)
{
    tmk_timeline_compactor *compactor = g_new(tmk_timeline_compactor, 1);
    compactor->job = job;
    compactor->db = tmk_catalog_db(job->catalog);
    compactor->pending = tmk_timeline_set_new();
    compactor->decoded = tmk_timeline_set_new();
    return compactor;
}

static bool holds(const tmk_timeline_set *set, size_t records, size_t text_bytes)
{
    return tmk_timeline_records(set->block) >= records ||
           tmk_timeline_text_bytes(set->block) >= text_bytes;
}

static GArray *list_absorbed(const tmk_timeline_compactor *compactor, size_t records)
{
    GArray *chunks = tmk_compaction_list_absorbed(compactor->job, 0, records);
    guint count = 0;
    for (; count < MIN(chunks->len, MOST_ABSORBED) && records < FULL_RECORDS; count++) {
        records += g_array_index(chunks, tmk_short_chunk, count).rows;
    }
    return g_array_set_size(chunks, count);
}

static void flush(tmk_timeline_compactor *compactor)
{
    size_t records = tmk_timeline_records(compactor->pending->block);
    g_autoptr(GArray) chunks = list_absorbed(compactor, records);
    if (records == 0 && chunks->len < 2) {
        return;
    }
    g_autoptr(tmk_timeline_set) joined = tmk_timeline_set_new();
    for (size_t i = chunks->len; i-- > 0;) {
        tmk_piece piece = {.id = g_array_index(chunks, tmk_short_chunk, i).id};
        if (tmk_timeline_set_read(compactor->decoded, compactor->db, &piece, TMK_ALL_TABLES)) {
            tmk_timeline_set_append(joined, compactor->decoded);
            tmk_db_run(compactor->db, "DELETE FROM tmk_timeline_chunks WHERE id = ?",
                       TMK_INT(piece.id));
        }
    }
    tmk_timeline_set_append(joined, compactor->pending);
    tmk_timeline_set_clear(compactor->pending);
    if (tmk_timeline_records(joined->block) > 0) {
        tmk_timeline_chunk_write(compactor->db, compactor->job->owner, joined,
                                 holds(joined, FINAL_RECORDS, FINAL_TEXT_BYTES));
    }
}

bool tmk_timeline_compactor_add(tmk_timeline_compactor *compactor, const tmk_journal_entry *entry)
{
    if (!tmk_timeline_set_decode_entry(compactor->decoded, entry, TMK_ALL_TABLES)) {
        return false;
    }
    if (holds(compactor->decoded, FINAL_RECORDS, FINAL_TEXT_BYTES)) {
        tmk_timeline_chunk_adopt(compactor->db, entry, 0,
                                 &g_array_index(compactor->decoded->parts, tmk_timeline_part, 0));
        return true;
    }
    tmk_timeline_set_append(compactor->pending, compactor->decoded);
    if (holds(compactor->pending, FULL_RECORDS, FULL_TEXT_BYTES)) {
        flush(compactor);
    }
    return true;
}

void tmk_timeline_compactor_finish(tmk_timeline_compactor *compactor)
{
    flush(compactor);
    tmk_timeline_set_free(compactor->pending);
    tmk_timeline_set_free(compactor->decoded);
    g_free(compactor);
}
