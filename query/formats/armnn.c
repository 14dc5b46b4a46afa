/* Arm NN's profiling captures: packets end to end, each a header word, a length and a payload. */
#include "query/formats/import_format.h"

#include "query/formats/armnn_counters.h"
#include "query/formats/armnn_graph.h"

#include <inttypes.h>

/* The upper half of a header word: the packet's family and id. */
enum {
    METADATA = 0x0000,
    COUNTER_DIRECTORY = 0x0002,
    COUNTER_SELECTION = 0x0004,
    TIMELINE_DIRECTORY = 0x0400,
    TIMELINE_MESSAGES = 0x0401,
    COUNTER_CAPTURE = 0x0c00,
};

enum {
    HEADER_BYTES = 8,
    MAGIC = 0x45495434,
    MAJOR_VERSION = 1,
    TIMELINE_FAMILY = 1,
    TIMELINE_LENGTH_MASK = 0xffffff, /* The bits above are flags. */
    PROCESS_NAME_FIELD = 28,         /* Where the metadata has that text's offset. */
    MAX_NAME_BYTES = 4096,
    MAX_PAYLOAD_BYTES = 16 << 20
};

typedef struct {
    tmk_input *input;
    tmk_sink *sink;
    tmk_db *graph;
    tmk_armnn_counters *counters;
    GByteArray *payload;
    bool big_endian;
    int64_t pid; /* -1 until the metadata. */
    GString *process_name;
    size_t thread_id_bytes;
} capture_reader;

static bool starts_capture(const uint8_t *head, size_t size, bool big_endian)
{
    tmk_armnn_packet packet = {.data = head, .size = size, .big_endian = big_endian};
    uint32_t header = tmk_armnn_word(&packet);
    packet.at = HEADER_BYTES;
    bool starts = header == METADATA && tmk_armnn_word(&packet) == MAGIC;
    g_clear_error(&packet.fault);
    return starts;
}

static bool recognise(const uint8_t *head, size_t size)
{
    return starts_capture(head, size, false) || starts_capture(head, size, true);
}

/* The name is only a label, so a capture that lacks it is still read. */
static void read_process_name(capture_reader *reader, tmk_armnn_packet packet)
{
    packet.at = PROCESS_NAME_FIELD;
    size_t start = tmk_armnn_word(&packet);
    if (packet.fault == NULL && start > PROCESS_NAME_FIELD && start < packet.size) {
        const char *name = (const char *)packet.data + start;
        g_string_append_len(g_string_truncate(reader->process_name, 0), name,
                            (gssize)strnlen(name, MIN(packet.size - start, MAX_NAME_BYTES)));
    }
    g_clear_error(&packet.fault);
}

/* The runtime repeats this packet until it is answered. */
static void read_metadata(capture_reader *reader, tmk_armnn_packet *packet)
{
    if (tmk_armnn_word(packet) != MAGIC) {
        tmk_armnn_corrupt(packet, 0, "the metadata lacks its magic number");
    }
    uint32_t major = tmk_armnn_word(packet) >> 22;
    packet->at += sizeof(uint32_t); /* The longest packet. */
    uint32_t pid = tmk_armnn_word(packet);
    if (packet->fault != NULL) {
        return;
    }
    read_process_name(reader, *packet);
    if (major != MAJOR_VERSION) {
        g_set_error(&packet->fault, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "the metadata at byte %" PRIu64 " gives version %u of Arm NN's format, and "
                    "this program reads version %d; upgrade Telemark",
                    packet->offset - HEADER_BYTES, major, MAJOR_VERSION);
    } else if (reader->pid >= 0 && pid != reader->pid) { /* Their guids would collide. */
        g_set_error(&packet->fault, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "another process's capture starts at byte %" PRIu64
                    "; import each as a file of its own",
                    packet->offset - HEADER_BYTES);
    }
    reader->pid = pid;
}

/* Only its first bytes are read: Arm NN writes this packet four bytes short. */
static void read_timeline_directory(capture_reader *reader, tmk_armnn_packet *packet)
{
    packet->at = 1;
    size_t guid_bytes = tmk_armnn_number(packet, 1);
    size_t thread_id_bytes = tmk_armnn_number(packet, 1);
    if (guid_bytes != 8 || (thread_id_bytes != 4 && thread_id_bytes != 8)) {
        tmk_armnn_corrupt(packet, 1, "guids have %zu bytes and thread ids %zu, not 8 and 4 or 8",
                          guid_bytes, thread_id_bytes);
    }
    reader->thread_id_bytes = thread_id_bytes;
}

static void read_payload(capture_reader *reader, uint32_t kind, tmk_armnn_packet *packet)
{
    switch (kind) {
    case METADATA:
        read_metadata(reader, packet);
        break;
    case COUNTER_DIRECTORY:
        tmk_armnn_counters_read_directory(reader->counters, packet);
        break;
    case COUNTER_SELECTION: /* The samples themselves say what was selected. */
        break;
    case TIMELINE_DIRECTORY:
        read_timeline_directory(reader, packet);
        break;
    case TIMELINE_MESSAGES:
        tmk_armnn_graph_read(reader->graph, packet, reader->thread_id_bytes);
        break;
    case COUNTER_CAPTURE:
        tmk_armnn_counters_read_capture(reader->counters, packet, reader->sink);
        break;
    default:
        tmk_sink_skip(reader->sink, "packets of an unknown kind", 1);
    }
}

static bool fail_cut_off(const capture_reader *reader, uint64_t start, GError **error)
{
    return tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "the capture is cut off at byte %" PRIu64 ", in the packet that starts at byte "
                    "%" PRIu64 "; copy it again, or import the part before that packet",
                    tmk_input_offset(reader->input), start);
}

static bool read_packet(capture_reader *reader, bool *more, GError **error)
{
    uint64_t start = tmk_input_offset(reader->input);
    uint8_t header[HEADER_BYTES];
    size_t got;
    if (!tmk_input_read(reader->input, header, sizeof header, &got, error)) {
        return false;
    }
    *more = got > 0;
    if (got < sizeof header) {
        return got == 0 || fail_cut_off(reader, start, error);
    }
    tmk_armnn_packet packet = {
        .data = header, .size = got, .offset = start, .big_endian = reader->big_endian};
    uint32_t kind = tmk_armnn_word(&packet) >> 16;
    uint32_t size = tmk_armnn_word(&packet);
    size &= kind >> 10 == TIMELINE_FAMILY ? TIMELINE_LENGTH_MASK : UINT32_MAX;
    if (size > MAX_PAYLOAD_BYTES) {
        tmk_armnn_corrupt(&packet, 0, "a packet has %u bytes, and the limit is %d", size,
                          MAX_PAYLOAD_BYTES);
        g_propagate_error(error, packet.fault);
        return false;
    }
    uint8_t *payload = g_byte_array_set_size(reader->payload, size)->data;
    if (!tmk_input_read(reader->input, payload, size, &got, error)) {
        return false;
    }
    if (got < size) {
        return fail_cut_off(reader, start, error);
    }
    packet = (tmk_armnn_packet){.data = payload,
                                .size = size,
                                .offset = start + HEADER_BYTES,
                                .big_endian = reader->big_endian};
    read_payload(reader, kind, &packet);
    if (packet.fault != NULL) {
        g_propagate_error(error, packet.fault);
        return false;
    }
    return true;
}

static bool read_capture(tmk_input *input, tmk_sink *sink, GError **error)
{
    uint8_t head[HEADER_BYTES + sizeof(uint32_t)];
    size_t size;
    if (!tmk_input_read(input, head, sizeof head, &size, error) ||
        !tmk_input_rewind(input, error)) {
        return false;
    }
    g_autoptr(tmk_db) graph = tmk_armnn_graph_new(error);
    if (graph == NULL) {
        return false;
    }
    g_autoptr(tmk_armnn_counters) counters = tmk_armnn_counters_new();
    g_autoptr(GByteArray) payload = g_byte_array_new();
    g_autoptr(GString) process_name = g_string_new(NULL);
    capture_reader reader = {.input = input,
                             .sink = sink,
                             .graph = graph,
                             .counters = counters,
                             .payload = payload,
                             .big_endian = starts_capture(head, size, true),
                             .pid = -1,
                             .process_name = process_name,
                             .thread_id_bytes = sizeof(uint32_t)};
    for (bool more = true; more;) {
        if (!read_packet(&reader, &more, error)) {
            return false;
        }
    }
    return tmk_armnn_graph_resolve(graph, reader.pid, process_name->str, input, sink, error);
}

const tmk_import_format tmk_import_armnn = {
    .name = "armnn", .title = "Arm NN captures", .recognise = recognise, .read = read_capture};
