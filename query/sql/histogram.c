#include "query/sql/histogram.h"

#include "base/json.h"
#include "base/values.h"

#include <math.h>

#define MAX_BINS 10000

typedef enum {
    POWERS_OF_TWO,
    ONE_TWO_FIVE,
    EQUAL_WIDTHS
} bin_scale;

/* It holds the values with low <= x < high; or, if both are 0, zero alone. */
typedef struct {
    double low, high;
    int64_t count;
} bin;

typedef struct {
    GTree *bins; /* NULL until the first row, whose arguments choose the scale. */
    bin_scale scale;
    double width;
} histogram;

static int compare_bins(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    double a = ((const bin *)left)->low;
    double b = ((const bin *)right)->low;
    return (a > b) - (a < b);
}

static bool choose_scale(histogram *state, sqlite3_value *value)
{
    int type = value != NULL ? sqlite3_value_numeric_type(value) : SQLITE_NULL;
    const char *text =
        type > SQLITE_FLOAT && type != SQLITE_NULL ? (const char *)sqlite3_value_text(value) : "";
    if (type == SQLITE_NULL || g_strcmp0(text, "log2") == 0 || g_strcmp0(text, "1-2-5") == 0) {
        state->scale = *text == '1' ? ONE_TWO_FIVE : POWERS_OF_TWO;
        return true;
    }
    int64_t ns = 0;
    bool is_duration = type > SQLITE_FLOAT && text != NULL && tmk_parse_duration(text, &ns, NULL);
    state->scale = EQUAL_WIDTHS;
    state->width = type <= SQLITE_FLOAT ? sqlite3_value_double(value)
                   : is_duration        ? (double)ns
                                        : 0;
    return state->width > 0 && isfinite(state->width);
}

/* Edges rise with their index, and the one for 0 is 1. */
static double log_edge(bin_scale scale, int index)
{
    static const int leads[] = {1, 2, 5};
    if (scale == POWERS_OF_TWO) {
        return ldexp(1, index);
    }
    int place = (index % 3 + 3) % 3;
    char text[16]; /* Parsing rounds 0.002 as a query's own 0.002 is rounded; pow may not. */
    g_snprintf(text, sizeof text, "%de%d", leads[place], (index - place) / 3);
    return g_ascii_strtod(text, NULL);
}

static bin log_bin(bin_scale scale, double x)
{
    if (x == 0) {
        return (bin){0};
    }
    double size = fabs(x);
    int index = (int)floor(scale == POWERS_OF_TWO ? log2(size) : 3 * log10(size)) - 2;
    while (x > 0 ? log_edge(scale, index + 1) <= size : log_edge(scale, index + 1) < size) {
        index++;
    }
    double inner = log_edge(scale, index);
    double outer = log_edge(scale, index + 1);
    return x > 0 ? (bin){inner, outer, 0} : (bin){-outer, -inner, 0};
}

/* 0.3 belongs to the bin from 0.3, though 3 * 0.1 is a little more. */
static double equal_edge(double width, double index)
{
    double per_one = round(1 / width);
    return width < 1 && 1 / per_one == width ? index / per_one : index * width;
}

static bin equal_bin(double width, double x)
{
    double index = floor(x / width);
    index += (equal_edge(width, index + 1) <= x) - (equal_edge(width, index) > x);
    return (bin){equal_edge(width, index) + 0.0, equal_edge(width, index + 1), 0};
}

static int locate_value(const void *key, const void *value)
{
    const bin *held = key;
    double x = *(const double *)value;
    return x < held->low ? -1 : x >= held->high && x != held->low;
}

/* Gives the error, or NULL. */
static const char *count_value(histogram *state, double x)
{
    bin *found = g_tree_search(state->bins, locate_value, &x);
    if (found != NULL) {
        found->count++;
        return NULL;
    }
    bin made = state->scale == EQUAL_WIDTHS ? equal_bin(state->width, x) : log_bin(state->scale, x);
    if (!isfinite(made.low) || !isfinite(made.high) || (made.low == made.high && x != 0) ||
        locate_value(&made, &x) != 0) {
        return "histogram: a value is too large or too small for such bins; make them wider";
    }
    if (g_tree_nnodes(state->bins) == MAX_BINS) {
        return "histogram: the values fill more than " G_STRINGIFY(
            MAX_BINS) " bins; make them wider";
    }
    made.count = 1;
    found = g_memdup2(&made, sizeof made);
    g_tree_insert(state->bins, found, found);
    return NULL;
}

static const char *take_row(histogram *state, int argc, sqlite3_value **argv)
{
    if (state->bins == NULL) {
        if (argc < 1 || argc > 2 || !choose_scale(state, argc == 2 ? argv[1] : NULL)) {
            return "histogram: give a value, and for its bins a width, 'log2' or '1-2-5', as in "
                   "histogram(dur, '10ms')";
        }
        state->bins = g_tree_new_full(compare_bins, NULL, g_free, NULL);
    }
    int type = sqlite3_value_numeric_type(argv[0]);
    if (type == SQLITE_NULL) {
        return NULL;
    }
    if (type > SQLITE_FLOAT || !isfinite(sqlite3_value_double(argv[0]))) {
        return "histogram: its first argument must be a finite number";
    }
    return count_value(state, sqlite3_value_double(argv[0]));
}

void tmk_histogram_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    histogram *state = sqlite3_aggregate_context(context, sizeof *state);
    const char *failure = state != NULL ? take_row(state, argc, argv) : NULL;
    if (state == NULL) {
        sqlite3_result_error_nomem(context);
    } else if (failure != NULL) {
        sqlite3_result_error(context, failure, -1);
    }
}

static gboolean write_bin(void *key, void *value G_GNUC_UNUSED, void *json)
{
    const bin *full = key;
    tmk_json_begin_object(json);
    tmk_json_key(json, "low");
    tmk_json_double(json, full->low);
    tmk_json_key(json, "high");
    tmk_json_double(json, full->high);
    tmk_json_key(json, "count");
    tmk_json_int(json, full->count);
    tmk_json_end_object(json);
    return FALSE;
}

void tmk_histogram_finish(sqlite3_context *context)
{
    histogram *state = sqlite3_aggregate_context(context, 0);
    tmk_json_writer json = {.out = g_string_new(NULL)};
    tmk_json_begin_array(&json);
    if (state != NULL && state->bins != NULL) {
        g_tree_foreach(state->bins, write_bin, &json);
        g_tree_unref(state->bins);
    }
    tmk_json_end_array(&json);
    sqlite3_result_text(context, g_string_free(json.out, FALSE), -1, g_free);
}
