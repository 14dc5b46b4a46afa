#include "query/sql/percentile.h"

#include <glib.h>
#include <math.h>

/* The values are in SQLite's memory, so that too many of them fail the query and nothing else. */
typedef struct {
    double *values;
    size_t count, capacity;
    double percent;
} percentile_state;

void tmk_percentile_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc;
    double percent = sqlite3_value_double(argv[1]);
    if (sqlite3_value_numeric_type(argv[1]) > SQLITE_FLOAT || percent < 0 || percent > 100) {
        sqlite3_result_error(
            context, "percentile: give a number from 0 to 100, as in percentile(dur, 99)", -1);
        return;
    }
    int type = sqlite3_value_numeric_type(argv[0]);
    if (type == SQLITE_NULL) {
        return;
    }
    if (type > SQLITE_FLOAT) {
        sqlite3_result_error(context, "percentile: its first argument must be a number", -1);
        return;
    }
    percentile_state *state = sqlite3_aggregate_context(context, sizeof *state);
    if (state != NULL && state->count == state->capacity) {
        size_t capacity = 2 * state->capacity + 16;
        double *values = sqlite3_realloc64(state->values, capacity * sizeof *values);
        if (values != NULL) {
            state->values = values;
            state->capacity = capacity;
        }
    }
    if (state == NULL || state->count == state->capacity) {
        sqlite3_result_error_nomem(context);
        return;
    }
    state->values[state->count++] = sqlite3_value_double(argv[0]);
    state->percent = percent;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void tmk_percentile_finish(sqlite3_context *context)
{
    percentile_state *state = sqlite3_aggregate_context(context, 0);
    if (state == NULL || state->count == 0) {
        return;
    }
    qsort(state->values, state->count, sizeof *state->values, ascending);
    double position = state->percent * (double)(state->count - 1) / 100;
    double below = state->values[(size_t)floor(position)];
    double above = state->values[MIN((size_t)ceil(position), state->count - 1)];
    double share = position - floor(position);
    double distance = above - below;
    if (below == above) {
        sqlite3_result_double(context, below);
    } else if (isfinite(distance)) {
        sqlite3_result_double(context, below + share * distance);
    } else {
        sqlite3_result_double(context, below * (1 - share) + above * share);
    }
    sqlite3_free(state->values);
}
