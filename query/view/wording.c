/* The texts of presentation.h. */
#include "query/view/presentation.h"

#include "base/readable.h"

#include <math.h>

#define STYLE(name) TELEMARK__V1__STYLE__STYLE_##name

enum {
    LEGEND_STEPS = 4
};

static const char *const state_words[] = {[TMK_PAINT_UNUSED] = "NOT USED",
                                          [TMK_PAINT_BACKGROUND] = "BACKGROUND",
                                          [TMK_PAINT_ABSENT] = "not measured"};

static bool is_percent(const tmk_look *look)
{
    return look->given->style == STYLE(PERCENT) || look->given->style == STYLE(PERCENT_VAR);
}

/* A suffix stands in for the unit. */
static bool shows_unit(const tmk_look *look)
{
    return *look->given->suffix == '\0' && *look->stream->unit != '\0';
}

static void append_number(GString *out, const tmk_look *look, double value)
{
    if (look->is_rate) {
        tmk_readable_rate(out, value, look->stream->unit);
    } else if (shows_unit(look)) {
        tmk_readable_quantity(out, value, look->stream->unit);
    } else if (fabs(value) < 9e18 && (value == rint(value) || fabs(value) >= 1e5)) {
        tmk_readable_integer(out, llrint(value), "");
    } else if (fabs(value) >= 1000 && fabs(value) < 1e5) {
        int64_t tenths = llrint(value * 10);
        tmk_readable_integer(out, tenths / 10, "");
        g_string_append_printf(out, ".%d", (int)llabs(tenths % 10));
    } else {
        tmk_readable_real(out, value);
    }
}

static void append_value(GString *out, const tmk_look *look, const tmk_paint *paint)
{
    if (paint->is_integer && !shows_unit(look)) {
        tmk_readable_integer(out, paint->integer, "");
    } else {
        append_number(out, look, paint->value);
    }
}

static bool is_outside(const tmk_look *look, const tmk_paint *paint)
{
    bool has_no_whole = look->given->style == STYLE(PERCENT_VAR) && paint->max == 0;
    return look->has_range && !has_no_whole &&
           (paint->value < look->min || paint->value > paint->max);
}

/* "0-" or "4,096+". */
static void append_bound(GString *out, const tmk_look *look, const tmk_paint *paint)
{
    bool is_below = paint->value < look->min;
    append_number(out, look, is_below ? look->min : paint->max);
    g_string_append_c(out, is_below ? '-' : '+');
}

static void append_percent(GString *out, double part, double whole)
{
    double percent = 100 * part / whole;
    if (isfinite(percent)) {
        g_string_append_printf(out, "%.1f%%", percent);
    } else {
        g_string_append(out, "N/A%");
    }
}

static void append_share(GString *out, const tmk_look *look, const tmk_paint *paint)
{
    append_percent(out, paint->value - look->min, paint->max - look->min);
}

/* NULL unless it is an enum with a name for that value. */
static const char *enum_name(const tmk_look *look, double value)
{
    bool is_named = look->given->style == STYLE(ENUM) && value >= 0 &&
                    value < (double)look->given->n_enum_names && value == floor(value);
    return is_named ? look->given->enum_names[(size_t)value] : NULL;
}

char *tmk_paint_text(const tmk_look *look, const tmk_paint *paint)
{
    if (paint->state >= TMK_PAINT_UNUSED) {
        return g_strdup(state_words[paint->state]);
    }
    if (enum_name(look, paint->value) != NULL) {
        return g_strconcat(look->given->prefix, enum_name(look, paint->value), NULL);
    }
    GString *text = g_string_new(look->given->prefix);
    append_value(text, look, paint);
    if (look->given->style == STYLE(ENUM)) {
        return g_string_free(text, FALSE);
    }
    if (is_outside(look, paint)) {
        append_bound(g_string_append(text, " ("), look, paint);
        g_string_append_c(text, ')');
    }
    g_string_append(text, look->given->suffix);
    if (is_percent(look)) {
        append_share(g_string_append(text, "  ("), look, paint);
        g_string_append_c(text, ')');
    }
    return g_string_free(text, FALSE);
}

char *tmk_paint_label(const tmk_look *look, const tmk_paint *paint)
{
    if (paint->state >= TMK_PAINT_UNUSED) {
        return g_strdup(state_words[paint->state]);
    }
    if (enum_name(look, paint->value) != NULL) {
        return g_strdup(enum_name(look, paint->value));
    }
    GString *text = g_string_new(NULL);
    if (is_outside(look, paint) && look->given->style != STYLE(ENUM)) {
        append_bound(text, look, paint);
        return g_string_free(text, FALSE);
    }
    append_value(text, look, paint);
    if (is_percent(look)) {
        append_share(g_string_append(text, " ("), look, paint);
        g_string_append_c(text, ')');
    }
    return g_string_free(text, FALSE);
}

static void clear_entry(void *entry)
{
    g_free(((tmk_legend_entry *)entry)->label);
}

/* Takes `label`, and with none gives the usual. An entry like the last is left out. */
static void add_entry(GArray *legend, const tmk_look *look, tmk_paint paint, char *label)
{
    tmk_legend_entry entry = {paint, label ?: tmk_paint_label(look, &paint)};
    const tmk_legend_entry *last =
        legend->len > 0 ? &g_array_index(legend, tmk_legend_entry, legend->len - 1) : NULL;
    if (last != NULL && last->paint.state == paint.state && strcmp(last->label, entry.label) == 0) {
        g_free(entry.label);
    } else {
        g_array_append_val(legend, entry);
    }
}

/* Each tile has a maximum of its own, so the scale is in shares. */
static void add_shares(GArray *legend, const tmk_look *look)
{
    Telemark__V1__Presentation unmarked = *look->given;
    unmarked.paint_zero = false;
    tmk_look shares = *look;
    shares.given = &unmarked;
    shares.min = 0;
    for (int percent = 0; percent <= 100; percent += 50) {
        add_entry(legend, look, tmk_paint_value(&shares, percent, 100),
                  g_strdup_printf("%d%%", percent));
    }
}

static void add_scale(GArray *legend, const tmk_look *look)
{
    if (look->given->style == STYLE(ENUM) && look->given->n_enum_names > 0) {
        for (size_t i = 0; i < look->given->n_enum_names; i++) {
            add_entry(legend, look, tmk_paint_value(look, (double)i, look->max), NULL);
        }
        return;
    }
    if (look->given->paint_zero) {
        tmk_look bare = *look;
        bare.has_range = false;
        bare.max = look->max_column >= 0 ? 1 : look->max;
        add_entry(legend, &bare, tmk_paint_value(&bare, look->given->zero, bare.max), NULL);
    }
    if (look->max_column >= 0) {
        add_shares(legend, look);
        return;
    }
    for (int step = 0; step <= LEGEND_STEPS; step++) {
        double value = look->min + (look->max - look->min) * step / LEGEND_STEPS;
        bool is_whole = !look->stream->real && !look->is_rate;
        tmk_paint paint = tmk_paint_value(look, is_whole ? round(value) : value, look->max);
        if (paint.state == TMK_PAINT_USED) {
            add_entry(legend, look, paint, NULL);
        }
    }
    if (look->given->style == STYLE(PLUS) && look->has_range) {
        add_entry(legend, look, tmk_paint_value(look, INFINITY, look->max), NULL);
    }
}

GArray *tmk_look_legend(const tmk_look *look, const tmk_reel_frame *frame)
{
    GArray *legend = g_array_new(FALSE, FALSE, sizeof(tmk_legend_entry));
    g_array_set_clear_func(legend, clear_entry);
    add_scale(legend, look);
    unsigned states = 0;
    for (size_t tile = 0; tile < frame->tile_count; tile++) {
        states |=
            tmk_reel_has_tile(frame, tile) ? 1U << tmk_paint_tile(look, frame, tile).state : 0;
    }
    for (tmk_paint_state state = TMK_PAINT_UNUSED; state <= TMK_PAINT_ABSENT; state++) {
        if (states >> state & 1) {
            add_entry(legend, look, (tmk_paint){.state = state, .value = NAN, .shade = NAN}, NULL);
        }
    }
    return legend;
}

static void append_counts(GString *out, const tmk_look *look, const Telemark__V1__Summary *summary)
{
    size_t count = MIN(summary->n_values, look->given->n_enum_names);
    long widest = 0;
    for (size_t i = 0; i < count; i++) {
        widest = MAX(widest, g_utf8_strlen(look->given->enum_names[i], -1));
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = look->given->enum_names[i];
        g_string_append_printf(out, "%s%s%*s ", out->len > 0 ? "\n" : "", name,
                               (int)(widest - g_utf8_strlen(name, -1)), "");
        append_number(out, look, summary->values[i]);
    }
}

static char *summarise_tiles(const tmk_look *look, const tmk_reel_frame *frame)
{
    double least = INFINITY;
    double most = -INFINITY;
    double sum = 0;
    size_t count = 0;
    for (size_t tile = 0; tile < frame->tile_count; tile++) {
        double value = tmk_paint_tile(look, frame, tile).value;
        if (!isnan(value)) {
            least = fmin(least, value);
            most = fmax(most, value);
            sum += value;
            count++;
        }
    }
    if (count == 0) {
        return NULL;
    }
    GString *text = g_string_new(NULL);
    append_number(text, look, least);
    if (least != most) {
        append_number(g_string_append(text, " to "), look, most);
        append_number(g_string_append(text, ", mean "), look, sum / (double)count);
    }
    return g_string_free(text, FALSE);
}

char *tmk_look_summary(const tmk_look *look, const tmk_reel_frame *frame,
                       const Telemark__V1__Summary *summary)
{
    if (summary == NULL || summary->n_values == 0) {
        return look->stream->presentation == NULL ? summarise_tiles(look, frame) : NULL;
    }
    tmk_look totals = *look;
    totals.is_rate = false;
    GString *text = g_string_new(look->given->prefix);
    if (look->given->style == STYLE(ENUM) && look->given->n_enum_names > 0) {
        append_counts(text, &totals, summary);
        return g_string_free(text, FALSE);
    }
    if (summary->n_values > 1) {
        append_percent(text, summary->values[0], summary->values[1]);
        g_string_append(text, "  (");
    }
    append_number(text, &totals, summary->values[0]);
    g_string_append(text, look->given->suffix);
    return g_string_free(g_string_append(text, summary->n_values > 1 ? ")" : ""), FALSE);
}
