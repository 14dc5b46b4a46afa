#include "tests/soak/crash/publisher.h"

#include "schema/frame.h"
#include "schema/message.h"
#include "schema/timeline.h"

#include <xxhash.h>

enum {
    VALUE_BITS = 20
};

static uint64_t mix(const publisher *self, int64_t first, int64_t second)
{
    return XXH3_64bits((int64_t[]){self->number, first, second}, 3 * sizeof(int64_t));
}

int64_t publisher_value(const publisher *self, int64_t second, int tile)
{
    return (int64_t)(mix(self, second, tile) >> (64 - VALUE_BITS));
}

static tmk_layout *make_layout(void)
{
    const tmk_stream stream = {.name = "level", .kind = TMK_GAUGE};
    g_autoptr(tmk_space) space = tmk_space_new("soak", "", "", &stream, 1, NULL);
    return tmk_layout_new(space, (const char *[]){"0", "1"}, PUBLISHER_TILES, NULL);
}

GBytes *publisher_layout(void)
{
    g_autoptr(tmk_layout) layout = make_layout();
    return tmk_layout_pack(layout);
}

static GBytes *make_frames(const publisher *self, int64_t slot)
{
    g_autoptr(tmk_layout) layout = make_layout();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    for (int64_t second = slot * FRAMES_A_SLOT; second < (slot + 1) * FRAMES_A_SLOT; second++) {
        frame->ts = second * TMK_SECOND;
        for (int tile = 0; tile < PUBLISHER_TILES; tile++) {
            tmk_frame_set(frame, tile, 0,
                          (tmk_cell){.integer = publisher_value(self, second, tile)});
        }
        tmk_frame_writer_add(writer, frame);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static char *make_args(const publisher *self, int64_t span)
{
    size_t words = (size_t)self->span_bytes / sizeof(uint64_t) + 1;
    g_autofree uint64_t *noise = g_new(uint64_t, words);
    for (size_t i = 0; i < words; i++) {
        noise[i] = mix(self, span, (int64_t)i);
    }
    g_autofree char *text = g_base64_encode((const guchar *)noise, words * sizeof *noise);
    return g_strdup_printf("{\"noise\":\"%s\"}", text);
}

static GBytes *make_spans(const publisher *self, int64_t slot)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    for (int64_t span = slot * SPANS_A_SLOT; span < (slot + 1) * SPANS_A_SLOT; span++) {
        g_autofree char *args = make_args(self, span);
        tmk_timeline_add(block, TMK_SPANS,
                         &(tmk_span_record){.id = span * PUBLISHERS + self->number + 1,
                                            .ts = span * TMK_SECOND,
                                            .dur = publisher_value(self, span, 0),
                                            .name = tmk_timeline_intern(block, "work"),
                                            .args = tmk_timeline_intern(block, args)});
    }
    return tmk_timeline_encode(block);
}

static bool ends_group(int turn)
{
    return turn % SLOTS_A_GROUP == SLOTS_A_GROUP - 1;
}

static GBytes *make_batch(const publisher *self, int turn)
{
    int slot = publisher_slot(self, turn);
    bool imports = publisher_imports(self);
    g_autofree char *host = g_strdup_printf("%d", self->number);
    uint64_t agent_id[2] = {self->number, imports ? slot / SLOTS_A_GROUP : 0};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, (uint8_t *)agent_id};
    origin.run_id = 1 + self->attempt;
    origin.host = host;
    origin.started_wall = PUBLISHER_START_NS;
    origin.kind = imports ? TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT
                          : TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT;

    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    gap.start_wall = PUBLISHER_START_NS + slot * TMK_SECOND;
    gap.source = "soak";
    gap.reason = "a receipt";

    g_autoptr(GBytes) frames = make_frames(self, slot);
    g_autoptr(GBytes) spans = make_spans(self, slot);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = 1 + (imports ? slot % SLOTS_A_GROUP : slot);
    batch.wall_offset = PUBLISHER_START_NS;
    batch.sealed = (slot + 1) * TMK_SECOND * FRAMES_A_SLOT;
    batch.frames = tmk_message_borrow_bytes(frames);
    batch.n_timeline = 1;
    batch.timeline = (ProtobufCBinaryData[]){tmk_message_borrow_bytes(spans)};
    batch.last = imports && ends_group(turn);
    batch.n_gaps = !imports || batch.last;
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    return tmk_message_pack(&batch.base);
}

GPtrArray *publisher_call(publisher *self, int most)
{
    GPtrArray *batches = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    int end = self->acknowledged + (publisher_imports(self) ? 1 : most);
    for (int turn = self->acknowledged; turn < end; turn++) {
        g_ptr_array_add(batches, make_batch(self, turn));
    }
    self->earlier_sent = self->sent;
    self->sent = MAX(self->sent, end);
    return batches;
}

bool publisher_settle(publisher *self, tmk_outcome outcome, GError **error)
{
    self->layout_wanted = outcome == TMK_NEEDS_LAYOUTS;
    if (outcome == TMK_STORED ||
        (outcome == TMK_DUPLICATE && self->acknowledged < self->earlier_sent)) {
        self->acknowledged++;
        return true;
    }
    return self->layout_wanted ||
           tmk_fail(error, TMK_INTERNAL, "host %d got the outcome %d for its batch %d",
                    self->number, outcome, self->acknowledged);
}

void publisher_restart_import(publisher *self)
{
    int first = self->acknowledged - self->acknowledged % SLOTS_A_GROUP;
    if (self->sent < first + SLOTS_A_GROUP) {
        self->attempt++;
        self->acknowledged = self->sent = first;
    }
}
