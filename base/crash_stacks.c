/* A thread that has overflowed its stack can only run a handler on another, which each thread must
 * set up for itself. nng, GLib and modules start threads too, so this stands in front of libc's
 * pthread_create. The address and thread sanitizers stand there already, and set up such stacks. */
#include "base/crash_private.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

#ifdef SANITIZED

void tmk_crash_give_stacks(void)
{
}

#else

enum {
    STACK_BYTES = 128 << 10 /* It takes no memory until it is used. */
};

typedef struct {
    void *(*run)(void *data);
    void *data;
} thread_start;

static void *add_stack(void)
{
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack != MAP_FAILED) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, NULL);
    }
    return stack;
}

static void remove_stack(void *stack)
{
    if (stack != MAP_FAILED) {
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
        munmap(stack, STACK_BYTES);
    }
}

static void *run_with_stack(void *given)
{
    static GPrivate own_stack = G_PRIVATE_INIT(remove_stack);
    thread_start start = *(thread_start *)given;
    g_free(given);
    g_private_set(&own_stack, add_stack());
    return start.run(start.data);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int pthread_create(pthread_t *thread,
                                                          const pthread_attr_t *attributes,
                                                          void *(*run)(void *), void *data)
{
    typeof(&pthread_create) real = (typeof(real))dlsym(RTLD_NEXT, "pthread_create");
    thread_start *start = g_new(thread_start, 1);
    *start = (thread_start){run, data};
    int result = real(thread, attributes, run_with_stack, start);
    if (result != 0) {
        g_free(start);
    }
    return result;
}

void tmk_crash_give_stacks(void)
{
    add_stack();
}

#endif
