/* How a stream is shown, by its own description: the one place that decides a tile's colour and
 * words, for the terminal and the page alike. docs/tiles.md has the rules. Any thread may call. */
#pragma once

#include "query/view/reel.h"

/* One stream, ready to be shown in one frame. */
typedef struct {
    const tmk_stream *stream;
    const Telemark__V1__Presentation *given; /* Never NULL. */
    int column, max_column;                  /* In the reel. The second is -1 if there is none. */
    bool is_rate;
    bool has_range; /* Its description gives the range, so a value can lie outside it. */
    bool floats;    /* Nothing gives it, so the caller may set `min` and `max` to any that fit. */
    double min, max;
    uint32_t colour;
} tmk_look;

tmk_look tmk_look_of(const tmk_reel *reel, const tmk_reel_frame *frame, const tmk_stream *stream);

/* The colour of a stream at its maximum, as 0xRRGGBB. With 0 it has none, and whoever draws it
 * colours its shades to suit the background. */
uint32_t tmk_stream_colour(const tmk_stream *stream);

/* Whether its increase per second is shown, and not its value. */
bool tmk_stream_shows_rate(const tmk_stream *stream);

typedef enum {
    TMK_PAINT_USED,
    TMK_PAINT_AS_ZERO, /* An empty frame. */
    TMK_PAINT_OVER,    /* Full colour, and a mark. */
    TMK_PAINT_UNUSED,
    TMK_PAINT_BACKGROUND,
    TMK_PAINT_ABSENT,
} tmk_paint_state;

extern const char *const tmk_paint_state_names[];

typedef struct {
    tmk_paint_state state;
    double value;    /* NaN if there is none to show. */
    bool is_integer; /* Then this has it exactly: */
    int64_t integer;
    double max;      /* The look's, or this tile's own. */
    double shade;    /* From 0 to 1, or NaN for a state that has no colour. */
    uint32_t colour; /* Where there is a shade. */
} tmk_paint;

tmk_paint tmk_paint_tile(const tmk_look *look, const tmk_reel_frame *frame, size_t tile);

/* For a used tile that had `value`, of at most `max`. */
tmk_paint tmk_paint_value(const tmk_look *look, double value, double max);

/* The caller owns these texts. In full, such as "Used: 1,024 bytes  (25.0%)", */
char *tmk_paint_text(const tmk_look *look, const tmk_paint *paint);
/* and short: "1,024 (25.0%)". */
char *tmk_paint_label(const tmk_look *look, const tmk_paint *paint);

typedef struct {
    tmk_paint paint;
    char *label;
} tmk_legend_entry;

/* Of tmk_legend_entry: the scale, and then the states that the frame has. The caller owns it. */
GArray *tmk_look_legend(const tmk_look *look, const tmk_reel_frame *frame);

/* What the program gave as the stream's summary, which may be NULL. For a stream with no
 * presentation it is the range of the tiles. Gives NULL for none, and else the caller owns it. */
char *tmk_look_summary(const tmk_look *look, const tmk_reel_frame *frame,
                       const Telemark__V1__Summary *summary);
