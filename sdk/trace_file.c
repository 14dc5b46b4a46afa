/* Reads a trace file. */
#include "sdk/trace_file.h"

#include "sdk/decoder.h"
#include "sdk/sized.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    tmk_trace_input read;
    void *source;
    size_t start, end;
    uint8_t block[65536];
    sdk_scratch record;
    sdk_decoder decoder;
} file_reader;

/* Fails with -EBADMSG if the input ends first. */
static int read_exactly(file_reader *reader, void *to, size_t size)
{
    while (size > 0) {
        if (reader->start == reader->end) {
            ptrdiff_t got = reader->read(reader->source, reader->block, sizeof reader->block);
            if (got <= 0) {
                return got < 0 ? (int)got : -EBADMSG;
            }
            reader->start = 0;
            reader->end = (size_t)got;
        }
        size_t part = reader->end - reader->start < size ? reader->end - reader->start : size;
        to = mempcpy(to, reader->block + reader->start, part);
        reader->start += part;
        size -= part;
    }
    return 0;
}

static int read_header(file_reader *reader, sdk_file_header *header)
{
    int failure = read_exactly(reader, header->magic, sizeof header->magic);
    if (failure == -EBADMSG ||
        (failure == 0 && memcmp(header->magic, TMK_TRACE_MAGIC, sizeof header->magic) != 0)) {
        return -ENOMSG;
    }
    failure = failure != 0 ? failure : read_exactly(reader, &header->version, 4);
    if (failure == 0 && (header->version < 1 || header->version > SDK_FILE_VERSION)) {
        return header->version > SDK_FILE_VERSION ? -EPROTONOSUPPORT : -EBADMSG;
    }
    failure = failure != 0 ? failure : read_exactly(reader, &header->reserved, 4);
    return failure != 0 ? failure : read_exactly(reader, &header->origin, sizeof header->origin);
}

static int use_record(sdk_decoder *decoder, const sdk_head *record, size_t size)
{
    if (sdk_head_type(*record) == SDK_TEXT) {
        const sdk_named *text = (const sdk_named *)record;
        return size > sizeof *text &&
                       tmk_sdk_decoder_define_text(decoder, text->value, (const char *)(text + 1),
                                                   size - sizeof *text)
                   ? 0
                   : -EBADMSG;
    }
    if (sdk_head_type(*record) != SDK_LOSS) {
        return tmk_sdk_decode(decoder, record, size);
    }
    if (size < sizeof(sdk_loss)) {
        return -EBADMSG;
    }
    if (decoder->callbacks.on_loss != NULL) {
        const sdk_loss *lost = (const sdk_loss *)record;
        tmk_trace_loss loss = {.spans = lost->spans,
                               .records = lost->records,
                               .frames = lost->frames,
                               .damaged = lost->damaged};
        decoder->callbacks.on_loss(&loss, decoder->data);
    }
    return 0;
}

/* Bytes after the end, such as a second trace, would be lost in silence. */
static int expect_end(file_reader *reader)
{
    uint8_t extra;
    int failure = read_exactly(reader, &extra, sizeof extra);
    return failure == -EBADMSG ? 0 : failure == 0 ? -EBADMSG : failure;
}

static int read_records(file_reader *reader)
{
    for (;;) {
        sdk_head head;
        int failure = read_exactly(reader, &head, sizeof head);
        if (failure != 0) {
            return failure;
        }
        if (sdk_head_type(head) == SDK_END) {
            return expect_end(reader);
        }
        size_t size = sdk_head_size(head);
        if (size == 0 || size % 8 != 0) {
            return -EBADMSG;
        }
        sdk_head *record = tmk_sdk_scratch(&reader->record, size);
        if (record == NULL) {
            return -ENOMEM;
        }
        *record = head;
        failure = read_exactly(reader, record + 1, size - sizeof head);
        failure = failure != 0 ? failure : use_record(&reader->decoder, record, size);
        if (failure != 0) {
            return failure;
        }
    }
}

int tmk_trace_read_from(tmk_trace_input read, void *source, const tmk_trace_callbacks *callbacks,
                        void *data)
{
    if (!sdk_callbacks_are_valid(callbacks)) {
        return -EINVAL;
    }
    file_reader *reader = calloc(1, sizeof *reader);
    if (reader == NULL) {
        return -ENOMEM;
    }
    reader->read = read;
    reader->source = source;
    sdk_file_header header = {0};
    int failure = read_header(reader, &header);
    if (failure == 0) {
        tmk_sdk_decoder_init(&reader->decoder, &header.origin);
        tmk_sdk_decoder_aim(&reader->decoder, callbacks, data);
        if (reader->decoder.callbacks.on_origin != NULL) {
            reader->decoder.callbacks.on_origin(&reader->decoder.origin, data);
        }
        failure = read_records(reader);
    }
    tmk_sdk_decoder_clear(&reader->decoder);
    free(reader->record.bytes);
    free(reader);
    return failure;
}

static ptrdiff_t read_descriptor(void *source, void *bytes, size_t size)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(*(int *)source, bytes, size));
    return got >= 0 ? got : -errno;
}

int tmk_trace_read_file(const char *path, const tmk_trace_callbacks *callbacks, void *data)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return -errno;
    }
    int failure = tmk_trace_read_from(read_descriptor, &file, callbacks, data);
    close(file);
    return failure;
}
