/* A pipeline of three processes: one makes batches of numbers, one sorts them and one checks them.
 * Each batch carries an id, and a flow on that id joins its three spans. See docs/examples.md. */
#include "tcp.h"

#include <telemark.h>

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "Usage: telemark-example-pipeline produce [--batches N] [--connect HOST:PORT]\n"               \
    "       telemark-example-pipeline sort [--listen HOST:PORT] [--connect HOST:PORT]\n"           \
    "       telemark-example-pipeline check [--listen HOST:PORT]\n"                                \
    "Without an address a stage reads stdin and writes stdout, so join the three with pipes.\n"

enum {
    USUAL_VALUES = 10000,
    MAX_VALUES = 200000,
    LARGE_EVERY = 50, /* These batches are the slow ones to look for. */
    PAUSE_US = 10000
};

static struct {
    uint64_t id;
    uint32_t number, count;
    uint32_t values[MAX_VALUES];
} batch;

static const size_t header_bytes = sizeof batch - sizeof batch.values;
static long batches = 200;

static void send_batch(void)
{
    TMK_SPAN("pipeline", "send");
    size_t bytes = header_bytes + batch.count * sizeof *batch.values;
    if (fwrite(&batch, bytes, 1, stdout) != 1 || fflush(stdout) != 0) {
        err(1, "cannot send batch %u", batch.number);
    }
}

static bool receive_batch(void)
{
    size_t got = fread(&batch, 1, header_bytes, stdin);
    if (got == 0 && feof(stdin)) {
        return false;
    }
    if (got != header_bytes || batch.count > MAX_VALUES ||
        fread(batch.values, sizeof *batch.values, batch.count, stdin) != batch.count) {
        errx(1, "the input is not whole batches; feed this stage from the one before it");
    }
    return true;
}

/* Every stage gives the same key, and that is all it takes to join their spans. */
static void describe(int64_t span, uint32_t role)
{
    tmk_flow(span, role, batch.id);
    TMK_SPAN_ARGS(span, tmk_arg_int("batch", batch.number), tmk_arg_int("values", batch.count));
}

static void produce_batch(void)
{
    TMK_SPAN_AS(span, "pipeline", "produce");
    batch.number++;
    batch.count = batch.number % LARGE_EVERY == 0 ? MAX_VALUES : USUAL_VALUES;
    if (getrandom(&batch.id, sizeof batch.id, 0) < 0 ||
        getrandom(batch.values, batch.count * sizeof *batch.values, 0) < 0) {
        err(1, "cannot get random numbers");
    }
    describe(span, TMK_ROLE_BEGIN);
    send_batch();
}

static void produce(void)
{
    for (long i = 0; i < batches; i++) {
        produce_batch();
        usleep(PAUSE_US);
    }
}

static int compare(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

static void sort(void)
{
    while (receive_batch()) {
        TMK_SPAN_AS(span, "pipeline", "sort");
        describe(span, TMK_ROLE_STEP);
        /* With these in its arguments, a slow span shows whether it worked or waited. */
        tmk_span_measure(span, TMK_MEASURE_ALL);
        qsort(batch.values, batch.count, sizeof *batch.values, compare);
        send_batch();
    }
}

static void check(void)
{
    long checked = 0;
    while (receive_batch()) {
        TMK_SPAN_AS(span, "pipeline", "check");
        describe(span, TMK_ROLE_END);
        for (uint32_t i = 1; i < batch.count; i++) {
            if (batch.values[i - 1] > batch.values[i]) {
                errx(1, "batch %u is not sorted; put the stage 'sort' before this", batch.number);
            }
        }
        checked++; /* Not inside the macro, which evaluates nothing while its category is off. */
        TMK_COUNTER("pipeline.checked", checked);
    }
    printf("%ld batches arrived sorted\n", checked);
}

static _Noreturn void exit_with_usage(int status)
{
    fputs(USAGE, status == 0 ? stdout : stderr);
    exit(status);
}

/* Gives the stage's name. */
static const char *read_arguments(int argc, char **argv, const char **from, const char **to)
{
    static const struct option options[] = {{"batches", required_argument, NULL, 'b'},
                                            {"listen", required_argument, NULL, 'l'},
                                            {"connect", required_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'b') {
            char *end;
            batches = strtol(optarg, &end, 10);
            if (batches < 1 || *end != '\0') {
                errx(2, "--batches takes a whole number from 1, not '%s'", optarg);
            }
        } else if (option == 'l' || option == 'c') {
            *(option == 'l' ? from : to) = optarg;
        } else {
            exit_with_usage(option == 'h' ? 0 : 2);
        }
    }
    return optind + 1 == argc ? argv[optind] : "";
}

int main(int argc, char **argv)
{
    const char *from = NULL;
    const char *to = NULL;
    const char *name = read_arguments(argc, argv, &from, &to);
    void (*stage)(void) = strcmp(name, "produce") == 0 && from == NULL ? produce
                          : strcmp(name, "sort") == 0                  ? sort
                          : strcmp(name, "check") == 0 && to == NULL   ? check
                                                                       : NULL;
    if (stage == NULL || (stage != check && to == NULL && isatty(STDOUT_FILENO))) {
        exit_with_usage(2);
    }
    if (to != NULL) {
        dup2(tcp_connect(to), STDOUT_FILENO);
    }
    if (from != NULL) {
        dup2(tcp_accept(from), STDIN_FILENO);
    }

    prctl(PR_SET_NAME, name); /* So that the kernel's schedule tells the stages apart too. */
    tmk_init_args args = TMK_INIT_DEFAULTS;
    args.process_name = name;
    int failure = tmk_init(&args);
    if (failure != 0) {
        warnx("running without tracing: %s", tmk_strerror(failure));
    }
    stage();
    tmk_shutdown();
    return 0;
}
