#include "collector/forward/write_request.h"

#include "schema/bytes.h"
#include "schema/frame.h"

#include <snappy-c.h>

/* A field's number and wire type. */
enum {
    FIRST_SIZED = 1 << 3 | 2,
    SECOND_SIZED = 2 << 3 | 2,
    FIRST_FIXED = 1 << 3 | 1,
    SECOND_VARINT = 2 << 3 | 0
};

static size_t varint_size(uint64_t value)
{
    return (g_bit_storage(value) + 6) / 7;
}

void tmk_series_add_label(GString *series, const char *name, const char *value)
{
    size_t name_size = strlen(name);
    size_t value_size = strlen(value);
    tmk_put_varint(series, FIRST_SIZED);
    tmk_put_varint(series,
                   2 + varint_size(name_size) + name_size + varint_size(value_size) + value_size);
    tmk_put_varint(series, FIRST_SIZED);
    tmk_put_sized(series, name, name_size);
    tmk_put_varint(series, SECOND_SIZED);
    tmk_put_sized(series, value, value_size);
}

void tmk_series_add_sample(GString *series, int64_t ms, double value)
{
    tmk_put_varint(series, SECOND_SIZED);
    tmk_put_varint(series, 2 + sizeof value + varint_size((uint64_t)ms));
    tmk_put_varint(series, FIRST_FIXED);
    tmk_put_word(series, (uint64_t)((tmk_cell){.real = value}).integer);
    tmk_put_varint(series, SECOND_VARINT);
    tmk_put_varint(series, (uint64_t)ms);
}

void tmk_write_request_add(GString *request, const GString *series)
{
    tmk_put_varint(request, FIRST_SIZED);
    tmk_put_sized(request, series->str, series->len);
}

GBytes *tmk_write_request_compress(const GString *request)
{
    size_t size = snappy_max_compressed_length(request->len);
    char *body = g_malloc(size);
    snappy_compress(request->str, request->len, body, &size);
    return g_bytes_new_take(body, size);
}
