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

#define BYTES_USED(its_name, its_style, ...)                                                       \
    {                                                                                              \
        .size = sizeof(tmk_app_stream), .name = (its_name), .type = TMK_CELL_INT,                  \
        .style = (its_style), .prefix = "Used: ", .suffix = " bytes", .max = 4096,                 \
        .colour = 0xff8040, __VA_ARGS__                                                            \
    }

static const tmk_app_stream styles[] = {
    BYTES_USED("plain", TMK_STYLE_PLAIN),
    BYTES_USED("plus", TMK_STYLE_PLUS, .paint = TMK_PAINT_ZERO),
    BYTES_USED("max_var", TMK_STYLE_MAX_VAR),
    BYTES_USED("max_of_room", TMK_STYLE_MAX_VAR, .max_stream = "room"),
    BYTES_USED("percent", TMK_STYLE_PERCENT),
    BYTES_USED("percent_var", TMK_STYLE_PERCENT_VAR, .max_stream = "room"),
    {.size = sizeof(tmk_app_stream),
     .name = "age",
     .type = TMK_CELL_BYTE,
     .style = TMK_STYLE_ENUM,
     .prefix = "Age: ",
     .suffix = " (never shown)",
     .enum_names = states,
     .enum_count = 3},
    {.size = sizeof(tmk_app_stream), .name = "room", .type = TMK_CELL_INT},
};

/* NAME TEXT FIRST LAST: those frames of a space that has every style and flag. TEXT names its first
 * tile and its event. That tile has 1,024 bytes used in frame 0, and one more in each later one. */
static int64_t gallery(char **words)
{
    static const int64_t used[] = {1024, 5000, -5, 0, 4096, 7, 7, 2048};
    static const int64_t room[] = {2048, 10000, 100, 100, 0, 100, 100, 2000};
    enum {
        TILES = sizeof used / sizeof *used,
        AGE = 6,
        ROOM = 7
    };
    tmk_app_space *space = tmk_app_space_new(words[0], "Every style", "block", TILES);
    int failure = tmk_app_space_name_tile(space, 0, words[1]);
    for (size_t i = 0; i < sizeof styles / sizeof *styles && failure >= 0; i++) {
        failure = tmk_app_space_add_stream(space, &styles[i]);
    }
    tmk_app_space_control(space, 1, 1, TMK_CONTROL_LINK);
    tmk_app_space_control(space, 4, 1, TMK_CONTROL_SEPARATOR);
    tmk_app_space_control(space, 5, 1, TMK_CONTROL_UNUSED);
    tmk_app_space_control(space, 6, 1, TMK_CONTROL_BACKGROUND);
    tmk_app_space_summarize(space, 1, (double[]){9000}, 1);
    tmk_app_space_summarize(space, 4, (double[]){1024, 4096}, 2);
    tmk_app_space_summarize(space, 5, (double[]){1024, 0}, 2);
    tmk_app_space_summarize(space, AGE, (double[]){3, 1200, 2}, 3);
    for (int64_t frame = number(words[2]); frame <= number(words[3]); frame++) {
        for (uint32_t tile = 0; tile < TILES; tile++) {
            for (int stream = 0; stream < AGE; stream++) {
                tmk_app_space_set_int(space, stream, tile, used[tile] + (tile == 0 ? frame : 0));
            }
            tmk_app_space_set_int(space, AGE, tile, tile % 3);
            tmk_app_space_set_int(space, ROOM, tile, room[tile]);
        }
        tmk_app_space_send(space, words[1]);
    }
    tmk_app_space_free(space);
    return failure < 0 ? failure : 0;
}

const puppet_command puppet_spaces[] = {{"heap", heap}, {"gallery", gallery}, {0}};
