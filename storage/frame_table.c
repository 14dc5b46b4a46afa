#include "storage/frame_table.h"

#include "schema/bytes.h"

static void free_tile(void *data)
{
    tmk_tile_rows *tile = data;
    g_free(tile->name);
    g_free(tile->values);
    g_free(tile->types);
    g_free(tile);
}

tmk_frame_table *tmk_frame_table_new(size_t columns, const char *only_tile)
{
    tmk_frame_table *table = g_new0(tmk_frame_table, 1);
    table->columns = columns;
    table->only_tile = g_strdup(only_tile);
    table->tiles = g_ptr_array_new_with_free_func(free_tile);
    table->tiles_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    table->last_layout_tiles = g_ptr_array_new();
    return table;
}

static void drop_notes(tmk_frame_table *table, size_t first, size_t end)
{
    for (size_t row = first; row < end; row++) {
        g_clear_pointer(&table->notes[row], g_bytes_unref);
    }
}

void tmk_frame_table_free(tmk_frame_table *table)
{
    drop_notes(table, 0, table->rows);
    g_free(table->notes);
    for (int key = 0; key < TMK_KEYS; key++) {
        g_free(table->keys[key]);
    }
    g_clear_pointer(&table->last_layout, tmk_layout_unref);
    g_ptr_array_unref(table->last_layout_tiles);
    g_hash_table_unref(table->tiles_by_name);
    g_ptr_array_unref(table->tiles);
    g_free(table->only_tile);
    g_free(table);
}

size_t tmk_frame_table_cells(const tmk_frame_table *table, size_t more_rows, size_t more_tiles)
{
    return (table->rows + more_rows) * (table->tiles->len + more_tiles) * table->columns;
}

/* Moves `columns` columns of `size`-byte cells to new memory with room for `capacity` rows. */
static void *regrow(const tmk_frame_table *table, char *old, size_t columns, size_t size,
                    size_t capacity)
{
    char *cells = g_malloc_n(columns * capacity, size);
    for (size_t column = 0; column < columns && table->rows > 0; column++) {
        memcpy(cells + column * capacity * size, old + column * table->capacity * size,
               table->rows * size);
    }
    g_free(old);
    return cells;
}

void tmk_frame_table_reserve(tmk_frame_table *table, size_t rows)
{
    if (rows <= table->capacity) {
        return;
    }
    /* Odd, so that the cells of a row do not compete for one cache set. */
    size_t capacity = MAX(rows, table->capacity + table->capacity / 2) | 1;
    for (int key = 0; key < TMK_KEYS; key++) {
        table->keys[key] = g_renew(int64_t, table->keys[key], capacity);
    }
    table->notes = g_renew(GBytes *, table->notes, capacity);
    for (size_t i = 0; i < table->tiles->len; i++) {
        tmk_tile_rows *tile = table->tiles->pdata[i];
        tile->values =
            regrow(table, (char *)tile->values, table->columns, sizeof(int64_t), capacity);
        tile->types = regrow(table, (char *)tile->types, table->columns + 1, 1, capacity);
    }
    table->capacity = capacity;
}

void tmk_frame_table_grow(tmk_frame_table *table, size_t count)
{
    tmk_frame_table_reserve(table, table->rows + count);
    for (size_t row = table->rows; row < table->rows + count; row++) {
        table->notes[row] = NULL;
    }
    for (size_t i = 0; i < table->tiles->len; i++) {
        for (size_t column = 0; column <= table->columns; column++) {
            uint8_t *types = tmk_tile_types(table, table->tiles->pdata[i], column) + table->rows;
            if (count == 1) { /* As for most frames from the journal. */
                *types = TMK_ABSENT;
            } else {
                memset(types, TMK_ABSENT, count);
            }
        }
    }
    table->rows += count;
}

tmk_tile_rows *tmk_frame_table_tile(tmk_frame_table *table, const char *name)
{
    if (table->only_tile != NULL && strcmp(name, table->only_tile) != 0) {
        return NULL;
    }
    tmk_tile_rows *tile = g_hash_table_lookup(table->tiles_by_name, name);
    if (tile == NULL) {
        tile = g_new(tmk_tile_rows, 1);
        tile->name = g_strdup(name);
        tile->values = g_new(int64_t, table->columns * table->capacity);
        tile->types = g_new0(uint8_t, (table->columns + 1) * table->capacity);
        g_ptr_array_add(table->tiles, tile);
        g_hash_table_insert(table->tiles_by_name, tile->name, tile);
    }
    return tile;
}

static void use_layout(tmk_frame_table *table, tmk_layout *layout)
{
    if (layout == table->last_layout) {
        return;
    }
    g_clear_pointer(&table->last_layout, tmk_layout_unref);
    table->last_layout = tmk_layout_ref(layout);
    g_ptr_array_set_size(table->last_layout_tiles, 0);
    for (size_t i = 0; i < layout->tile_count; i++) {
        g_ptr_array_add(table->last_layout_tiles, tmk_frame_table_tile(table, layout->tiles[i]));
    }
}

typedef struct {
    tmk_frame_table *table;
    const int *column_of;
    int64_t shift_ns;
    const tmk_origin *origin;
    size_t row;
} group_adder;

static void add_frame(const tmk_frame *frame, void *data)
{
    group_adder *adder = data;
    tmk_frame_table *table = adder->table;
    size_t row = adder->row++;
    table->keys[TMK_KEY_TS][row] = tmk_wrapping_add(frame->ts, adder->shift_ns);
    table->keys[TMK_KEY_RUN][row] = adder->origin->run;
    table->keys[TMK_KEY_SEQUENCE][row] = adder->origin->sequence;
    table->keys[TMK_KEY_ARRIVAL][row] = adder->origin->arrival;
    table->notes[row] = frame->note != NULL ? g_bytes_ref(frame->note) : NULL;

    const tmk_space *space = frame->layout->space;
    for (size_t i = 0; i < frame->layout->tile_count; i++) {
        const tmk_tile_rows *tile = table->last_layout_tiles->pdata[i];
        if (tile == NULL) {
            continue;
        }
        tmk_tile_flags(table, tile)[row] = frame->tile_flags[i];
        for (size_t stream = 0; stream < space->stream_count; stream++) {
            int column = adder->column_of != NULL ? adder->column_of[stream] : (int)stream;
            size_t cell = i * space->stream_count + stream;
            if (column >= 0 && frame->present[cell]) {
                tmk_tile_values(table, tile, (size_t)column)[row] = frame->cells[cell].integer;
                tmk_tile_types(table, tile, (size_t)column)[row] =
                    space->streams[stream].real ? TMK_REAL : TMK_INTEGER;
            }
        }
    }
}

bool tmk_frame_table_add_group(tmk_frame_table *table, const tmk_frame_group *group,
                               tmk_layout *layout, const int *column_of, int64_t shift_ns,
                               const tmk_origin *origin)
{
    size_t first = table->rows;
    group_adder adder = {table, column_of, shift_ns, origin, first};
    tmk_frame_table_grow(table, group->frame_count);
    use_layout(table, layout);
    if (!tmk_frame_group_decode(group, layout, add_frame, &adder, NULL)) {
        tmk_frame_table_keep(table, 0, first);
        return false;
    }
    return true;
}

void tmk_frame_table_append(tmk_frame_table *to, const tmk_frame_table *from)
{
    if (from->rows == 0) {
        return;
    }
    size_t first = to->rows;
    tmk_frame_table_grow(to, from->rows);
    for (int key = 0; key < TMK_KEYS; key++) {
        memcpy(to->keys[key] + first, from->keys[key], from->rows * sizeof(int64_t));
    }
    for (size_t row = 0; row < from->rows; row++) {
        to->notes[first + row] = from->notes[row] != NULL ? g_bytes_ref(from->notes[row]) : NULL;
    }
    for (size_t i = 0; i < from->tiles->len; i++) {
        const tmk_tile_rows *source = from->tiles->pdata[i];
        const tmk_tile_rows *tile = tmk_frame_table_tile(to, source->name);
        for (size_t column = 0; column < to->columns; column++) {
            memcpy(tmk_tile_values(to, tile, column) + first, tmk_tile_values(from, source, column),
                   from->rows * sizeof(int64_t));
            memcpy(tmk_tile_types(to, tile, column) + first, tmk_tile_types(from, source, column),
                   from->rows);
        }
        memcpy(tmk_tile_flags(to, tile) + first, tmk_tile_flags(from, source), from->rows);
    }
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const tmk_frame_table *table = data;
    for (int key = 0; key < TMK_KEY_ARRIVAL; key++) {
        int64_t a = table->keys[key][*(const size_t *)left];
        int64_t b = table->keys[key][*(const size_t *)right];
        if (a != b) {
            return a < b ? -1 : 1;
        }
    }
    return 0;
}

static bool is_sorted(const tmk_frame_table *table)
{
    const int64_t *ts = table->keys[TMK_KEY_TS];
    for (size_t row = 1, before = 0; row < table->rows; before = row++) {
        if (ts[before] >= ts[row] && compare_rows(&before, &row, (void *)table) > 0) {
            return false;
        }
    }
    return true;
}

typedef void (*column_action)(void *cells, size_t size, const void *data);

static void for_each_column(tmk_frame_table *table, column_action act, const void *data)
{
    for (int key = 0; key < TMK_KEYS; key++) {
        act(table->keys[key], sizeof(int64_t), data);
    }
    act(table->notes, sizeof(GBytes *), data);
    for (size_t i = 0; i < table->tiles->len; i++) {
        const tmk_tile_rows *tile = table->tiles->pdata[i];
        for (size_t column = 0; column < table->columns; column++) {
            act(tmk_tile_values(table, tile, column), sizeof(int64_t), data);
            act(tmk_tile_types(table, tile, column), 1, data);
        }
        act(tmk_tile_flags(table, tile), 1, data);
    }
}

typedef struct {
    const size_t *order;
    size_t rows;
    char *scratch;
} permutation;

static void permute(void *cells, size_t size, const void *data)
{
    const permutation *by = data;
    memcpy(by->scratch, cells, by->rows * size);
    for (size_t row = 0; row < by->rows; row++) {
        memcpy((char *)cells + row * size, by->scratch + by->order[row] * size, size);
    }
}

void tmk_frame_table_sort(tmk_frame_table *table)
{
    if (is_sorted(table)) {
        return;
    }
    g_autofree size_t *order = g_new(size_t, table->rows);
    g_autofree char *scratch = g_malloc_n(table->rows, sizeof(int64_t));
    for (size_t row = 0; row < table->rows; row++) {
        order[row] = row;
    }
    g_qsort_with_data(order, (int)table->rows, sizeof *order, compare_rows, table);
    for_each_column(table, permute, &(permutation){order, table->rows, scratch});
}

typedef struct {
    size_t first, rows;
} stretch;

static void move_to_front(void *cells, size_t size, const void *data)
{
    const stretch *kept = data;
    memmove(cells, (char *)cells + kept->first * size, kept->rows * size);
}

static bool has_anything(const tmk_frame_table *table, const tmk_tile_rows *tile)
{
    for (size_t column = 0; column <= table->columns; column++) {
        const uint8_t *types = tmk_tile_types(table, tile, column);
        for (size_t row = 0; row < table->rows; row++) {
            if (types[row] != 0) {
                return true;
            }
        }
    }
    return false;
}

void tmk_frame_table_keep(tmk_frame_table *table, size_t first, size_t end)
{
    drop_notes(table, 0, first);
    drop_notes(table, end, table->rows);
    table->rows = end - first;
    if (first > 0 && table->rows > 0) {
        for_each_column(table, move_to_front, &(stretch){first, table->rows});
    }
    g_clear_pointer(&table->last_layout, tmk_layout_unref);
    unsigned kept = 0; /* In their order, which is how they are drawn. */
    for (unsigned i = 0; i < table->tiles->len; i++) {
        tmk_tile_rows *tile = table->tiles->pdata[i];
        if (has_anything(table, tile)) {
            table->tiles->pdata[i] = table->tiles->pdata[kept];
            table->tiles->pdata[kept++] = tile;
        } else {
            g_hash_table_remove(table->tiles_by_name, tile->name);
        }
    }
    g_ptr_array_set_size(table->tiles, (int)kept);
    if (table->tiles->len == 0 && table->rows == 0) {
        table->capacity = 0; /* One long, narrow stretch must not size the tiles of the next. */
    }
}
