#include "storage/timeline_chunk.h"

#include "schema/column.h"
#include "schema/limits.h"
#include "storage/damage.h"
#include "storage/timeline_summary.h"

#include <xxhash.h>

enum {
    PART_FIELDS = sizeof(tmk_timeline_part) / sizeof(int64_t)
};

tmk_timeline_set *tmk_timeline_set_new(void)
{
    tmk_timeline_set *set = g_new(tmk_timeline_set, 1);
    set->block = tmk_timeline_new();
    set->parts = g_array_new(FALSE, TRUE, sizeof(tmk_timeline_part));
    return set;
}

void tmk_timeline_set_free(tmk_timeline_set *set)
{
    tmk_timeline_free(set->block);
    g_array_unref(set->parts);
    g_free(set);
}

void tmk_timeline_set_clear(tmk_timeline_set *set)
{
    tmk_timeline_clear(set->block);
    g_array_set_size(set->parts, 0);
}

void tmk_timeline_set_append(tmk_timeline_set *to, const tmk_timeline_set *from)
{
    tmk_timeline_append_closed(to->block, from->block);
    const int64_t *states =
        tmk_timeline_column(from->block, TMK_SPANS, TMK_COLUMN(tmk_span_record, state));
    for (size_t i = 0, row = 0; i < from->parts->len; i++) {
        tmk_timeline_part part = g_array_index(from->parts, tmk_timeline_part, i);
        for (size_t end = row + (size_t)part.rows[TMK_SPANS]; row < end; row++) {
            part.rows[TMK_SPANS] -= states[row] == TMK_SPAN_OPEN;
        }
        g_array_append_val(to->parts, part);
    }
}

static bool decode(tmk_timeline_set *set, tmk_reader body, int64_t shift_ns, unsigned tables)
{
    g_array_set_size(set->parts, 0);
    if (body.failed || !tmk_timeline_decode(set->block, body.at, body.left, tables, NULL)) {
        return false;
    }
    tmk_timeline_shift(set->block, shift_ns);
    return true;
}

tmk_timeline_part tmk_timeline_part_of(const tmk_timeline *block, tmk_origin origin)
{
    tmk_timeline_part part = {.origin = origin};
    for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
        part.rows[table] = (int64_t)tmk_timeline_rows(block, table);
    }
    return part;
}

bool tmk_timeline_set_decode_entry(tmk_timeline_set *set, const tmk_journal_entry *entry,
                                   unsigned tables)
{
    if (!decode(set, entry->body, entry->shift_ns, tables)) {
        return false;
    }
    tmk_timeline_part part = tmk_timeline_part_of(set->block, entry->origin);
    g_array_append_val(set->parts, part);
    return true;
}

static char *part_field(const GArray *parts, size_t part, size_t field)
{
    return parts->data + part * sizeof(tmk_timeline_part) + field * sizeof(int64_t);
}

static GString *encode_parts(const GArray *parts)
{
    GString *out = g_string_new(NULL);
    tmk_put_varint(out, parts->len);
    tmk_put_varint(out, PART_FIELDS);
    g_autofree int64_t *column = g_new(int64_t, parts->len);
    for (size_t field = 0; field < PART_FIELDS; field++) {
        for (size_t i = 0; i < parts->len; i++) {
            memcpy(&column[i], part_field(parts, i, field), sizeof *column);
        }
        tmk_column_encode(out, column, parts->len);
    }
    return out;
}

static bool parts_cover(const tmk_timeline_set *set, tmk_timeline_table table)
{
    uint64_t left = tmk_timeline_rows(set->block, table);
    for (size_t i = 0; i < set->parts->len; i++) {
        uint64_t rows = (uint64_t)g_array_index(set->parts, tmk_timeline_part, i).rows[table];
        if (rows > left) {
            return false;
        }
        left -= rows;
    }
    return left == 0;
}

static bool decode_parts(tmk_timeline_set *set, tmk_reader in, unsigned tables)
{
    size_t count = tmk_get_count(&in, TMK_MAX_BLOCK_RECORDS);
    size_t fields = tmk_get_count(&in, PART_FIELDS);
    g_array_set_size(set->parts, (unsigned)count);
    g_autofree int64_t *column = g_new(int64_t, count);
    for (size_t field = 0; field < fields; field++) {
        tmk_column_decode(&in, column, count);
        for (size_t i = 0; i < count; i++) {
            memcpy(part_field(set->parts, i, field), &column[i], sizeof *column);
        }
    }
    bool valid = tmk_reader_done(&in);
    for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
        valid &= !(tables >> table & 1) || parts_cover(set, table);
    }
    return valid;
}

static uint64_t checksum(tmk_reader parts, tmk_reader body, int64_t shift_ns)
{
    return XXH3_64bits_withSeed(body.at, body.left,
                                XXH3_64bits_withSeed(parts.at, parts.left, (uint64_t)shift_ns));
}

static bool read_chunk(tmk_timeline_set *set, tmk_db *db, const tmk_piece *piece, unsigned tables)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        db, "SELECT shift, checksum, parts, body FROM tmk_timeline_chunks WHERE id = ?",
        TMK_INT(piece->id));
    if (!tmk_db_next(db, row)) {
        return false;
    }
    int64_t shift_ns = sqlite3_column_int64(row, 0);
    tmk_reader parts = tmk_rows_blob(row, 2);
    tmk_reader body = tmk_rows_blob(row, 3);
    return checksum(parts, body, shift_ns) == (uint64_t)sqlite3_column_int64(row, 1) &&
           decode(set, body, shift_ns, tables) && decode_parts(set, parts, tables);
}

bool tmk_timeline_set_read(tmk_timeline_set *set, tmk_db *db, const tmk_piece *piece,
                           unsigned tables)
{
    if (piece->in_journal) {
        tmk_journal_entry entry;
        g_autoptr(tmk_rows) row = tmk_journal_read(db, piece->id, &entry);
        return row != NULL && tmk_timeline_set_decode_entry(set, &entry, tables);
    }
    tmk_chunk_id chunk = {TMK_TIMELINE_CHUNK, piece->id};
    if (!tmk_db_ok(db) || tmk_damage_is_stuck(db, chunk)) {
        return false;
    }
    bool read = read_chunk(set, db, piece, tables);
    if (!read) {
        tmk_damage_note(db, chunk);
    }
    return read;
}

bool tmk_timeline_set_read_or_warn(tmk_timeline_set *set, tmk_db *db, const tmk_piece *piece,
                                   unsigned tables)
{
    bool read = tmk_timeline_set_read(set, db, piece, tables);
    if (!read && tmk_db_ok(db)) {
        tmk_db_warn(db, "%s %" G_GINT64_FORMAT " is damaged: its records are left out",
                    piece->in_journal ? "journal entry" : "timeline chunk", piece->id);
    }
    return read;
}

/* A chunk's row has much of a journal entry's, so `entry` serves to describe both. */
static void insert(tmk_db *db, const tmk_journal_entry *entry, tmk_owner owner,
                   const GArray *batches, bool final)
{
    tmk_range arrival = TMK_RANGE_NONE;
    int64_t records = 0;
    for (size_t i = 0; i < batches->len; i++) {
        const tmk_timeline_part *part = &g_array_index(batches, tmk_timeline_part, i);
        tmk_range_widen(&arrival, part->origin.arrival);
        for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
            records += part->rows[table];
        }
    }
    g_autoptr(GString) parts = encode_parts(batches);
    uint64_t sum = checksum(tmk_reader_over(parts->str, parts->len), entry->body, entry->shift_ns);
    tmk_db_run(db,
               "INSERT INTO tmk_timeline_chunks VALUES(" TMK_NEXT_CHUNK_ID(
                   "tmk_timeline_chunks", "?") ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               TMK_INT(final), TMK_INT(owner.host), TMK_INT(tmk_owner_class(owner)),
               TMK_INT(owner.import), TMK_INT(entry->ts.first), TMK_INT(entry->ts.last),
               TMK_INT(arrival.first), TMK_INT(arrival.last), TMK_INT(records),
               TMK_INT(entry->shift_ns), TMK_INT(sum),
               TMK_BLOB(entry->summary.at, entry->summary.left), TMK_BLOB(parts->str, parts->len),
               TMK_BLOB(entry->body.at, entry->body.left));
}

void tmk_timeline_chunk_write(tmk_db *db, tmk_owner owner, const tmk_timeline_set *set, bool final)
{
    g_autoptr(GString) summary = g_string_new(NULL);
    g_autoptr(GBytes) body = tmk_timeline_encode(set->block);
    tmk_journal_entry entry = {.ts = tmk_timeline_summarise(summary, set->block)};
    entry.summary = tmk_reader_over(summary->str, summary->len);
    entry.body = tmk_reader_over(g_bytes_get_data(body, NULL), g_bytes_get_size(body));
    insert(db, &entry, owner, set->parts, final);
}

void tmk_timeline_chunk_adopt(tmk_db *db, const tmk_journal_entry *entry, int64_t import,
                              const tmk_timeline_part *part)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof *part);
    insert(db, entry, (tmk_owner){.host = entry->host, .import = import},
           g_array_append_vals(parts, part, 1), true);
}
