/* A first-fit allocator that shows its heap as a space: a tile for each page, and a frame before
 * and after each sweep. A few objects outlive the rest, so the heap fragments. See
 * docs/examples.md. */
#include <telemark.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAGES = 32,
    PAGE_BYTES = 4096,
    CELL_BYTES = 64,
    CELLS_PER_PAGE = PAGE_BYTES / CELL_BYTES,
    CELLS = PAGES * CELLS_PER_PAGE,
    ROUNDS = 20,
    OBJECTS_PER_ROUND = 200,
    PAUSE_US = 50000
};

/* The heap is a row of cells, and an object is a run of them. */
static struct {
    int last_round; /* In which its object is needed. 0: the cell is free. */
    bool starts_object;
} cells[CELLS];

static bool allocate(int cell_count, int last_round)
{
    for (int end = 1, free_run = 0; end <= CELLS; end++) {
        free_run = cells[end - 1].last_round == 0 ? free_run + 1 : 0;
        if (free_run == cell_count) {
            for (int i = end - cell_count; i < end; i++) {
                cells[i].last_round = last_round;
                cells[i].starts_object = i == end - cell_count;
            }
            return true;
        }
    }
    return false;
}

/* Objects of 1 to 8 cells. One in 17 lasts to the end, and the others for this round. */
static void fill(int round)
{
    TMK_SPAN("allocator", "fill");
    for (int i = 0; i < OBJECTS_PER_ROUND; i++) {
        int cell_count = 1 + (i * 5 + round) % 8;
        if (!allocate(cell_count, i % 17 == 0 ? ROUNDS + 1 : round)) {
            TMK_INSTANT_ARGS("allocator", "heap full",
                             tmk_arg_int("bytes", cell_count * CELL_BYTES));
            return;
        }
    }
}

/* Gives the bytes that stay in use. */
static int sweep(int round)
{
    TMK_SPAN("allocator", "sweep");
    int kept_bytes = 0;
    for (int i = 0; i < CELLS; i++) {
        if (cells[i].last_round <= round) {
            memset(&cells[i], 0, sizeof *cells);
        } else {
            kept_bytes += CELL_BYTES;
        }
    }
    return kept_bytes;
}

/* What follows is all that the view takes. Streams are numbered in the order that they are added.
 */

enum {
    USED,
    OBJECTS
};

static const tmk_app_stream streams[] = {
    [USED] = {.size = sizeof(tmk_app_stream),
              .name = "used",
              .help = "Bytes of the page that hold objects",
              .unit = "bytes",
              .type = TMK_CELL_SHORT,
              .style = TMK_STYLE_PERCENT,
              .paint = TMK_PAINT_ZERO,
              .max = PAGE_BYTES,
              .prefix = "Used: ",
              .suffix = " bytes",
              .colour = 0xe8590c},
    [OBJECTS] = {.size = sizeof(tmk_app_stream),
                 .name = "objects",
                 .help = "Objects that start in the page",
                 .type = TMK_CELL_BYTE,
                 .style = TMK_STYLE_MAX_VAR,
                 .prefix = "Objects: ",
                 .colour = 0x1c7ed6},
};

/* If it fails it gives NULL, which every call accepts: the program runs on without its view. */
static tmk_app_space *declare_heap(void)
{
    tmk_app_space *heap = tmk_app_space_new("heap", "The example allocator's heap", "page", PAGES);
    tmk_app_space_add_stream(heap, &streams[USED]);
    tmk_app_space_add_stream(heap, &streams[OBJECTS]);
    for (uint32_t page = 0; page < PAGES; page++) {
        char address[16];
        snprintf(address, sizeof address, "0x%05x", page * PAGE_BYTES);
        tmk_app_space_name_tile(heap, page, address);
    }
    return heap;
}

static void show_heap(tmk_app_space *heap, const char *event)
{
    if (!tmk_is_recording()) {
        return; /* Nobody is looking, so spare the walk. */
    }
    tmk_app_space_reset(heap);
    double used_of_all[] = {0, PAGES * PAGE_BYTES};
    for (uint32_t i = 0; i < CELLS; i++) {
        uint32_t page = i / CELLS_PER_PAGE;
        if (cells[i].last_round == 0) {
            continue;
        }
        used_of_all[0] += CELL_BYTES;
        tmk_app_space_add_int(heap, USED, page, CELL_BYTES);
        if (cells[i].starts_object) {
            tmk_app_space_add_int(heap, OBJECTS, page, 1);
        } else if (i % CELLS_PER_PAGE == 0) { /* The object began in the page before. */
            tmk_app_space_control(heap, page - 1, 1, TMK_CONTROL_LINK);
        }
    }
    tmk_app_space_summarize(heap, USED, used_of_all, 2);
    tmk_app_space_send(heap, event);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        errx(2, "unexpected '%s': it takes no arguments, and runs for a second", argv[1]);
    }
    int failure = tmk_init(NULL);
    if (failure != 0) {
        warnx("running without tracing: %s", tmk_strerror(failure));
    }
    tmk_app_space *heap = declare_heap();
    int kept_bytes = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        fill(round);
        show_heap(heap, "before sweep");
        usleep(PAUSE_US / 2);
        kept_bytes = sweep(round);
        show_heap(heap, "after sweep");
        usleep(PAUSE_US / 2);
    }
    printf("%d of %d bytes are in use after %d sweeps\n", kept_bytes, PAGES * PAGE_BYTES, ROUNDS);
    tmk_app_space_free(heap);
    tmk_shutdown();
    return 0;
}
