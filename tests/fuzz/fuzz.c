/* fuzz                                     lists the targets, each with its weight
 * fuzz --target=NAME CORPUS [-FLAG...]     adds its seeds to the folder CORPUS, and fuzzes
 * fuzz --target=NAME FILE...               runs those inputs
 *
 * Paths must be absolute. The flags are libFuzzer's. It stops once it has had TMK_FUZZ_CPU_MS of
 * CPU time, if that is set, so that a busy machine does as much as an idle one. */
#include "tests/fuzz/fuzz.h"

#include "base/log.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define TARGET_FLAG "--target="

static const fuzz_target *target;
static const char *corpus; /* Or NULL. */
static char *folder;
static bool blind;

void fuzz_seed(const void *data, size_t size)
{
    static int count;
    if (corpus != NULL) {
        g_autofree char *path = g_strdup_printf("%s/seed-%d", corpus, count++);
        fuzz_write(path, data, (gssize)size);
    }
}

void fuzz_seed_bytes(GBytes *bytes)
{
    fuzz_seed(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void fuzz_seed_texts(const char *const *texts)
{
    for (; *texts != NULL; texts++) {
        fuzz_seed(*texts, strlen(*texts));
    }
}

void fuzz_seed_after(uint8_t first, const void *data, size_t size)
{
    g_autoptr(GByteArray) seed = g_byte_array_new();
    g_byte_array_append(g_byte_array_append(seed, &first, 1), data, (guint)size);
    fuzz_seed(seed->data, seed->len);
}

uint8_t fuzz_take_byte(const uint8_t **data, size_t *size)
{
    if (*size == 0) {
        return 0;
    }
    --*size;
    return *(*data)++;
}

void fuzz_add_piece(GByteArray *input, GBytes *piece)
{
    size_t size = g_bytes_get_size(piece);
    g_byte_array_append(input, (uint8_t[]){(uint8_t)(size >> 8), (uint8_t)size}, 2);
    g_byte_array_append(input, g_bytes_get_data(piece, NULL), (guint)size);
}

GBytes *fuzz_take_piece(const uint8_t **data, size_t *size)
{
    size_t length = (size_t)fuzz_take_byte(data, size) << 8;
    length |= fuzz_take_byte(data, size);
    length = MIN(length, *size);
    *data += length;
    *size -= length;
    return g_bytes_new(*data - length, length);
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    return g_strndup((const char *)data, strnlen((const char *)data, size));
}

GStrv fuzz_parts(const uint8_t *data, size_t size, int count)
{
    g_autofree char *text = fuzz_text(data, size);
    GStrv parts = g_new0(char *, count + 1);
    const char *rest = text;
    for (int i = 0; i < count; i++) {
        size_t length = strcspn(rest, "\f");
        parts[i] = g_strndup(rest, length);
        rest += length + (rest[length] != '\0');
    }
    return parts;
}

void fuzz_write(const char *path, const void *data, gssize size)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert(g_mkdir_with_parents(parent, 0700) == 0);
    g_assert(g_file_set_contents_full(path, data, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

void fuzz_reset(int socket)
{
    const struct linger none = {.l_onoff = 1};
    g_assert(setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none) == 0);
    close(socket);
}

void fuzz_blind_checksums(void)
{
    blind = true;
}

/* The linker puts these in front of xxHash's functions. */
uint64_t real_hash(const void *data, size_t size) __asm__("__real_XXH3_64bits");
uint64_t wrap_hash(const void *data, size_t size) __asm__("__wrap_XXH3_64bits");
uint64_t real_seeded(const void *data, size_t size,
                     uint64_t seed) __asm__("__real_XXH3_64bits_withSeed");
uint64_t wrap_seeded(const void *data, size_t size,
                     uint64_t seed) __asm__("__wrap_XXH3_64bits_withSeed");

uint64_t wrap_hash(const void *data, size_t size)
{
    return blind ? 0 : real_hash(data, size);
}

uint64_t wrap_seeded(const void *data, size_t size, uint64_t seed)
{
    return blind ? 0 : real_seeded(data, size, seed);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *about,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void choose(int argc, char **argv)
{
    const char *name =
        argc > 1 && g_str_has_prefix(argv[1], TARGET_FLAG) ? argv[1] + strlen(TARGET_FLAG) : "";
    for (const fuzz_target *const *each = fuzz_targets; *each != NULL; each++) {
        if (argc == 1) {
            printf("%s %u\n", (*each)->name, MAX((*each)->weight, 1));
        } else if (g_str_equal((*each)->name, name)) {
            target = *each;
            return;
        }
    }
    if (argc > 1) {
        (void)fputs("fuzz: start with --target=NAME; with no arguments it lists them\n", stderr);
    }
    exit(argc == 1 ? 0 : 2);
}

/* On this signal libFuzzer finishes its input and exits. */
static void limit_cpu_time(int64_t ms)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    const struct itimerspec when = {.it_value = {ms / 1000, ms % 1000 * 1000000}};
    g_assert(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0 &&
             timer_settime(timer, 0, &when, NULL) == 0);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* GLib ends with a breakpoint, for which libFuzzer keeps no input. */
static void abort_instead(G_GNUC_UNUSED int number)
{
    abort();
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    choose(*argc, *argv);
    if (*argc > 2 && g_file_test((*argv)[2], G_FILE_TEST_IS_DIR)) {
        corpus = (*argv)[2];
    }
    g_setenv("CMOCKA_TEST_ABORT", "1", TRUE);
    g_assert(tmk_log_open("", TMK_LOG_ERROR, NULL));
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_assert(signal(SIGTRAP, abort_instead) != SIG_ERR);
    folder = g_dir_make_tmp("fuzz-XXXXXX", NULL);
    g_assert(folder != NULL && chdir(folder) == 0 && atexit(remove_folder) == 0);
    if (target->start != NULL) {
        target->start();
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool begun;
    if (!begun && g_getenv("TMK_FUZZ_CPU_MS") != NULL) {
        limit_cpu_time(g_ascii_strtoll(g_getenv("TMK_FUZZ_CPU_MS"), NULL, 10));
    }
    begun = true;
    target->run(data, size);
    return 0;
}
