/* Reads the in-process trace, with a tap that lasts for one call. */
#include "sdk/recording.h"
#include "sdk/sized.h"
#include "sdk/tap_state.h"
#include "sdk/trace_file.h"

#include <errno.h>
#include <stdio.h>

typedef struct {
    const tmk_trace_callbacks *callbacks;
    void *data;
    bool removes;
} read_request;

static int read_buffer(const sdk_buffer *buffer, void *data)
{
    const read_request *request = data;
    if (!sdk_callbacks_are_valid(request->callbacks)) {
        return -EINVAL;
    }
    const char *why;
    tmk_tap *tap = tmk_sdk_tap_open(buffer, &why);
    if (tap == NULL) {
        return -ENOMEM;
    }
    tmk_sdk_decoder_aim(&tap->decoder, request->callbacks, request->data);
    if (tap->decoder.callbacks.on_origin != NULL) {
        tap->decoder.callbacks.on_origin(tmk_tap_origin(tap), request->data);
    }
    tmk_tap_drain(tap, SIZE_MAX, request->callbacks, request->data);
    if (request->removes) {
        tmk_tap_release(tap);
    } else {
        tmk_sdk_tap_peek_open(tap);
    }
    tmk_tap_close(tap);
    return 0;
}

int tmk_trace_read(const tmk_trace_callbacks *callbacks, void *data)
{
    return tmk_sdk_with_own_buffer(read_buffer, &(read_request){callbacks, data, false});
}

int tmk_trace_take(const tmk_trace_callbacks *callbacks, void *data)
{
    return tmk_sdk_with_own_buffer(read_buffer, &(read_request){callbacks, data, true});
}

typedef struct {
    const char *path;
    FILE *file;
    int failure; /* The first. */
} file_writer;

static void put(const void *bytes, size_t size, void *data)
{
    file_writer *writer = data;
    if (writer->failure == 0 && fwrite(bytes, 1, size, writer->file) != size) {
        writer->failure = -errno;
    }
}

static void put_text(uint16_t number, const char *text, void *data)
{
    struct {
        sdk_named fixed;
        char text[SDK_NAME_BYTES];
    } record = {0};
    size_t size = sdk_padded(sizeof(sdk_named) + sdk_copy_text(record.text, text, SDK_NAME_BYTES));
    record.fixed = (sdk_named){sdk_make_head(SDK_TEXT, size, 0, 0), number};
    put(&record, size, data);
}

static void put_loss(const tmk_trace_loss *loss, void *data)
{
    sdk_loss record = {sdk_make_head(SDK_LOSS, sizeof record, 0, 0), loss->spans, loss->records,
                       loss->frames, loss->damaged};
    put(&record, sizeof record, data);
}

static void put_trace(tmk_tap *tap, file_writer *writer)
{
    sdk_file_header header = {.version = SDK_FILE_VERSION,
                              .origin = tap->buffer.header->identity.origin};
    memcpy(header.magic, TMK_TRACE_MAGIC, sizeof header.magic);
    put(&header, sizeof header, writer);
    tap->on_records = put;
    tap->decoder.on_text = put_text;
    static const tmk_trace_callbacks callbacks = {.size = sizeof callbacks, .on_loss = put_loss};
    tmk_tap_drain(tap, SIZE_MAX, &callbacks, writer);
    tmk_sdk_tap_peek_open(tap);
    sdk_head end = sdk_make_head(SDK_END, sizeof end, 0, 0);
    put(&end, sizeof end, writer);
}

static int write_buffer(const sdk_buffer *buffer, void *data)
{
    file_writer *writer = data;
    const char *why;
    tmk_tap *tap = tmk_sdk_tap_open(buffer, &why);
    if (tap == NULL) {
        return -ENOMEM;
    }
    writer->file = fopen(writer->path, "we");
    if (writer->file == NULL) {
        writer->failure = -errno;
    } else {
        put_trace(tap, writer);
        if (fclose(writer->file) != 0 && writer->failure == 0) {
            writer->failure = -errno;
        }
    }
    tmk_tap_close(tap);
    return writer->failure;
}

int tmk_trace_write_file(const char *path)
{
    return tmk_sdk_with_own_buffer(write_buffer, &(file_writer){.path = path});
}
