/* The scales and colours of presentation.h. */
#include "query/view/presentation.h"

#include "base/clock.h"

#include <math.h>

#define STYLE(name) TELEMARK__V1__STYLE__STYLE_##name

const char *const tmk_paint_state_names[] = {
    [TMK_PAINT_USED] = "used",
    [TMK_PAINT_AS_ZERO] = "zero",
    [TMK_PAINT_OVER] = "over",
    [TMK_PAINT_UNUSED] = "unused",
    [TMK_PAINT_BACKGROUND] = "background",
    [TMK_PAINT_ABSENT] = "absent",
};

static const Telemark__V1__Presentation *presentation_of(const tmk_stream *stream)
{
    static const Telemark__V1__Presentation plain = TELEMARK__V1__PRESENTATION__INIT;
    return stream->presentation != NULL ? stream->presentation : &plain;
}

static bool gives_range(const Telemark__V1__Presentation *given)
{
    return given->max > given->min && isfinite(given->max - given->min);
}

uint32_t tmk_stream_colour(const tmk_stream *stream)
{
    return presentation_of(stream)->colour & 0xffffff;
}

bool tmk_stream_shows_rate(const tmk_stream *stream)
{
    const Telemark__V1__Presentation *given = presentation_of(stream);
    return stream->kind == TMK_CUMULATIVE && given->style == STYLE(PLAIN) && !gives_range(given) &&
           *given->suffix == '\0';
}

static double value_of(const tmk_reel_cell *cell, bool as_rate)
{
    if (cell->type == TMK_ABSENT) {
        return NAN;
    }
    return as_rate                  ? cell->rate
           : cell->type == TMK_REAL ? cell->value.real
                                    : (double)cell->value.integer;
}

/* Widens the look's range to the frame's used tiles. */
static void cover_tiles(tmk_look *look, const tmk_reel_frame *frame, bool downwards_too)
{
    for (size_t tile = 0; tile < frame->tile_count; tile++) {
        double value = value_of(tmk_reel_cell_at(frame, tile, look->column), look->is_rate);
        if (isfinite(value) && !(frame->flags[tile] & (TMK_TILE_UNUSED | TMK_TILE_BACKGROUND))) {
            look->max = fmax(look->max, value);
            look->min = downwards_too ? fmin(look->min, value) : look->min;
        }
    }
}

/* A share is drawn against the whole, however little is used. */
static double natural_max(const tmk_look *look)
{
    if (look->is_rate) {
        return strcmp(look->stream->unit, "ns") == 0 ? TMK_SECOND : 0;
    }
    return strcmp(look->stream->unit, "ratio") == 0 ? 1 : 0;
}

tmk_look tmk_look_of(const tmk_reel *reel, const tmk_reel_frame *frame, const tmk_stream *stream)
{
    const Telemark__V1__Presentation *given = presentation_of(stream);
    bool varies = given->style == STYLE(MAX_VAR) || given->style == STYLE(PERCENT_VAR);
    bool has_max_stream = varies && *given->max_stream != '\0' &&
                          tmk_space_stream(frame->space, given->max_stream) != NULL;
    tmk_look look = {.stream = stream,
                     .given = given,
                     .column = tmk_reel_column(reel, stream->name),
                     .max_column = has_max_stream ? tmk_reel_column(reel, given->max_stream) : -1,
                     .is_rate = tmk_stream_shows_rate(stream),
                     .has_range = true,
                     .min = isfinite(given->min) ? given->min : 0,
                     .max = given->max,
                     .colour = tmk_stream_colour(stream)};
    if (look.max_column >= 0) {
        look.min = given->style == STYLE(PERCENT_VAR) ? 0 : look.min;
    } else if (given->style == STYLE(MAX_VAR)) {
        look.max = look.min + (given->paint_zero ? 4 : 2);
        cover_tiles(&look, frame, false);
    } else if (given->style == STYLE(ENUM) && !gives_range(given)) {
        look.min = 0;
        look.max = fmax((double)given->n_enum_names - 1, 1);
    } else if (!gives_range(given)) {
        look.has_range = false;
        look.floats = true;
        look.min = 0;
        look.max = natural_max(&look);
        cover_tiles(&look, frame, true);
        look.max =
            look.max < natural_max(&look) * 1.05 ? natural_max(&look) : look.max; /* Jitter. */
    }
    return look;
}

/* Each channel grows from black, and is rounded down. */
static uint32_t scale_colour(uint32_t colour, double part, double whole)
{
    uint32_t scaled = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        scaled |= (uint32_t)floor((colour >> shift & 0xff) * part / whole) << shift;
    }
    return scaled;
}

tmk_paint tmk_paint_value(const tmk_look *look, double value, double max)
{
    tmk_paint paint = {.state = TMK_PAINT_USED, .value = value, .max = max, .shade = NAN};
    if (isnan(value)) {
        paint.state = TMK_PAINT_ABSENT;
        return paint;
    }
    if (look->given->paint_zero && value == look->given->zero) {
        paint.state = TMK_PAINT_AS_ZERO;
        return paint;
    }
    double whole = max - look->min;
    double part = value - look->min;
    if (!(whole > 0 && whole < 1e300)) {
        whole = 1;
        part = value > max;
    }
    part = CLAMP(part, 0, whole);
    if (look->given->style == STYLE(PERCENT_VAR)) {
        part = floor(100 * part / whole);
        whole = 100;
    }
    paint.state = look->given->style == STYLE(PLUS) && value > max ? TMK_PAINT_OVER : paint.state;
    paint.shade = part / whole;
    paint.colour = scale_colour(look->colour, part, whole);
    return paint;
}

tmk_paint tmk_paint_tile(const tmk_look *look, const tmk_reel_frame *frame, size_t tile)
{
    unsigned flags = tile < frame->tile_count ? frame->flags[tile] : 0;
    if (flags & (TMK_TILE_UNUSED | TMK_TILE_BACKGROUND)) {
        return (tmk_paint){.state =
                               flags & TMK_TILE_UNUSED ? TMK_PAINT_UNUSED : TMK_PAINT_BACKGROUND,
                           .value = NAN,
                           .shade = NAN};
    }
    const tmk_reel_cell *cell = tmk_reel_cell_at(frame, tile, look->column);
    double max = look->max_column >= 0
                     ? value_of(tmk_reel_cell_at(frame, tile, look->max_column), false)
                     : look->max;
    tmk_paint paint = tmk_paint_value(look, value_of(cell, look->is_rate), max);
    paint.is_integer = cell->type == TMK_INTEGER && !look->is_rate;
    paint.integer = cell->value.integer;
    return paint;
}
