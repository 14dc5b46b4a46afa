#include "agent/uplink/gaps.h"

#include "schema/clock_reading.h"

static void free_gap(void *data)
{
    Telemark__V1__Gap *gap = data;
    if (gap->extent_case == TELEMARK__V1__GAP__EXTENT_BATCHES) {
        g_free(gap->batches->counts);
        g_free(gap->batches);
    }
    g_free(gap->source);
    g_free(gap->reason);
    g_free(gap);
}

GPtrArray *tmk_gaps_new(void)
{
    return g_ptr_array_new_with_free_func(free_gap);
}

static Telemark__V1__Gap *find_latest(const GPtrArray *gaps, const tmk_gap *gap,
                                      Telemark__V1__Gap__ExtentCase extent)
{
    for (guint i = gaps->len; i-- > 0;) {
        Telemark__V1__Gap *message = gaps->pdata[i];
        if (message->extent_case == extent && g_str_equal(message->source, gap->source) &&
            g_str_equal(message->reason, gap->reason) && message->boot == gap->boot &&
            message->wall_offset == gap->wall_offset_ns) {
            return message;
        }
    }
    return NULL;
}

static Telemark__V1__Gap *append(GPtrArray *gaps, const tmk_gap *gap,
                                 Telemark__V1__Gap__ExtentCase extent)
{
    Telemark__V1__Gap *message = g_new(Telemark__V1__Gap, 1);
    telemark__v1__gap__init(message);
    message->source = g_strdup(gap->source);
    message->reason = g_utf8_make_valid(gap->reason, -1);
    message->start_wall = gap->start_ns;
    message->boot = gap->boot;
    message->wall_offset = gap->wall_offset_ns;
    message->until_start = gap->until_start;
    message->extent_case = extent;
    g_ptr_array_add(gaps, message);
    return message;
}

static void widen(Telemark__V1__Gap *message, const tmk_gap *gap)
{
    int64_t end = MAX(message->start_wall + message->duration, gap->start_ns + gap->duration_ns);
    message->start_wall = MIN(message->start_wall, gap->start_ns);
    message->duration = end - message->start_wall;
}

void tmk_gaps_add(GPtrArray *gaps, const tmk_gap *gap)
{
    bool counted = gap->count != TMK_UNKNOWN_COUNT;
    Telemark__V1__Gap__ExtentCase extent =
        counted ? TELEMARK__V1__GAP__EXTENT_COUNT : TELEMARK__V1__GAP__EXTENT__NOT_SET;
    Telemark__V1__Gap *message = find_latest(gaps, gap, extent);
    if (message == NULL) {
        message = append(gaps, gap, extent);
    }
    widen(message, gap);
    if (counted) {
        message->count += gap->count;
    }
}

/* A slow source is in few batches. Zeros for the others cost less than a gap for each. */
static bool continues(const Telemark__V1__LostBatches *lost, uint64_t run_id, uint64_t sequence)
{
    enum {
        MAX_SKIPPED = 64
    };
    uint64_t next = lost->first_sequence + lost->n_counts;
    return lost->run_id == run_id && sequence >= next && sequence - next <= MAX_SKIPPED;
}

void tmk_gaps_add_unless_stored(GPtrArray *gaps, const tmk_gap *gap, uint64_t run_id,
                                uint64_t sequence)
{
    Telemark__V1__Gap *message = find_latest(gaps, gap, TELEMARK__V1__GAP__EXTENT_BATCHES);
    if (message == NULL || !continues(message->batches, run_id, sequence)) {
        message = append(gaps, gap, TELEMARK__V1__GAP__EXTENT_BATCHES);
        message->batches = g_new(Telemark__V1__LostBatches, 1);
        telemark__v1__lost_batches__init(message->batches);
        message->batches->run_id = run_id;
        message->batches->first_sequence = sequence;
    }
    widen(message, gap);
    Telemark__V1__LostBatches *lost = message->batches;
    size_t index = sequence - lost->first_sequence;
    lost->counts = g_renew(uint32_t, lost->counts, index + 1);
    while (lost->n_counts < index) {
        lost->counts[lost->n_counts++] = 0;
    }
    lost->counts[lost->n_counts++] = (uint32_t)MIN(gap->count, UINT32_MAX);
}

tmk_gap tmk_gap_from_message(const Telemark__V1__Gap *message)
{
    tmk_gap gap = {.source = message->source,
                   .reason = message->reason,
                   .start_ns = message->start_wall,
                   .duration_ns = message->duration,
                   .count = TMK_UNKNOWN_COUNT,
                   .boot = message->boot,
                   .wall_offset_ns = message->wall_offset,
                   .until_start = message->until_start};
    if (message->extent_case == TELEMARK__V1__GAP__EXTENT_COUNT) {
        gap.count = message->count;
    } else if (message->extent_case == TELEMARK__V1__GAP__EXTENT_BATCHES) {
        gap.count = 0;
        for (size_t i = 0; i < message->batches->n_counts; i++) {
            gap.count += message->batches->counts[i];
        }
    }
    return gap;
}

tmk_gap tmk_gap_from_packed(const Telemark__V1__Batch *packed, size_t index)
{
    tmk_gap gap = tmk_gap_from_message(packed->gaps[index]);
    if (gap.boot == 0 && (gap.boot = tmk_boot_of(packed->origin)) != 0) {
        gap.wall_offset_ns = packed->wall_offset;
    }
    return gap;
}

GBytes *tmk_gaps_pack(const GPtrArray *gaps, const Telemark__V1__Batch *of)
{
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.boot_id = of->origin->boot_id;
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.wall_offset = of->wall_offset;
    batch.n_gaps = gaps->len;
    batch.gaps = (Telemark__V1__Gap **)gaps->pdata;
    return tmk_message_pack(&batch.base);
}
