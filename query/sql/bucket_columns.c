#include "query/sql/bucket_columns.h"

enum {
    COUNT,
    LEAST,
    MOST,
    AVG,
    LAST,
    DELTA,
    RATE
};

static void give_sum(sqlite3_context *result, tmk_sum sum)
{
    if (sum.is_real || sum.integer > INT64_MAX || sum.integer < INT64_MIN) {
        sqlite3_result_double(result, tmk_sum_as_double(sum));
    } else {
        sqlite3_result_int64(result, (int64_t)sum.integer);
    }
}

void tmk_bucket_column(const tmk_bucket *bucket, int which, sqlite3_context *result)
{
    if (which == COUNT) {
        sqlite3_result_int64(result, bucket->count);
    } else if (which == LEAST || which == MOST) {
        give_sum(result, which == LEAST ? bucket->min : bucket->max);
    } else if (which == AVG) {
        sqlite3_result_double(result, tmk_sum_as_double(bucket->sum) / (double)bucket->count);
    } else if (which == LAST) {
        give_sum(result, bucket->last);
    } else if (which == DELTA && bucket->has_delta) {
        give_sum(result, bucket->delta);
    } else if (which == RATE && bucket->has_rate) {
        sqlite3_result_double(result, bucket->rate);
    }
}
