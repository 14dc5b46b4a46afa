#include "schema/section.h"

#include <zstd.h>

enum {
    LEVEL = 1,
    SMALLEST_TO_COMPRESS = 128
};

static void free_compressor(void *context)
{
    ZSTD_freeCCtx(context);
}

static void free_decompressor(void *context)
{
    ZSTD_freeDCtx(context);
}

static GPrivate compressor = G_PRIVATE_INIT(free_compressor);
static GPrivate decompressor = G_PRIVATE_INIT(free_decompressor);

/* The size of the zstd frame left in `buffer`, or 0 if it is no gain. */
static size_t compress(const GString *contents, void *buffer)
{
    if (contents->len < SMALLEST_TO_COMPRESS) {
        return 0;
    }
    if (g_private_get(&compressor) == NULL) {
        g_private_set(&compressor, ZSTD_createCCtx());
    }
    size_t size = ZSTD_compressCCtx(g_private_get(&compressor), buffer, contents->len - 1,
                                    contents->str, contents->len, LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

void tmk_section_put(GString *out, const GString *contents)
{
    g_autofree void *buffer = g_malloc(contents->len);
    size_t size = compress(contents, buffer);
    tmk_put_varint(out, size > 0 ? contents->len : 0);
    tmk_put_sized(out, size > 0 ? buffer : contents->str, size > 0 ? size : contents->len);
}

static bool decompress(tmk_reader frame, size_t size, GString *buffer)
{
    if (g_private_get(&decompressor) == NULL) {
        g_private_set(&decompressor, ZSTD_createDCtx());
    }
    g_string_set_size(buffer, size);
    return ZSTD_decompressDCtx(g_private_get(&decompressor), buffer->str, size, frame.at,
                               frame.left) == size;
}

tmk_reader tmk_section_get(tmk_reader *in, size_t limit, GString *buffer)
{
    size_t full_size = tmk_get_count(in, limit);
    tmk_reader stored = tmk_get_sized(in);
    if (full_size == 0 && stored.left <= limit) {
        return stored;
    }
    if (full_size == 0 || stored.failed || !decompress(stored, full_size, buffer)) {
        tmk_reader_fail(in);
        return (tmk_reader){.failed = true};
    }
    return tmk_reader_over(buffer->str, full_size);
}

void tmk_section_skip(tmk_reader *in)
{
    tmk_get_varint(in);
    tmk_get_sized(in);
}
