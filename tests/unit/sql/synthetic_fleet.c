#include "tests/unit/sql/synthetic_fleet.h"

#include "schema/frame.h"
#include "tests/unit/unit.h"

#include <math.h>

#define LEVEL 1000.0
#define UNIT 20.0

double synthetic_normal(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static double heavy(GRand *random)
{
    double squares = pow(synthetic_normal(random), 2) - 2 * log(1 - g_rand_double(random));
    return synthetic_normal(random) / sqrt(squares / 3);
}

typedef struct {
    synthetic_shape shape;
    double level, slope, state, total;
    int period, phase;
} series;

static series start_series(const synthetic_fleet *fleet, int counter, GRand *random)
{
    double factors[SPREADS] = {1, 1 + 0.05 * synthetic_normal(random), 0, 0};
    factors[SPREAD_HEAVY] = MAX(0.5, 1 + 0.05 * heavy(random));
    factors[SPREAD_SKEWED] = exp(0.5 * synthetic_normal(random));
    int spread = fleet->spread == SPREAD_EACH ? counter / 2 % SPREADS : (int)fleet->spread;
    series made = {.level = LEVEL * factors[spread]};
    made.shape = fleet->shape == SHAPE_EACH ? (synthetic_shape)((counter + fleet->seed) % SHAPES)
                                            : fleet->shape;
    made.slope = g_rand_double_range(random, -20, 20) / fleet->samples;
    made.period = g_rand_int_range(random, 10, 100);
    made.phase = g_rand_int_range(random, 0, 100);
    return made;
}

static double noise_of(series *one, int sample, double days, GRand *random)
{
    double white = synthetic_normal(random);
    switch (one->shape) {
    case SHAPE_CORRELATED:
        return one->state = 0.7 * one->state + 0.71 * white;
    case SHAPE_HEAVY:
        return heavy(random);
    case SHAPE_WALK:
        return one->state += white / 2;
    case SHAPE_TREND:
        return white + one->slope * sample;
    case SHAPE_DAILY:
        return white + 10 * sin(2 * G_PI * days);
    case SHAPE_CYCLE:
        return white + 3 * sin(2 * G_PI * (sample + one->phase) / one->period);
    case SHAPE_SPIKES:
        return white + ((sample + one->phase) % one->period == 0 ? 20 : 0);
    default:
        return white;
    }
}

static tmk_layout *make_layout(const synthetic_fleet *fleet)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree tmk_stream *streams = g_new(tmk_stream, fleet->counters);
    for (int i = 0; i < fleet->counters; i++) {
        g_ptr_array_add(names, g_strdup_printf("c%d", i));
        streams[i] =
            (tmk_stream){.name = names->pdata[i], .kind = i % 2 ? TMK_CUMULATIVE : TMK_GAUGE};
    }
    g_autoptr(tmk_space) space = tmk_space_new("sim", "", "", streams, fleet->counters, NULL);
    g_ptr_array_set_size(names, 0);
    for (int i = 0; i < MAX(fleet->tiles, 1); i++) {
        g_ptr_array_add(names, fleet->tiles > 0 ? g_strdup_printf("eth%d", i) : g_strdup(""));
    }
    return tmk_layout_new(space, (const char *const *)names->pdata, names->len, NULL);
}

static GBytes *make_frames(const synthetic_fleet *fleet, int host, tmk_layout *layout,
                           GRand *random)
{
    int count = fleet->counters * (int)layout->tile_count;
    g_autofree series *all = g_new(series, count);
    for (int i = 0; i < count; i++) {
        all[i] = start_series(fleet, i % fleet->counters, random);
    }
    bool is_planted = host < fleet->plant.hosts && (!fleet->plant.every_other || host % 2 == 1);
    int64_t interval_ns = fleet->interval_ns > 0 ? fleet->interval_ns : TMK_SECOND;
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (int sample = 0; sample < fleet->samples; sample++) {
        frame->ts = SYNTHETIC_START + sample * interval_ns;
        double days = (double)(sample * interval_ns) / (24.0 * TMK_HOUR) + fleet->seed * 0.37;
        for (int i = 0; i < count; i++) {
            bool has_step =
                is_planted && i == fleet->plant.counter && sample >= fleet->plant.sample;
            double value =
                all[i].level * (1 + UNIT / LEVEL * noise_of(&all[i], sample, days, random)) +
                (has_step ? fleet->plant.size : 0);
            all[i].total += MAX(value, 0) * (double)interval_ns / TMK_SECOND;
            tmk_frame_set(frame, i / fleet->counters, i % fleet->counters,
                          (tmk_cell){llround(i % fleet->counters % 2 ? all[i].total : value)});
        }
        tmk_frame_writer_add(writer, frame);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static void add_host(tmk_store *store, int number, GBytes *frames)
{
    g_autofree char *name = g_strdup_printf("host-%d", number);
    int agent_id[4] = {number};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, (uint8_t *)agent_id};
    origin.host = name;
    origin.run_id = (uint64_t)number + 1;
    Telemark__V1__Label label = TELEMARK__V1__LABEL__INIT;
    label.key = "half";
    label.value = number % 2 ? "1" : "0";
    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    info.n_labels = 1;
    info.labels = (Telemark__V1__Label *[]){&label};
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = 1;
    batch.host_info = &info;
    batch.frames = tmk_message_borrow_bytes(frames);
    batch.last = true;
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    g_auto(tmk_receipt) receipt = {0};
    assert_true(tmk_store_add_batch(store, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed),
                                    &receipt, NULL));
    assert_string_equal(receipt.reason != NULL ? receipt.reason : "", "");
}

synthetic_store *synthetic_store_new(const synthetic_fleet *fleet)
{
    scratch_store *store = scratch_store_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(fleet->seed);
    g_autoptr(tmk_layout) layout = make_layout(fleet);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    assert_int_equal(scratch_store_add_layout(store, packed), TMK_STORED);
    assert_true(tmk_store_begin(store->writer, store->now, NULL));
    for (int host = 0; host < fleet->hosts; host++) {
        g_autoptr(GBytes) frames = make_frames(fleet, host, layout, random);
        add_host(store->writer, host, frames);
    }
    assert_true(tmk_store_commit(store->writer, NULL));
    synthetic_store *made = g_new(synthetic_store, 1);
    *made = (synthetic_store){store, tmk_engine_open(store->path, NULL)};
    assert_non_null(made->engine);
    return made;
}

void synthetic_store_free(synthetic_store *made)
{
    tmk_engine_close(made->engine);
    scratch_store_free(made->store);
    g_free(made);
}
