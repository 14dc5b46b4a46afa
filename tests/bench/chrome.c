/* bench-chrome write FILE BYTES: writes a Chrome JSON trace, like a profiler's, of nested complete
 * events on 16 threads, half of them with arguments, and prints how many.
 * bench-chrome parse FILE: parses it with YAJL and keeps nothing, and prints how many it saw. */
#include <err.h>
#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

enum {
    THREADS = 16,
    NAMES = 200
};

/* A span's children come before it, as they end first. */
static int64_t write_span(FILE *file, GRand *random, int thread, int64_t *now_ns, int depth)
{
    int64_t start_ns = *now_ns;
    int64_t count = 1;
    for (int children = depth < 4 ? g_rand_int_range(random, 0, 4) : 0; children > 0; children--) {
        *now_ns += g_rand_int_range(random, 100, 3000);
        count += write_span(file, random, thread, now_ns, depth + 1);
    }
    *now_ns += g_rand_int_range(random, 500, 50000);
    (void)fprintf(
        file,
        ",\n{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"module::operation_%d\",\"pid\":4711,"
        "\"tid\":%d,\"ts\":%" PRId64 ".%03d,\"dur\":%.3f",
        g_rand_int_range(random, 0, NAMES), 4711 + thread, start_ns / 1000, (int)(start_ns % 1000),
        (double)(*now_ns - start_ns) / 1000);
    if (g_rand_boolean(random)) {
        (void)fprintf(file, ",\"args\":{\"bytes\":%d,\"device\":\"cpu\",\"shape\":[%d,128]}",
                      g_rand_int_range(random, 1, 1000) * 64, 1 << depth);
    }
    (void)fputc('}', file);
    return count;
}

static int64_t write_trace(FILE *file, int64_t bytes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t now_ns[THREADS] = {0};
    int64_t count = 0;
    (void)fputs("{\"traceEvents\":[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":4711,"
                "\"args\":{\"name\":\"bench\"}}",
                file);
    for (int thread = 0; ftello(file) < bytes; thread = (thread + 1) % THREADS) {
        now_ns[thread] = MAX(now_ns[thread], INT64_C(1700000000000000000)) + 1000;
        count += write_span(file, random, thread, &now_ns[thread], 0);
    }
    (void)fputs("]}\n", file);
    return count;
}

static int count_duration(void *count, const unsigned char *key, size_t size)
{
    *(int64_t *)count += size == 3 && *key == 'd';
    return 1;
}

static int take_number(void *unused, const char *text, size_t size)
{
    (void)unused, (void)text, (void)size;
    return 1;
}

static int take_string(void *unused, const unsigned char *text, size_t size)
{
    return take_number(unused, (const char *)text, size);
}

static int64_t parse_trace(FILE *file)
{
    static unsigned char buffer[1 << 18];
    int64_t count = 0;
    yajl_callbacks callbacks = {
        .yajl_number = take_number, .yajl_string = take_string, .yajl_map_key = count_duration};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &count);
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, file)) > 0;) {
        if (yajl_parse(parser, buffer, size) != yajl_status_ok) {
            errx(1, "the trace is not JSON");
        }
    }
    yajl_free(parser);
    return count;
}

int main(int argc, char **argv)
{
    bool writes = argc == 4 && g_str_equal(argv[1], "write");
    if (!writes && (argc != 3 || !g_str_equal(argv[1], "parse"))) {
        errx(2, "usage: bench-chrome write FILE BYTES | parse FILE");
    }
    FILE *file = fopen(argv[2], writes ? "we" : "re");
    if (file == NULL) {
        err(1, "%s", argv[2]);
    }
    printf("%" PRId64 "\n",
           writes ? write_trace(file, g_ascii_strtoll(argv[3], NULL, 10)) : parse_trace(file));
    return fclose(file) != 0;
}
