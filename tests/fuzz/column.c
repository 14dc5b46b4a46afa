/* The column codecs and sections: any bytes are safe to decode, and any values come back. */
#include "tests/fuzz/fuzz.h"

#include "schema/column.h"
#include "schema/section.h"

static const struct {
    void (*encode)(GString *, const int64_t *, size_t);
    void (*decode)(tmk_reader *, int64_t *, size_t);
} codecs[] = {{tmk_column_encode, tmk_column_decode},
              {tmk_column_encode_reals, tmk_column_decode_reals}};

static void start(void)
{
    int64_t values[2][40];
    for (size_t i = 0; i < G_N_ELEMENTS(values[0]); i++) {
        values[0][i] = (int64_t)(i * 1000 + i % 3 + (i == 20) * 77777);
        memcpy(&values[1][i], &(double){(double)values[0][i] / 100}, sizeof(double));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        codecs[i].encode(out, values[i], G_N_ELEMENTS(values[i]));
        fuzz_seed_after(G_N_ELEMENTS(values[i]), out->str, out->len);
        fuzz_seed_after(0, values[i], sizeof values[i]);
    }
    g_autoptr(GString) contents = g_string_new_len((const char *)values, sizeof values);
    g_autoptr(GString) section = g_string_new(NULL);
    tmk_section_put(section, contents);
    fuzz_seed_after(0, section->str, section->len);
}

static void decode(const uint8_t *data, size_t size, size_t count)
{
    g_autofree int64_t *values = g_new(int64_t, MAX(count, 1));
    for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++) {
        tmk_reader in = tmk_reader_over(data, size);
        codecs[i].decode(&in, values, count);
    }
    g_autofree uint8_t *runs = g_malloc(MAX(count, 1));
    tmk_reader in = tmk_reader_over(data, size);
    tmk_column_decode_runs(&in, runs, count);

    g_autoptr(GString) buffer = g_string_new(NULL);
    in = tmk_reader_over(data, size);
    g_assert(tmk_section_get(&in, 1 << 16, buffer).left <= 1 << 16);
}

static void round_trip(const uint8_t *data, size_t count)
{
    g_autofree int64_t *values = g_memdup2(data, count * sizeof *values);
    g_autofree int64_t *again = g_new(int64_t, count);
    for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        codecs[i].encode(out, values, count);
        tmk_reader in = tmk_reader_over(out->str, out->len);
        codecs[i].decode(&in, again, count);
        g_assert(tmk_reader_done(&in) && memcmp(values, again, count * sizeof *values) == 0);
    }
}

static void run(const uint8_t *data, size_t size)
{
    size_t count = fuzz_take_byte(&data, &size);
    decode(data, size, count);
    if (size >= sizeof(int64_t)) {
        round_trip(data, size / sizeof(int64_t));
    }
}

const fuzz_target fuzz_column = {.name = "column", .start = start, .run = run};
