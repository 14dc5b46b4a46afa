#include "schema/layout.h"

#include "schema/limits.h"
#include "schema/message.h"

#include <xxhash.h>

static char *or_empty(const char *text)
{
    return (char *)(text != NULL ? text : "");
}

tmk_space *tmk_space_new(const char *name, const char *help, const char *tile_title,
                         const tmk_stream *streams, size_t stream_count, GError **error)
{
    g_autofree Telemark__V1__Stream *messages = g_new(Telemark__V1__Stream, stream_count);
    g_autofree Telemark__V1__Stream **pointers = g_new(Telemark__V1__Stream *, stream_count);
    for (size_t i = 0; i < stream_count; i++) {
        Telemark__V1__Stream *stream = pointers[i] = &messages[i];
        telemark__v1__stream__init(stream);
        stream->name = or_empty(streams[i].name);
        stream->help = or_empty(streams[i].help);
        stream->unit = or_empty(streams[i].unit);
        stream->kind = (Telemark__V1__StreamKind)streams[i].kind;
        stream->type = streams[i].real ? TELEMARK__V1__VALUE_TYPE__VALUE_TYPE_DOUBLE
                                       : TELEMARK__V1__VALUE_TYPE__VALUE_TYPE_INT64;
        stream->leads = streams[i].leads;
        stream->presentation = (Telemark__V1__Presentation *)streams[i].presentation;
    }
    Telemark__V1__Space message = TELEMARK__V1__SPACE__INIT;
    message.name = or_empty(name);
    message.help = or_empty(help);
    message.tile_title = or_empty(tile_title);
    message.streams = pointers;
    message.n_streams = stream_count;
    g_autoptr(GBytes) packed = tmk_message_pack(&message.base);
    return tmk_space_unpack(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), error);
}

static bool check_space(const Telemark__V1__Space *space, GError **error)
{
    size_t length = strlen(space->name);
    if (length == 0 || length > TMK_MAX_NAME_BYTES || strchr(space->name, '.') != NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "a space's name must have 1 to %d bytes and no dot", TMK_MAX_NAME_BYTES);
    }
    if (space->n_streams == 0 || space->n_streams > TMK_MAX_STREAMS) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "space '%s' has %zu streams; give it 1 to %d",
                        space->name, space->n_streams, TMK_MAX_STREAMS);
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < space->n_streams; i++) {
        const Telemark__V1__Stream *stream = space->streams[i];
        if (strlen(stream->name) > TMK_MAX_NAME_BYTES || !g_hash_table_add(seen, stream->name)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "stream %zu of space '%s' needs a name of its own, of at most %d bytes",
                            i, space->name, TMK_MAX_NAME_BYTES);
        }
        if ((unsigned)stream->kind > TMK_DELTA ||
            (unsigned)stream->type > TELEMARK__V1__VALUE_TYPE__VALUE_TYPE_DOUBLE) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "stream '%s.%s' has an unknown kind or type; upgrade Telemark",
                            space->name, stream->name);
        }
    }
    return true;
}

tmk_space *tmk_space_unpack(const uint8_t *data, size_t size, GError **error)
{
    Telemark__V1__Space *message =
        tmk_message_unpack(&telemark__v1__space__descriptor, data, size, error);
    if (message == NULL || !check_space(message, error)) {
        tmk_message_free(message);
        return NULL;
    }
    tmk_stream *streams = g_new(tmk_stream, message->n_streams);
    for (size_t i = 0; i < message->n_streams; i++) {
        const Telemark__V1__Stream *stream = message->streams[i];
        streams[i] = (tmk_stream){
            .name = stream->name,
            .help = stream->help,
            .unit = stream->unit,
            .kind = (tmk_stream_kind)stream->kind,
            .real = stream->type == TELEMARK__V1__VALUE_TYPE__VALUE_TYPE_DOUBLE,
            .leads = stream->leads,
            .presentation = stream->presentation,
        };
    }
    tmk_space *space = g_atomic_rc_box_new(tmk_space);
    *space = (tmk_space){
        .name = message->name,
        .help = message->help,
        .tile_title = message->tile_title,
        .streams = streams,
        .stream_count = message->n_streams,
        .packed = g_bytes_new(data, size),
        .message = message,
    };
    return space;
}

tmk_space *tmk_space_derive(const tmk_space *space, tmk_stream *streams, size_t stream_count)
{
    tmk_space *derived = g_atomic_rc_box_new(tmk_space);
    *derived = *space;
    derived->streams = streams;
    derived->stream_count = stream_count;
    derived->original = tmk_space_ref((tmk_space *)space);
    return derived;
}

tmk_space *tmk_space_ref(tmk_space *space)
{
    return g_atomic_rc_box_acquire(space);
}

static void clear_space(void *data)
{
    tmk_space *space = data;
    g_free((void *)space->streams);
    if (space->original != NULL) {
        tmk_space_unref(space->original);
        return;
    }
    g_bytes_unref(space->packed);
    tmk_message_free(space->message);
}

void tmk_space_unref(tmk_space *space)
{
    g_atomic_rc_box_release_full(space, clear_space);
}

char *tmk_space_counter_name(const tmk_space *space, size_t stream)
{
    const char *name = space->streams[stream].name;
    return g_strconcat(space->name, name[0] != '\0' ? "." : "", name, NULL);
}

const char *tmk_stream_kind_name(tmk_stream_kind kind)
{
    static const char *const names[] = {
        [TMK_GAUGE] = "gauge", [TMK_CUMULATIVE] = "cumulative", [TMK_DELTA] = "delta"};
    return names[kind];
}

static bool check_tiles(const tmk_layout *layout, GError **error)
{
    const tmk_space *space = layout->space;
    if (layout->tile_count > TMK_MAX_TILES ||
        layout->tile_count * space->stream_count > TMK_MAX_FRAME_CELLS) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "space '%s' has %zu tiles of %zu streams; keep it to %d tiles and %d cells",
                        space->name, layout->tile_count, space->stream_count, TMK_MAX_TILES,
                        TMK_MAX_FRAME_CELLS);
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < layout->tile_count; i++) {
        char *tile = layout->tiles[i];
        if (strlen(tile) > TMK_MAX_NAME_BYTES || !g_hash_table_add(seen, tile)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "tile %zu of space '%s' needs a name of its own, of at most %d bytes",
                            i, space->name, TMK_MAX_NAME_BYTES);
        }
    }
    return true;
}

static tmk_layout *allocate_layout(tmk_space *space, size_t tile_count)
{
    tmk_layout *layout = g_atomic_rc_box_new0(tmk_layout);
    layout->space = tmk_space_ref(space);
    layout->tiles = g_new0(char *, tile_count + 1);
    layout->tile_count = tile_count;
    return layout;
}

tmk_layout *tmk_layout_new(tmk_space *space, const char *const *tiles, size_t tile_count,
                           GError **error)
{
    g_autoptr(tmk_layout) layout = allocate_layout(space, tile_count);
    for (size_t i = 0; i < tile_count; i++) {
        layout->tiles[i] = g_strdup(tiles[i]);
    }
    if (!check_tiles(layout, error)) {
        return NULL;
    }
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    layout->hash = XXH3_64bits(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
    return g_steal_pointer(&layout);
}

tmk_layout *tmk_layout_unpack(const uint8_t *data, size_t size, GError **error)
{
    g_autoptr(Telemark__V1__Layout) message =
        tmk_message_unpack(&telemark__v1__layout__descriptor, data, size, error);
    if (message == NULL) {
        return NULL;
    }
    g_autoptr(tmk_space) space = tmk_space_unpack(message->space.data, message->space.len, error);
    if (space == NULL) {
        return NULL;
    }
    g_autoptr(tmk_layout) layout = allocate_layout(space, message->n_tiles);
    for (size_t i = 0; i < message->n_tiles; i++) {
        ProtobufCBinaryData tile = message->tiles[i];
        layout->tiles[i] = g_strndup(tile.len > 0 ? (const char *)tile.data : "", tile.len);
        if (strlen(layout->tiles[i]) != tile.len) {
            tmk_fail(error, TMK_INVALID_ARGUMENT, "tile %zu of space '%s' has a NUL in its name", i,
                     space->name);
            return NULL;
        }
    }
    /* The store keeps the space and the tiles, and must get the same name from them again. */
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    g_autoptr(GBytes) given = g_bytes_new_static(data, size);
    if (!g_bytes_equal(packed, given)) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "a layout of space '%s' is packed in an unusual way; write the space, then the "
                 "tiles, and nothing else",
                 space->name);
        return NULL;
    }
    layout->hash = XXH3_64bits(data, size);
    return check_tiles(layout, error) ? g_steal_pointer(&layout) : NULL;
}

GBytes *tmk_layout_pack(const tmk_layout *layout)
{
    g_autofree ProtobufCBinaryData *tiles = g_new(ProtobufCBinaryData, layout->tile_count);
    for (size_t i = 0; i < layout->tile_count; i++) {
        tiles[i] = (ProtobufCBinaryData){strlen(layout->tiles[i]), (uint8_t *)layout->tiles[i]};
    }
    Telemark__V1__Layout message = TELEMARK__V1__LAYOUT__INIT;
    message.space = tmk_message_borrow_bytes(layout->space->packed);
    message.tiles = tiles;
    message.n_tiles = layout->tile_count;
    return tmk_message_pack(&message.base);
}

tmk_layout *tmk_layout_ref(tmk_layout *layout)
{
    return g_atomic_rc_box_acquire(layout);
}

static void clear_layout(void *data)
{
    tmk_layout *layout = data;
    tmk_space_unref(layout->space);
    g_strfreev(layout->tiles);
}

void tmk_layout_unref(tmk_layout *layout)
{
    g_atomic_rc_box_release_full(layout, clear_layout);
}
