/* Every virtual table. The other tables are views in storage/format.sql. */
#include "query/sql/table.h"

/* X(NAME) is tmk_table_NAME, of one of the files table_*.c. */
#define TABLES(X)                                                                                  \
    X(samples)                                                                                     \
    X(series)                                                                                      \
    X(series_stats)                                                                                \
    X(spans)                                                                                       \
    X(events)                                                                                      \
    X(entities)                                                                                    \
    X(labels)                                                                                      \
    X(links)                                                                                       \
    X(event_classes)                                                                               \
    X(flows)                                                                                       \
    X(sched)                                                                                       \
    X(threads)                                                                                     \
    X(span_time)                                                                                   \
    X(span_states)                                                                                 \
    X(bins)                                                                                        \
    X(span_stats)                                                                                  \
    X(critical_path)                                                                               \
    X(critical_path_stats)                                                                         \
    X(ancestors)                                                                                   \
    X(descendants)                                                                                 \
    X(why)                                                                                         \
    X(outliers)                                                                                    \
    X(changes)                                                                                     \
    X(compare)                                                                                     \
    X(caveats)                                                                                     \
    X(presentation)                                                                                \
    X(tiles)                                                                                       \
    X(tile_history)                                                                                \
    X(timelines)                                                                                   \
    X(sketch)                                                                                      \
    X(schema)

#define DECLARE(name) extern const tmk_table tmk_table_##name;
#define ADDRESS(name) &tmk_table_##name,
TABLES(DECLARE)
const tmk_table *const tmk_tables[] = {TABLES(ADDRESS) NULL};
