#include "query/clickhouse/insert.h"

#include "schema/bytes.h"

#include <zlib.h>

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    MEMORY_LEVEL = 8,
    STEP_BYTES = 64 << 10
};

struct tmk_insert {
    z_stream stream;
    GString *plain, *body;
    size_t rows;
};

tmk_insert *tmk_insert_new(void)
{
    tmk_insert *insert = g_new0(tmk_insert, 1);
    if (deflateInit2(&insert->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        g_error("out of memory for compression");
    }
    insert->plain = g_string_new(NULL);
    insert->body = g_string_new(NULL);
    return insert;
}

void tmk_insert_free(tmk_insert *insert)
{
    deflateEnd(&insert->stream);
    g_string_free(insert->plain, TRUE);
    g_string_free(insert->body, TRUE);
    g_free(insert);
}

static void squeeze(tmk_insert *insert, int flush)
{
    z_stream *stream = &insert->stream;
    stream->next_in = (Bytef *)insert->plain->str;
    stream->avail_in = (uInt)insert->plain->len;
    do {
        stream->next_out = tmk_put_begin(insert->body, STEP_BYTES);
        stream->avail_out = STEP_BYTES;
        deflate(stream, flush);
        tmk_put_end(insert->body, stream->next_out);
    } while (stream->avail_out == 0);
    g_string_truncate(insert->plain, 0);
}

GString *tmk_insert_add_row(tmk_insert *insert)
{
    if (insert->plain->len >= STEP_BYTES) {
        squeeze(insert, Z_NO_FLUSH);
    }
    insert->rows++;
    return insert->plain;
}

size_t tmk_insert_rows(const tmk_insert *insert)
{
    return insert->rows;
}

size_t tmk_insert_plain_bytes(const tmk_insert *insert)
{
    return insert->stream.total_in + insert->plain->len;
}

GBytes *tmk_insert_finish(tmk_insert *insert)
{
    squeeze(insert, Z_FINISH);
    return g_bytes_new(insert->body->str, insert->body->len);
}
