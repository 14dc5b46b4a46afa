/* The puppet's commands that run threads. Each takes THREADS and COUNT, which is for each thread.
 */
#include "tests/workloads/puppet.h"

#include <pthread.h>
#include <telemark.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_THREADS = 64,
    PATIENCE_MS = 50000,
    ROUNDS_PER_WAIT = 128
};

typedef struct {
    int64_t count;
    bool patient;
} job;

static int64_t run_threads(char **words, void *(*work)(void *))
{
    job shared = {.count = number(words[1]), .patient = *words[2] != '\0'};
    pthread_t threads[MAX_THREADS];
    int64_t started = 0;
    while (started < number(words[0]) && started < MAX_THREADS &&
           pthread_create(&threads[started], NULL, work, &shared) == 0) {
        started++;
    }
    for (int64_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    return started;
}

static void *write_rounds(void *data)
{
    const job *mine = data;
    for (int64_t round = 0; round < mine->count; round++) {
        if (mine->patient && round % ROUNDS_PER_WAIT == 0 && tmk_wait_for_room(PATIENCE_MS) != 0) {
            abort();
        }
        TMK_SPAN_AS(outer, "storm", "round");
        TMK_SPAN_ARGS(outer, tmk_arg_int("round", round));
        for (int i = 0; i < 9; i++) {
            TMK_SPAN("storm", "step");
        }
    }
    return NULL;
}

/* A round is ten spans. With a third word, it waits for room and so drops none. */
static int64_t storm(char **words)
{
    return run_threads(words, write_rounds);
}

static int64_t wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *write_witnessed(void *data)
{
    const job *mine = data;
    for (int64_t round = 0; round < mine->count; round++) {
        TMK_SPAN_AS(outer, "timed", "outer");
        int64_t before = wall_ns();
        int64_t inner = TMK_SPAN_BEGIN("timed", "inner");
        int64_t begun = wall_ns();
        usleep(2000);
        int64_t ending = wall_ns();
        tmk_span_end(inner);
        int64_t after = wall_ns();
        TMK_SPAN_ARGS(outer, tmk_arg_int("inner", inner), tmk_arg_int("tid", gettid()),
                      tmk_arg_int("before", before), tmk_arg_int("begun", begun),
                      tmk_arg_int("ending", ending), tmk_arg_int("after", after));
    }
    return NULL;
}

/* Each outer span's arguments say what the wall clock read around its inner span's two ends. */
static int64_t timed(char **words)
{
    return run_threads(words, write_witnessed);
}

static void *write_and_stay(void *data)
{
    tmk_span_end(tmk_span_begin("test", "lingering"));
    pthread_barrier_wait(data);
    while (pause() < 0) {
    }
    return NULL;
}

/* One thread, which writes a span and lasts as long as the process. */
static int64_t linger(char **words)
{
    (void)words;
    static pthread_barrier_t written;
    pthread_barrier_init(&written, NULL, 2);
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_and_stay, &written) != 0) {
        return -1;
    }
    pthread_barrier_wait(&written);
    return pthread_detach(thread);
}

const puppet_command puppet_threads[] = {
    {"storm", storm}, {"timed", timed}, {"linger", linger}, {0}};
