/* The puppet's commands that send a space. */
#include "tests/workloads/puppet.h"

#include <telemark.h>

static const char *const states[] = {"free", "young", "old"};

static const tmk_app_stream streams[] = {
    {.size = sizeof(tmk_app_stream),
     .name = "used",
     .help = "Bytes in use",
     .unit = "bytes",
     .type = TMK_CELL_INT,
     .style = TMK_STYLE_PERCENT_VAR,
     .paint = TMK_PAINT_ZERO,
     .colour = 0x336699,
     .prefix = "Used: ",
     .suffix = " bytes",
     .max_stream = "size",
     .min = 1,
     .max = 4096,
     .zero = 2},
    {.size = sizeof(tmk_app_stream), .name = "size", .type = TMK_CELL_SHORT, .default_value = 512},
    {.size = sizeof(tmk_app_stream),
     .name = "state",
     .type = TMK_CELL_BYTE,
     .style = TMK_STYLE_ENUM,
     .enum_names = states,
     .enum_count = 3},
    {.size = sizeof(tmk_app_stream),
     .name = "seconds",
     .type = TMK_CELL_DOUBLE,
     .kind = TMK_APP_CUMULATIVE},
};

/* NAME TILES: two frames of four streams. In frame f, tile t has 10 f + t bytes used. */
static int64_t heap(char **words)
{
    uint32_t tiles = (uint32_t)number(words[1]);
    tmk_app_space *space = tmk_app_space_new(words[0], "A toy heap", "block", tiles);
    int failure = tmk_app_space_name_tile(space, 0, "nursery");
    for (size_t i = 0; i < sizeof streams / sizeof *streams && failure >= 0; i++) {
        failure = tmk_app_space_add_stream(space, &streams[i]);
    }
    tmk_app_space_control(space, 1, 1, TMK_CONTROL_UNUSED | TMK_CONTROL_SEPARATOR);
    tmk_app_space_summarize(space, 0, (double[]){25, 100}, 2);
    for (int frame = 1; frame <= 2; frame++) {
        for (uint32_t tile = 0; tile < tiles; tile++) {
            tmk_app_space_set_int(space, 0, tile, 10 * frame + tile);
            tmk_app_space_set_double(space, 3, tile, frame / 4.0);
        }
        tmk_app_space_send(space, "after collection");
    }
    tmk_app_space_free(space);
    return failure < 0 ? failure : 0;
}

const puppet_command puppet_spaces[] = {{"heap", heap}, {0}};
