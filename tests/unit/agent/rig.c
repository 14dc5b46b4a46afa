#include "tests/unit/agent/rig.h"

#include "base/log.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    TILES = 64
};

static tmk_frame *make_frame(void)
{
    const tmk_stream stream = {.name = "level", .kind = TMK_GAUGE};
    g_autoptr(tmk_space) space = tmk_space_new("toy", "", "", &stream, 1, NULL);
    g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < TILES; i++) {
        g_ptr_array_add(tiles, g_strdup_printf("%d", i));
    }
    g_autoptr(tmk_layout) layout =
        tmk_layout_new(space, (const char *const *)tiles->pdata, TILES, NULL);
    return tmk_frame_new(layout);
}

int rig_set_up(void **state)
{
    tmk_log_open("", TMK_LOG_ERROR, NULL);
    g_random_set_seed(1);
    rig *self = g_new(rig, 1);
    *self = (rig){
        .folder = g_dir_make_tmp("tmk-agent-XXXXXX", NULL),
        .now_ns = TMK_HOUR,
        .origin = TELEMARK__V1__ORIGIN__INIT,
        .host_info = TELEMARK__V1__HOST_INFO__INIT,
        .frame = make_frame(),
        .stored = g_ptr_array_new_with_free_func(tmk_message_free),
        .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .layouts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    self->spool_path = g_build_filename(self->folder, "spool.db", NULL);
    self->batcher = tmk_batcher_new(&self->origin, &self->host_info, RIG_WALL_OFFSET_NS);
    *state = self;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status;
    (void)kind;
    (void)where;
    return remove(path);
}

int rig_tear_down(void **state)
{
    rig *self = *state;
    g_clear_pointer(&self->outbox, tmk_outbox_close);
    tmk_batcher_free(self->batcher);
    tmk_frame_free(self->frame);
    g_ptr_array_unref(self->stored);
    g_hash_table_unref(self->names);
    g_hash_table_unref(self->layouts);
    nftw(self->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(self->spool_path);
    g_free(self->folder);
    g_free(self);
    return 0;
}

void rig_start_run(rig *self, size_t limit_bytes)
{
    g_clear_pointer(&self->outbox, tmk_outbox_close);
    tmk_batcher_free(self->batcher);
    self->origin.run_id++;
    self->batcher = tmk_batcher_new(&self->origin, &self->host_info, RIG_WALL_OFFSET_NS);
    g_autoptr(GError) error = NULL;
    self->outbox =
        tmk_outbox_open(self->spool_path, limit_bytes, self->batcher, self->now_ns, &error);
    assert_no_error(error);
}

void rig_live(rig *self, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        self->now_ns += TMK_SECOND;
        self->frame->ts = self->now_ns;
        for (size_t tile = 0; tile < TILES; tile++) {
            tmk_frame_set(self->frame, tile, 0, (tmk_cell){.integer = g_random_int()});
        }
        tmk_batcher_add_frame(self->batcher, "toy", self->frame);
        tmk_batcher_seal(self->batcher, self->now_ns);
        tmk_outbox_collect(self->outbox, self->now_ns);
    }
}

static char *name_batch(uint64_t run_id, uint64_t sequence)
{
    return g_strdup_printf("%" PRIu64 "/%" PRIu64, run_id, sequence);
}

static Telemark__V1__Batch *unpack(ProtobufCBinaryData packed)
{
    g_autoptr(GError) error = NULL;
    Telemark__V1__Batch *batch =
        tmk_message_unpack(&telemark__v1__batch__descriptor, packed.data, packed.len, &error);
    assert_no_error(error);
    return batch;
}

static GArray *split_frames(const Telemark__V1__Batch *batch)
{
    GArray *groups = g_array_new(false, false, sizeof(tmk_frame_group));
    assert_true(tmk_frame_block_split(batch->frames.data, batch->frames.len, groups, NULL));
    return groups;
}

static void receive(rig *self, ProtobufCBinaryData packed, Telemark__V1__Receipt *receipt)
{
    g_autoptr(Telemark__V1__Batch) batch = unpack(packed);
    g_autoptr(GArray) groups = split_frames(batch);
    telemark__v1__receipt__init(receipt);
    if (groups->len > 0 &&
        !g_hash_table_contains(self->layouts,
                               &g_array_index(groups, tmk_frame_group, 0).layout_hash)) {
        receipt->outcome = TELEMARK__V1__OUTCOME__OUTCOME_NEEDS_LAYOUTS;
        receipt->n_missing_layouts = 1;
        receipt->missing_layouts = &self->frame->layout->hash;
    } else if (batch->sequence == self->refused_sequence) {
        receipt->outcome = TELEMARK__V1__OUTCOME__OUTCOME_REFUSED;
        receipt->reason = "too many series";
    } else if (g_hash_table_add(self->names, name_batch(batch->origin->run_id, batch->sequence))) {
        receipt->outcome = TELEMARK__V1__OUTCOME__OUTCOME_STORED;
        g_ptr_array_add(self->stored, g_steal_pointer(&batch));
    } else {
        receipt->outcome = TELEMARK__V1__OUTCOME__OUTCOME_DUPLICATE;
        self->duplicates++;
    }
}

bool rig_carry(rig *self, rig_network network)
{
    tmk_shipment *shipment = tmk_outbox_ship(self->outbox, self->now_ns);
    if (shipment == NULL) {
        return false;
    }
    const Telemark__V1__PublishRequest *request = tmk_shipment_request(shipment);
    g_autofree Telemark__V1__Receipt *receipts = g_new(Telemark__V1__Receipt, request->n_batches);
    g_autoptr(GPtrArray) pointers = g_ptr_array_new();
    self->calls += network != RIG_AWAY;
    self->caught_up = request->caught_up;
    for (size_t i = 0; network != RIG_AWAY && i < request->n_layouts; i++) {
        g_autoptr(tmk_layout) layout =
            tmk_layout_unpack(request->layouts[i].data, request->layouts[i].len, NULL);
        g_hash_table_add(self->layouts, g_memdup2(&layout->hash, sizeof layout->hash));
    }
    for (size_t i = 0; network != RIG_AWAY && i < request->n_batches; i++) {
        if (network == RIG_DEFERS_BACKLOGS && request->backlog) {
            telemark__v1__receipt__init(&receipts[i]);
            receipts[i].outcome = TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED;
        } else {
            receive(self, request->batches[i], &receipts[i]);
        }
        g_ptr_array_add(pointers, &receipts[i]);
    }
    Telemark__V1__PublishResponse response = TELEMARK__V1__PUBLISH_RESPONSE__INIT;
    response.n_receipts = pointers->len;
    response.receipts = (Telemark__V1__Receipt **)pointers->pdata;
    bool answered = network == RIG_ANSWERS || network == RIG_DEFERS_BACKLOGS;
    tmk_outbox_settle(self->outbox, shipment, answered ? &response : NULL, self->now_ns);
    return true;
}

void rig_carry_all(rig *self)
{
    while (rig_carry(self, RIG_ANSWERS)) {
    }
    assert_int_equal(tmk_outbox_batch_count(self->outbox), 0);
}

void rig_store_sealed(rig *self)
{
    for (tmk_batch *batch; (batch = tmk_batcher_take(self->batcher)) != NULL;) {
        g_ptr_array_add(self->stored, unpack(tmk_message_borrow_bytes(batch->packed)));
        tmk_batch_free(batch);
    }
}

int64_t rig_stored_frames(const rig *self)
{
    size_t count = 0;
    for (guint i = 0; i < self->stored->len; i++) {
        g_autoptr(GArray) groups = split_frames(self->stored->pdata[i]);
        for (guint g = 0; g < groups->len; g++) {
            count += g_array_index(groups, tmk_frame_group, g).frame_count;
        }
    }
    return (int64_t)count;
}

static GPtrArray *find_gaps(const rig *self, const char *source, const char *reason)
{
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < self->stored->len; i++) {
        const Telemark__V1__Batch *batch = self->stored->pdata[i];
        for (size_t g = 0; g < batch->n_gaps; g++) {
            if (g_str_equal(batch->gaps[g]->source, source) &&
                strstr(batch->gaps[g]->reason, reason) != NULL) {
                g_ptr_array_add(found, batch->gaps[g]);
            }
        }
    }
    return found;
}

int64_t rig_lost(const rig *self, const char *source, const char *reason)
{
    g_autoptr(GPtrArray) gaps = find_gaps(self, source, reason);
    int64_t count = 0;
    for (guint i = 0; i < gaps->len; i++) {
        const Telemark__V1__Gap *gap = gaps->pdata[i];
        if (gap->extent_case != TELEMARK__V1__GAP__EXTENT_BATCHES) {
            count += gap->count;
            continue;
        }
        for (size_t b = 0; b < gap->batches->n_counts; b++) {
            g_autofree char *name =
                name_batch(gap->batches->run_id, gap->batches->first_sequence + b);
            count += g_hash_table_contains(self->names, name) ? 0 : gap->batches->counts[b];
        }
    }
    return count;
}

int rig_unknown_gaps(const rig *self, const char *reason)
{
    g_autoptr(GPtrArray) gaps = find_gaps(self, TMK_AGENT_SOURCE, reason);
    int count = 0;
    for (guint i = 0; i < gaps->len; i++) {
        const Telemark__V1__Gap *gap = gaps->pdata[i];
        count += gap->extent_case == TELEMARK__V1__GAP__EXTENT__NOT_SET;
    }
    return count;
}

const char *rig_state(const rig *self, const char *source)
{
    const char *state = "";
    for (guint i = 0; i < self->stored->len; i++) {
        const Telemark__V1__Batch *batch = self->stored->pdata[i];
        for (size_t s = 0; s < batch->n_sources; s++) {
            if (g_str_equal(batch->sources[s]->source, source)) {
                state = batch->sources[s]->state;
            }
        }
    }
    return state;
}
