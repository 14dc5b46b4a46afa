#include "rpc/precedent.h"

#include <zstd.h>

enum {
    LEAST_BYTES = 256,
    MOST_BYTES = 64 << 10,
    LEVEL = -1 /* What differs is too little for entropy coding to gain anything. */
};

/* One of each for the process, since they are far larger than a message. */
static GMutex lock;
static ZSTD_CCtx *compressor;
static ZSTD_DCtx *decompressor;

static GBytes *compress(GBytes *kept, ProtobufCBinaryData message)
{
    g_autofree void *frame = g_malloc(message.len);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (compressor == NULL) {
        compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 4);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    }
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_refPrefix(compressor, g_bytes_get_data(kept, NULL), g_bytes_get_size(kept));
    size_t size = ZSTD_compress2(compressor, frame, message.len, message.data, message.len);
    return ZSTD_isError(size) ? NULL : g_bytes_new_take(g_steal_pointer(&frame), size);
}

static void keep(GBytes **kept, GBytes *message)
{
    g_clear_pointer(kept, g_bytes_unref);
    *kept = message;
}

GBytes *tmk_rpc_precedent_compress(GBytes **kept, tmk_rpc_request *request)
{
    ProtobufCBinaryData message = request->message;
    if (message.len < LEAST_BYTES || message.len > MOST_BYTES) {
        return NULL;
    }
    GBytes *frame = *kept != NULL ? compress(*kept, message) : NULL;
    keep(kept, g_bytes_new(message.data, message.len));
    request->keep = true;
    if (frame != NULL) {
        request->full_size = (uint32_t)message.len;
        request->message = tmk_message_borrow_bytes(frame);
    }
    return frame;
}

static GBytes *expand(GBytes *kept, ProtobufCBinaryData frame, size_t size)
{
    g_autofree void *message = g_malloc(size);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    decompressor = decompressor ?: ZSTD_createDCtx();
    ZSTD_DCtx_refPrefix(decompressor, g_bytes_get_data(kept, NULL), g_bytes_get_size(kept));
    bool whole = ZSTD_decompressDCtx(decompressor, message, size, frame.data, frame.len) == size;
    return whole ? g_bytes_new_take(g_steal_pointer(&message), size) : NULL;
}

bool tmk_rpc_precedent_expand(GBytes **kept, tmk_rpc_request *request, GBytes **expanded,
                              GError **error)
{
    if (!request->keep && request->full_size == 0) {
        return true;
    }
    if (request->full_size == 0 && request->message.len <= MOST_BYTES) {
        *expanded = g_bytes_new(request->message.data, request->message.len);
    } else if (request->full_size > 0 && request->full_size <= MOST_BYTES && *kept != NULL) {
        *expanded = expand(*kept, request->message, request->full_size);
    }
    if (*expanded == NULL) {
        return tmk_fail(error, TMK_UNAVAILABLE,
                        "the request does not expand against the one that was kept, or has more "
                        "than %d bytes; connect again",
                        MOST_BYTES);
    }
    request->message = tmk_message_borrow_bytes(*expanded);
    if (request->keep) {
        keep(kept, g_bytes_ref(*expanded));
    }
    return true;
}
