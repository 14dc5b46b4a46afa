/* One host of a small service, which tests/e2e/shop.py drives through stdin.
 *
 *     shop CALLER_FD UPSTREAM_FD JOURNAL_FD MEASURES
 *
 * A `request` is parse, update, call, render and save. Its `call` is answered by the next host's
 * `serve`, which is decode and lookup. Unless MEASURES is 0, every span is measured.
 * Nothing that is recorded says what a command has done to the program. */
#include <telemark.h>

#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define STEP(name)                                                                                 \
    TMK_SPAN_AS(span, "shop", name);                                                               \
    tmk_span_measure(span, measures)

enum {
    CACHE_PAGES = 24576
};

static int caller, upstream, journal;
static uint32_t measures;
static volatile char *cache;
static size_t page_bytes;
static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER;
static sem_t restock_wanted, restock_begun;
static atomic_long restock_us, lookup_wait_us;

static int64_t cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* By the thread's own clock, so that it takes as long on any machine and under a sanitizer. */
static void compute(int64_t duration_us)
{
    volatile uint64_t hash = 1;
    for (int64_t end_us = cpu_time_us() + duration_us; cpu_time_us() < end_us;) {
        for (int i = 0; i < 5000; i++) {
            hash = hash * 31 + 7;
        }
    }
}

static void parse(long items)
{
    STEP("parse");
    compute(1000 * items);
}

static void update(void)
{
    STEP("update");
    pthread_mutex_lock(&stock);
    compute(500);
    pthread_mutex_unlock(&stock);
}

static void call(void)
{
    STEP("call");
    uint64_t key;
    if (getrandom(&key, sizeof key, 0) != sizeof key) {
        err(1, "getrandom");
    }
    tmk_flow(span, TMK_ROLE_BEGIN, key);
    if (write(upstream, &key, sizeof key) != sizeof key ||
        read(upstream, &key, sizeof key) != sizeof key) {
        err(1, "the call failed");
    }
}

static void touch_cache(void)
{
    for (size_t page = 0; page < CACHE_PAGES; page++) {
        cache[page * page_bytes + page % 64 * 64] = 1;
    }
}

static void render(void)
{
    STEP("render");
    int64_t start_us = cpu_time_us();
    touch_cache();
    compute(2500 - (cpu_time_us() - start_us));
}

static void save(void)
{
    STEP("save");
    static const char record[128];
    if (pwrite(journal, record, sizeof record, 0) != sizeof record || fsync(journal) != 0) {
        err(1, "cannot write the journal");
    }
}

static void request(long items)
{
    STEP("request");
    parse(items);
    update();
    call();
    render();
    save();
}

static void decode(void)
{
    STEP("decode");
    compute(300);
}

static void lookup(void)
{
    STEP("lookup");
    compute(700);
    if (lookup_wait_us > 0) {
        usleep((useconds_t)lookup_wait_us);
    }
}

static void serve(uint64_t key)
{
    STEP("serve");
    tmk_flow(span, TMK_ROLE_END, key);
    decode();
    lookup();
}

static void *run_server(void *unused)
{
    for (uint64_t key; read(caller, &key, sizeof key) == sizeof key;) {
        serve(key);
        if (write(caller, &key, sizeof key) != sizeof key) {
            break;
        }
    }
    return unused;
}

static void *run_restocker(void *unused)
{
    while (sem_wait(&restock_wanted) == 0) {
        pthread_mutex_lock(&stock);
        sem_post(&restock_begun);
        usleep((useconds_t)restock_us);
        pthread_mutex_unlock(&stock);
    }
    return unused;
}

static int obey(const char *command, long number)
{
    if (strcmp(command, "request") == 0) {
        request(number);
        return 0;
    }
    if (strcmp(command, "restock") == 0) {
        restock_us = number;
        sem_post(&restock_wanted);
        return sem_wait(&restock_begun);
    }
    if (strcmp(command, "lookup-wait") == 0) {
        lookup_wait_us = number;
        return 0;
    }
    if (strcmp(command, "evict") == 0) {
        return madvise((void *)cache, CACHE_PAGES * page_bytes, MADV_DONTNEED);
    }
    return strcmp(command, "flush") == 0 ? tmk_flush(50000) : -1;
}

static void make_cache(void)
{
    page_bytes = (size_t)getpagesize();
    cache = mmap(NULL, CACHE_PAGES * page_bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (cache == MAP_FAILED) {
        err(1, "mmap");
    }
    madvise((void *)cache, CACHE_PAGES * page_bytes, MADV_NOHUGEPAGE);
    touch_cache();
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        errx(2, "usage: shop CALLER_FD UPSTREAM_FD JOURNAL_FD MEASURES");
    }
    caller = (int)strtol(argv[1], NULL, 10);
    upstream = (int)strtol(argv[2], NULL, 10);
    journal = (int)strtol(argv[3], NULL, 10);
    measures = strcmp(argv[4], "0") != 0 ? TMK_MEASURE_ALL : 0;
    make_cache();
    sem_init(&restock_wanted, 0, 0);
    sem_init(&restock_begun, 0, 0);
    pthread_t thread;
    if (tmk_init(NULL) != 0 || pthread_create(&thread, NULL, run_server, NULL) != 0 ||
        pthread_create(&thread, NULL, run_restocker, NULL) != 0) {
        errx(1, "cannot start");
    }
    for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
        char *number = line + strcspn(line, "\t\n");
        *number++ = '\0';
        dprintf(STDOUT_FILENO, "%d\n", obey(line, strtol(number, NULL, 10)));
    }
    _exit(0); /* The other threads still wait. */
}
