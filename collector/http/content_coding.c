#include "collector/http/content_coding.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    MEMORY_LEVEL = 8,
    STEP_BYTES = 64 << 10
};

struct tmk_compressor {
    z_stream stream;
};

bool tmk_coding_check(const char *coding, bool *is_compressed, GError **error)
{
    *is_compressed = coding != NULL && g_ascii_strcasecmp(coding, "gzip") == 0;
    return *is_compressed || coding == NULL || g_ascii_strcasecmp(coding, "identity") == 0 ||
           tmk_fail(error, TMK_UNIMPLEMENTED,
                    "the request is compressed with '%.32s'; use gzip or identity", coding);
}

/* Stops once it has more than `limit`. A file may be several members in a row. */
static bool gunzip(const uint8_t *bytes, size_t size, size_t limit, GByteArray *out)
{
    z_stream stream = {.next_in = bytes, .avail_in = (unsigned)size};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK && out->len <= limit) {
        g_byte_array_set_size(out, out->len + STEP_BYTES);
        stream.next_out = out->data + out->len - STEP_BYTES;
        stream.avail_out = STEP_BYTES;
        result = inflate(&stream, Z_NO_FLUSH);
        g_byte_array_set_size(out, out->len - stream.avail_out);
        if (result == Z_STREAM_END && stream.avail_in > 0) {
            result = inflateReset(&stream);
        }
    }
    inflateEnd(&stream);
    return result == Z_STREAM_END || result == Z_OK;
}

GBytes *tmk_coding_undo(const char *coding, const uint8_t *bytes, size_t size, size_t limit,
                        GError **error)
{
    bool is_compressed;
    if (!tmk_coding_check(coding, &is_compressed, error)) {
        return NULL;
    }
    g_autoptr(GBytes) plain = NULL;
    if (is_compressed && size > 0) {
        g_autoptr(GByteArray) out = g_byte_array_new();
        if (!gunzip(bytes, size, limit, out)) {
            tmk_fail(error, TMK_INVALID_ARGUMENT, "the request is not whole gzip data");
            return NULL;
        }
        plain = g_byte_array_free_to_bytes(g_steal_pointer(&out));
    } else {
        plain = g_bytes_new_static(bytes, size);
    }
    if (g_bytes_get_size(plain) > limit) {
        tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                 "the request is past the limit of %zu bytes; split it", limit);
        return NULL;
    }
    return g_steal_pointer(&plain);
}

tmk_compressor *tmk_compressor_new(void)
{
    tmk_compressor *compressor = g_new0(tmk_compressor, 1);
    if (deflateInit2(&compressor->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        g_error("out of memory for compression");
    }
    return compressor;
}

void tmk_compressor_free(tmk_compressor *compressor)
{
    deflateEnd(&compressor->stream);
    g_free(compressor);
}

void tmk_compressor_apply(tmk_compressor *compressor, GString *part, bool is_last)
{
    z_stream *stream = &compressor->stream;
    g_autofree uint8_t *plain = g_memdup2(part->str, part->len);
    stream->next_in = plain;
    stream->avail_in = (unsigned)part->len;
    g_string_truncate(part, 0);
    do {
        g_string_set_size(part, part->len + STEP_BYTES);
        stream->next_out = (uint8_t *)part->str + part->len - STEP_BYTES;
        stream->avail_out = STEP_BYTES;
        deflate(stream, is_last ? Z_FINISH : Z_SYNC_FLUSH);
        g_string_truncate(part, part->len - stream->avail_out);
    } while (stream->avail_out == 0);
}
