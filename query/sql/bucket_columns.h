/* The columns that `series` and `series_stats` share, in this order from some column on. */
#pragma once

#include "query/sql/table.h"
#include "storage/bucket.h"

enum {
    TMK_BUCKET_COLUMN_COUNT = 7
};

#define TMK_BUCKET_COLUMNS                                                                         \
    {.name = "count", .type = TMK_SQL_INT}, {.name = "min", .type = TMK_SQL_QUANTITY},             \
        {.name = "max", .type = TMK_SQL_QUANTITY}, {.name = "avg", .type = TMK_SQL_QUANTITY},      \
        {.name = "last", .type = TMK_SQL_QUANTITY}, {.name = "delta", .type = TMK_SQL_QUANTITY},   \
    {                                                                                              \
        .name = "rate", .type = TMK_SQL_RATE                                                       \
    }

/* `which` counts from the first of them. The bucket is closed. */
void tmk_bucket_column(const tmk_bucket *bucket, int which, sqlite3_context *result);
