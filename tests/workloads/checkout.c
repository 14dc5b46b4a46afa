/* A thread records a quick span and a slow one, which computes for 200 ms and sleeps for 300. Then
 * it prints its own id, and stays until stdin ends. */
#include <pthread.h>
#include <stdio.h>
#include <telemark.h>
#include <time.h>
#include <unistd.h>

static int64_t cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void check_out(int64_t compute_us, useconds_t sleep_us)
{
    TMK_SPAN("shop", "checkout");
    for (int64_t end_us = cpu_time_us() + compute_us; cpu_time_us() < end_us;) {
    }
    usleep(sleep_us);
}

static void *serve(void *unused)
{
    check_out(0, 0);
    check_out(200000, 300000);
    if (tmk_flush(50000) == 0) {
        dprintf(STDOUT_FILENO, "%d\n", gettid());
        (void)getchar();
    }
    return unused;
}

int main(void)
{
    tmk_init_args args = TMK_INIT_DEFAULTS;
    pthread_t thread;
    if (tmk_init(&args) != 0 || pthread_create(&thread, NULL, serve, NULL) != 0) {
        return 1;
    }
    pthread_join(thread, NULL);
    tmk_shutdown();
    return 0;
}
