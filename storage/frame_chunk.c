#include "storage/frame_chunk.h"

#include "schema/column.h"
#include "schema/limits.h"
#include "schema/section.h"
#include "storage/damage.h"

#include <xxhash.h>

enum {
    CHUNK_VERSION = 1,
    PREFIX_BYTES = 1 + 2 * TMK_VARINT_MAX_BYTES, /* Holds the version and the head's place. */
    SEGMENT_BYTES = 4096, /* A segment ends at the stream that passes this. */
    MAX_SECTION_BYTES = 256 << 20,
    MAX_ROWS = 1 << 20,
    MAX_CELLS = 32 << 20,
};

static uint32_t checksum(const void *data, size_t size)
{
    return (uint32_t)XXH3_64bits(data, size);
}

static void put_series(GString *out, const tmk_frame_table *table, const tmk_tile_rows *tile,
                       size_t column, bool real, int64_t *scratch)
{
    const uint8_t *types = tmk_tile_types(table, tile, column);
    const int64_t *values = tmk_tile_values(table, tile, column);
    size_t count = table->rows;
    if (memchr(types, TMK_ABSENT, table->rows) != NULL) {
        count = 0;
        for (size_t row = 0; row < table->rows; row++) {
            if (types[row] != TMK_ABSENT) {
                scratch[count++] = values[row];
            }
        }
        values = scratch;
    }
    if (count > 0) {
        tmk_column_encode_runs(out, types, table->rows);
        (real ? tmk_column_encode_reals : tmk_column_encode)(out, values, count);
    }
}

/* Appends the segments to `out`, and their directory to `head`. */
static void put_segments(GString *out, GString *head, const tmk_space *space,
                         const tmk_frame_table *table)
{
    g_autofree int64_t *scratch = g_new(int64_t, table->rows);
    g_autoptr(GString) series = g_string_new(NULL);
    g_autoptr(GString) segment = g_string_new(NULL);
    for (size_t stream = 0, first = 0; stream < space->stream_count; stream++) {
        for (size_t i = 0; i < table->tiles->len; i++) {
            put_series(g_string_truncate(series, 0), table, table->tiles->pdata[i], stream,
                       space->streams[stream].real, scratch);
            tmk_put_sized(segment, series->str, series->len);
        }
        if (segment->len >= SEGMENT_BYTES || stream + 1 == space->stream_count) {
            size_t start = out->len;
            tmk_section_put(out, segment);
            tmk_put_varint(head, stream + 1 - first);
            tmk_put_varint(head, out->len - start);
            tmk_put_varint(head, checksum(out->str + start, out->len - start));
            g_string_truncate(segment, 0);
            first = stream + 1;
        }
    }
}

static void put_notes(GString *head, const tmk_frame_table *table)
{
    for (size_t row = 0; row < table->rows; row++) {
        if (table->notes[row] != NULL) {
            tmk_put_varint(head, row + 1);
            tmk_put_sized(head, g_bytes_get_data(table->notes[row], NULL),
                          g_bytes_get_size(table->notes[row]));
        }
    }
    tmk_put_varint(head, 0);
}

static GString *encode(const tmk_space *space, const tmk_frame_table *table)
{
    g_autoptr(GString) head = g_string_new(NULL);
    tmk_put_varint(head, table->rows);
    tmk_put_varint(head, table->tiles->len);
    for (int key = 0; key < TMK_STORED_KEYS; key++) {
        tmk_column_encode(head, table->keys[key], table->rows);
    }
    for (size_t i = 0; i < table->tiles->len; i++) {
        const tmk_tile_rows *tile = table->tiles->pdata[i];
        tmk_put_sized(head, tile->name, strlen(tile->name));
        tmk_column_encode_runs(head, tmk_tile_flags(table, tile), table->rows);
    }
    put_notes(head, table);
    g_autoptr(GString) segments = g_string_new(NULL);
    put_segments(segments, head, space, table);

    g_autoptr(GString) section = g_string_new(NULL);
    tmk_section_put(section, head);
    GString *out = g_string_sized_new(PREFIX_BYTES + section->len + segments->len);
    tmk_put_varint(out, CHUNK_VERSION);
    tmk_put_varint(out, checksum(section->str, section->len));
    tmk_put_sized(out, section->str, section->len);
    tmk_put_bytes(out, segments->str, segments->len);
    return out;
}

void tmk_frame_chunk_write(tmk_db *db, tmk_owner owner, int64_t space_id, const tmk_space *space,
                           const tmk_frame_table *table, bool final)
{
    g_autoptr(GString) body = encode(space, table);
    tmk_range ts = {table->keys[TMK_KEY_TS][0], table->keys[TMK_KEY_TS][table->rows - 1]};
    tmk_range arrival = TMK_RANGE_NONE;
    for (size_t row = 0; row < table->rows; row++) {
        tmk_range_widen(&arrival, table->keys[TMK_KEY_ARRIVAL][row]);
    }
    tmk_db_run(db,
               "INSERT INTO tmk_frame_chunks VALUES(" TMK_NEXT_CHUNK_ID(
                   "tmk_frame_chunks", "?") ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               TMK_INT(final), TMK_INT(owner.host), TMK_INT(space_id),
               TMK_INT(space_id < 0 ? TMK_CLASS_ROLLUP : tmk_owner_class(owner)),
               TMK_INT(owner.import), TMK_INT(ts.first), TMK_INT(ts.last), TMK_INT(arrival.first),
               TMK_INT(arrival.last), TMK_INT(table->rows), TMK_INT(table->tiles->len),
               TMK_BLOB(body->str, body->len));
    if (owner.import == 0) {
        tmk_db_run(db,
                   "INSERT INTO tmk_host_spaces(host, space, widest) VALUES(?1, ?2, ?3)"
                   " ON CONFLICT DO UPDATE SET widest = ?3 WHERE widest < ?3",
                   TMK_INT(owner.host), TMK_INT(space_id),
                   TMK_INT(tmk_saturating_sub(ts.last, ts.first)));
    }
}

typedef struct {
    tmk_db *db;
    sqlite3_blob *blob;
    const tmk_space *space;
    const int *column_of;
    tmk_frame_table *table;
    size_t first_row;
    GPtrArray *tiles; /* The table's tile for each of the chunk's, or NULL. */
    GString *stored;
    GString *segment;
} chunk_reader;

static bool read_bytes(chunk_reader *reader, size_t offset, size_t size)
{
    if (offset + size > (size_t)sqlite3_blob_bytes(reader->blob)) {
        return false;
    }
    g_string_set_size(reader->stored, size);
    return tmk_db_result(
        reader->db, sqlite3_blob_read(reader->blob, reader->stored->str, (int)size, (int)offset));
}

/* Leaves the contents of the section at `offset` in `contents`. */
static tmk_reader read_section(chunk_reader *reader, size_t offset, size_t size, uint64_t sum,
                               GString *contents)
{
    if (!read_bytes(reader, offset, size) || checksum(reader->stored->str, size) != sum) {
        return (tmk_reader){.failed = true};
    }
    tmk_reader stored = tmk_reader_over(reader->stored->str, size);
    tmk_reader section = tmk_section_get(&stored, MAX_SECTION_BYTES, contents);
    if (!section.failed && section.at != (uint8_t *)contents->str) {
        tmk_put_bytes(g_string_truncate(contents, 0), section.at, section.left);
        section.at = (uint8_t *)contents->str;
    }
    return section;
}

static bool get_series(tmk_reader *in, const chunk_reader *reader, const tmk_tile_rows *tile,
                       size_t column, bool real)
{
    const tmk_frame_table *table = reader->table;
    size_t rows = table->rows - reader->first_row;
    uint8_t *types = tmk_tile_types(table, tile, column) + reader->first_row;
    int64_t *values = tmk_tile_values(table, tile, column) + reader->first_row;
    tmk_column_decode_runs(in, types, rows);
    size_t count = rows;
    bool sparse = memchr(types, TMK_ABSENT, rows) != NULL;
    for (size_t row = 0; sparse && row < rows; row++) {
        count -= types[row] == TMK_ABSENT;
    }
    (real ? tmk_column_decode_reals : tmk_column_decode)(in, values, count);
    for (size_t row = rows; count < row && count > 0;) {
        if (types[--row] != TMK_ABSENT) {
            values[row] = values[--count];
        }
    }
    return tmk_reader_done(in);
}

static int column_for(const chunk_reader *reader, size_t stream)
{
    return reader->column_of != NULL ? reader->column_of[stream] : (int)stream;
}

static bool get_segment(tmk_reader *in, const chunk_reader *reader, size_t first, size_t end)
{
    for (size_t stream = first; stream < end; stream++) {
        int column = column_for(reader, stream);
        for (size_t i = 0; i < reader->tiles->len; i++) {
            tmk_reader series = tmk_get_sized(in);
            const tmk_tile_rows *tile = reader->tiles->pdata[i];
            if (column >= 0 && tile != NULL && series.left > 0 &&
                !get_series(&series, reader, tile, (size_t)column,
                            reader->space->streams[stream].real)) {
                return false;
            }
        }
    }
    return tmk_reader_done(in);
}

static bool get_segments(tmk_reader *head, chunk_reader *reader, size_t offset)
{
    for (size_t first = 0, end; first < reader->space->stream_count; first = end) {
        end = first + tmk_get_count(head, reader->space->stream_count - first);
        size_t size = tmk_get_count(head, MAX_SECTION_BYTES);
        uint64_t sum = tmk_get_varint(head);
        if (end == first) {
            return false;
        }
        bool wanted = false;
        for (size_t stream = first; stream < end; stream++) {
            wanted |= column_for(reader, stream) >= 0;
        }
        if (wanted) {
            tmk_reader segment = read_section(reader, offset, size, sum, reader->segment);
            if (!get_segment(&segment, reader, first, end)) {
                return false;
            }
        }
        offset += size;
    }
    return tmk_reader_done(head);
}

static void get_tiles(tmk_reader *head, chunk_reader *reader, size_t count, size_t rows)
{
    g_autofree uint8_t *unwanted = g_malloc(rows);
    for (size_t i = 0; i < count && !head->failed; i++) {
        tmk_reader bytes = tmk_get_bytes(head, tmk_get_count(head, TMK_MAX_NAME_BYTES));
        g_autofree char *name = g_strndup(bytes.failed ? "" : (const char *)bytes.at, bytes.left);
        tmk_tile_rows *tile = tmk_frame_table_tile(reader->table, name);
        g_ptr_array_add(reader->tiles, tile);
        tmk_column_decode_runs(
            head, tile != NULL ? tmk_tile_flags(reader->table, tile) + reader->first_row : unwanted,
            rows);
    }
}

static void get_notes(tmk_reader *head, GBytes **notes, size_t rows)
{
    for (size_t number; (number = tmk_get_count(head, rows)) != 0;) {
        tmk_reader note = tmk_get_sized(head);
        g_clear_pointer(&notes[number - 1], g_bytes_unref);
        notes[number - 1] = g_bytes_new(note.at, note.left);
    }
}

static bool decode(chunk_reader *reader)
{
    size_t prefix_size = MIN(PREFIX_BYTES, (size_t)sqlite3_blob_bytes(reader->blob));
    if (!read_bytes(reader, 0, prefix_size)) {
        return false;
    }
    tmk_reader prefix = tmk_reader_over(reader->stored->str, prefix_size);
    uint64_t version = tmk_get_varint(&prefix);
    uint64_t sum = tmk_get_varint(&prefix);
    size_t head_size = tmk_get_count(&prefix, MAX_SECTION_BYTES);
    size_t offset = prefix_size - prefix.left;
    g_autoptr(GString) contents = g_string_new(NULL);
    tmk_reader head = read_section(reader, offset, head_size, sum, contents);

    size_t rows = tmk_get_count(&head, MAX_ROWS);
    size_t tiles = tmk_get_count(&head, MAX_CELLS);
    if (version != CHUNK_VERSION || rows == 0 ||
        rows * tiles * reader->space->stream_count > MAX_CELLS) {
        return false;
    }
    tmk_frame_table *table = reader->table;
    tmk_frame_table_grow(table, rows);
    for (int key = 0; key < TMK_STORED_KEYS; key++) {
        tmk_column_decode(&head, table->keys[key] + reader->first_row, rows);
    }
    get_tiles(&head, reader, tiles, rows);
    get_notes(&head, table->notes + reader->first_row, rows);
    return get_segments(&head, reader, offset + head_size);
}

bool tmk_frame_chunk_read(tmk_db *db, int64_t id, const tmk_space *space, const int *column_of,
                          tmk_frame_table *table)
{
    tmk_chunk_id chunk = {TMK_FRAME_CHUNK, id};
    if (!tmk_db_ok(db) || tmk_damage_is_stuck(db, chunk)) {
        return false;
    }
    g_autoptr(GPtrArray) tiles = g_ptr_array_new();
    g_autoptr(GString) stored = g_string_new(NULL);
    g_autoptr(GString) segment = g_string_new(NULL);
    chunk_reader reader = {.db = db,
                           .space = space,
                           .column_of = column_of,
                           .table = table,
                           .first_row = table->rows,
                           .tiles = tiles,
                           .stored = stored,
                           .segment = segment};
    bool read = tmk_db_result(db, sqlite3_blob_open(tmk_db_handle(db), "main", "tmk_frame_chunks",
                                                    "body", id, 0, &reader.blob)) &&
                decode(&reader);
    sqlite3_blob_close(reader.blob);
    if (!read) {
        tmk_frame_table_keep(table, 0, reader.first_row);
        tmk_damage_note(db, chunk);
    }
    return read;
}
