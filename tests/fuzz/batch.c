/* A published batch is refused, or it can be read, compacted and rolled up. */
#include "tests/fuzz/fuzz.h"

#include "tests/fuzz/sample.h"
#include "tests/fuzz/sample_store.h"

static GBytes *file;
static tmk_store *store;

static void start(void)
{
    file = sample_store_make();
    store = sample_store_open();
    g_autoptr(GBytes) with_layout = sample_request(1, false, false);
    fuzz_seed_bytes(with_layout);
    for (int parts = 0; parts < 4; parts++) {
        g_autoptr(GBytes) request = sample_request(4, parts & 1, parts & 2);
        fuzz_seed_bytes(request);
    }
}

static void run(const uint8_t *data, size_t size)
{
    if (!sample_store_publish(store, data, size)) {
        return;
    }
    if (size % 2 == 0) {
        g_assert(sample_store_age(store));
    }
    sample_store_read(true);
    tmk_store_close(store);
    sample_store_restore(file);
    store = sample_store_open();
}

const fuzz_target fuzz_batch = {.name = "batch", .start = start, .run = run, .weight = 4};
