/* Frame blocks (docs/wire-format.md). Most hold one frame of each space, so cells are varints by
 * row; within a group each is the difference from the cell's last value. */
#include "schema/frame.h"

#include "schema/column.h"
#include "schema/decimal.h"
#include "schema/limits.h"

enum {
    BLOCK_VERSION = 1,
    STACK_CELLS = 1024
};
enum {
    HAS_ABSENT = 1,
    HAS_TILE_FLAGS = 2,
    HAS_NOTE = 4,
    HAS_ANYTHING = 7
};
enum {
    REAL_AS_BITS = 15,
    REAL_UNCHANGED = 31
}; /* Tags that are no decimal. */

typedef struct {
    tmk_frame *last; /* The last value of each cell, present or not. */
    size_t frame_count;
    GString *bytes;
} group_writer;

struct tmk_frame_writer {
    GPtrArray *groups;
    GHashTable *groups_by_hash;
    size_t frames;
    size_t cells;
    size_t bytes;
    size_t layout_bytes; /* They may have to travel in one message with the batch. */
};

static void free_group(void *data)
{
    group_writer *group = data;
    tmk_frame_free(group->last);
    g_string_free(group->bytes, TRUE);
    g_free(group);
}

tmk_frame_writer *tmk_frame_writer_new(void)
{
    tmk_frame_writer *writer = g_new0(tmk_frame_writer, 1);
    writer->groups = g_ptr_array_new_with_free_func(free_group);
    writer->groups_by_hash = g_hash_table_new(g_int64_hash, g_int64_equal);
    return writer;
}

void tmk_frame_writer_free(tmk_frame_writer *writer)
{
    g_hash_table_unref(writer->groups_by_hash);
    g_ptr_array_unref(writer->groups);
    g_free(writer);
}

static group_writer *group_for(tmk_frame_writer *writer, tmk_layout *layout)
{
    group_writer *group = g_hash_table_lookup(writer->groups_by_hash, &layout->hash);
    if (group == NULL) {
        group = g_new0(group_writer, 1);
        group->last = tmk_frame_new(layout);
        group->bytes = g_string_sized_new(256);
        g_ptr_array_add(writer->groups, group);
        g_hash_table_insert(writer->groups_by_hash, &layout->hash, group);
        writer->bytes += sizeof layout->hash + 2 * (size_t)TMK_VARINT_MAX_BYTES;
        writer->layout_bytes += g_bytes_get_size(layout->space->packed);
        for (size_t tile = 0; tile < layout->tile_count; tile++) {
            writer->layout_bytes += strlen(layout->tiles[tile]) + 3;
        }
    }
    return group;
}

static void put_real(GString *out, int64_t bits, int64_t last_bits)
{
    if (bits == last_bits) {
        tmk_put_varint(out, REAL_UNCHANGED);
        return;
    }
    int places = tmk_decimal_places(bits, 0, 0);
    int64_t digits;
    if (places >= 0 && tmk_decimal_digits(bits, places, &digits)) {
        tmk_put_varint(out, tmk_zigzag(digits) << 4 | (unsigned)places);
    } else {
        tmk_put_varint(out, REAL_AS_BITS);
        tmk_put_word(out, (uint64_t)bits);
    }
}

static inline int64_t get_real(tmk_reader *in, int64_t last_bits)
{
    uint64_t tag = tmk_get_varint(in);
    if (tag % 16 != REAL_AS_BITS) {
        return tmk_decimal_bits(tmk_unzigzag(tag >> 4), (int)(tag % 16));
    }
    return tag == REAL_AS_BITS ? (int64_t)tmk_get_word(in) : last_bits;
}

static void put_cells(GString *out, const tmk_frame *frame, tmk_frame *last)
{
    const tmk_space *space = frame->layout->space;
    for (size_t tile = 0, i = 0; tile < frame->layout->tile_count; tile++) {
        for (size_t stream = 0; stream < space->stream_count; stream++, i++) {
            if (!frame->present[i]) {
                continue;
            }
            int64_t value = frame->cells[i].integer;
            if (space->streams[stream].real) {
                put_real(out, value, last->cells[i].integer);
            } else {
                tmk_put_signed(out, tmk_wrapping_sub(value, last->cells[i].integer));
            }
            last->cells[i].integer = value;
        }
    }
}

/* It reads through a copy, which the compiler can keep in registers. */
static void get_cells(tmk_reader *reader, tmk_frame *frame)
{
    tmk_reader in = *reader;
    const tmk_stream *streams = frame->layout->space->streams;
    const tmk_stream *end = streams + frame->layout->space->stream_count;
    const uint8_t *present = frame->present;
    tmk_cell *cell = frame->cells;
    for (size_t tiles = frame->layout->tile_count; tiles > 0; tiles--) {
        for (const tmk_stream *stream = streams; stream < end; stream++, cell++) {
            if (*present++) {
                cell->integer = stream->real ? get_real(&in, cell->integer)
                                             : tmk_wrapping_add(cell->integer, tmk_get_signed(&in));
            }
        }
    }
    *reader = in;
}

static bool any_set(const uint8_t *bytes, size_t count)
{
    uint8_t any = 0;
    for (size_t i = 0; i < count; i++) {
        any |= bytes[i];
    }
    return any != 0;
}

static void put_presence(GString *out, const uint8_t *present, size_t cells)
{
    size_t size = (cells + 7) / 8;
    uint8_t *bitmap = memset(tmk_put_begin(out, size), 0, size);
    for (size_t i = 0; i < cells; i++) {
        bitmap[i / 8] |= (uint8_t)((present[i] != 0) << (i % 8));
    }
    tmk_put_end(out, bitmap + size);
}

static void get_presence(tmk_reader *in, uint8_t *present, size_t cells)
{
    tmk_reader bitmap = tmk_get_bytes(in, (cells + 7) / 8);
    for (size_t i = 0; i < cells && !bitmap.failed; i++) {
        present[i] = bitmap.at[i / 8] >> (i % 8) & 1;
    }
}

void tmk_frame_writer_add(tmk_frame_writer *writer, const tmk_frame *frame)
{
    group_writer *group = group_for(writer, frame->layout);
    GString *out = group->bytes;
    size_t size_before = out->len;
    size_t tiles = frame->layout->tile_count;
    size_t cells = tiles * frame->layout->space->stream_count;
    unsigned has = (memchr(frame->present, 0, cells) != NULL ? HAS_ABSENT : 0) |
                   (any_set(frame->tile_flags, tiles) ? HAS_TILE_FLAGS : 0) |
                   (frame->note != NULL ? HAS_NOTE : 0);
    tmk_put_varint(out, has);
    tmk_put_signed(out, tmk_wrapping_sub(frame->ts, group->last->ts));
    group->last->ts = frame->ts;
    if (has & HAS_ABSENT) {
        put_presence(out, frame->present, cells);
    }
    if (has & HAS_TILE_FLAGS) {
        tmk_column_encode_runs(out, frame->tile_flags, tiles);
    }
    if (has & HAS_NOTE) {
        tmk_put_sized(out, g_bytes_get_data(frame->note, NULL), g_bytes_get_size(frame->note));
    }
    put_cells(out, frame, group->last);
    group->frame_count++;
    writer->frames++;
    writer->cells += cells;
    writer->bytes += out->len - size_before;
}

bool tmk_frame_writer_is_full(const tmk_frame_writer *writer)
{
    return writer->bytes >= TMK_MAX_BATCH_BYTES / 4 || writer->frames >= TMK_MAX_BATCH_FRAMES / 2 ||
           writer->cells >= TMK_MAX_BATCH_CELLS / 2 ||
           writer->layout_bytes >= TMK_MAX_MESSAGE_BYTES / 8;
}

GBytes *tmk_frame_writer_finish(tmk_frame_writer *writer, GPtrArray *layouts)
{
    GString *out = g_string_sized_new(writer->bytes + 1);
    if (writer->groups->len > 0) {
        tmk_put_varint(out, BLOCK_VERSION);
    }
    for (size_t i = 0; i < writer->groups->len; i++) {
        const group_writer *group = writer->groups->pdata[i];
        tmk_put_word(out, group->last->layout->hash);
        tmk_put_varint(out, group->frame_count);
        tmk_put_sized(out, group->bytes->str, group->bytes->len);
        if (layouts != NULL) {
            g_ptr_array_add(layouts, tmk_layout_ref(group->last->layout));
        }
    }
    g_hash_table_remove_all(writer->groups_by_hash);
    g_ptr_array_set_size(writer->groups, 0);
    writer->frames = writer->cells = writer->bytes = writer->layout_bytes = 0;
    return g_string_free_to_bytes(out);
}

bool tmk_frame_block_split(const uint8_t *data, size_t size, GArray *groups, GError **error)
{
    tmk_reader in = tmk_reader_over(data, size);
    if (size > 0 && tmk_get_varint(&in) != BLOCK_VERSION) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "a frame block has format %u and this program reads %d; upgrade Telemark",
                        data[0], BLOCK_VERSION);
    }
    for (size_t frames = 0; in.left > 0;) {
        tmk_frame_group group = {.start = in.at};
        group.layout_hash = tmk_get_word(&in);
        group.frame_count = tmk_get_count(&in, TMK_MAX_BATCH_FRAMES - frames);
        tmk_reader bytes = tmk_get_sized(&in);
        if (in.failed || group.frame_count == 0) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "a frame block is damaged, or has more than %d frames",
                            TMK_MAX_BATCH_FRAMES);
        }
        group.data = bytes.at;
        group.size = bytes.left;
        frames += group.frame_count;
        g_array_append_val(groups, group);
    }
    return true;
}

static void get_frame(tmk_reader *in, tmk_frame *frame)
{
    size_t tiles = frame->layout->tile_count;
    size_t cells = tiles * frame->layout->space->stream_count;
    size_t has = tmk_get_count(in, HAS_ANYTHING);
    frame->ts = tmk_wrapping_add(frame->ts, tmk_get_signed(in));
    if (has & HAS_ABSENT) {
        get_presence(in, frame->present, cells);
    } else {
        memset(frame->present, 1, cells);
    }
    if (has & HAS_TILE_FLAGS) {
        tmk_column_decode_runs(in, frame->tile_flags, tiles);
    } else {
        memset(frame->tile_flags, 0, tiles);
    }
    g_clear_pointer(&frame->note, g_bytes_unref);
    if (has & HAS_NOTE) {
        tmk_reader note = tmk_get_sized(in);
        frame->note = g_bytes_new(note.at, note.left);
    }
    get_cells(in, frame);
}

bool tmk_frame_group_decode(const tmk_frame_group *group, tmk_layout *layout,
                            tmk_frame_visitor visit, void *data, GError **error)
{
    tmk_cell room[STACK_CELLS];
    size_t size = tmk_frame_room_bytes(layout);
    g_autofree void *more_room = size > sizeof room ? g_malloc(size) : NULL;
    tmk_frame frame = tmk_frame_in(more_room ?: room, layout);
    tmk_reader in = tmk_reader_over(group->data, group->size);
    for (size_t i = 0; i < group->frame_count && !in.failed; i++) {
        get_frame(&in, &frame);
        if (!in.failed) {
            visit(&frame, data);
        }
    }
    g_clear_pointer(&frame.note, g_bytes_unref);
    return tmk_reader_done(&in) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "the frames of space '%s' do not fit their layout",
                    layout->space->name);
}
