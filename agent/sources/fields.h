/* Short ways to write the common rows of a source's fields. Further members of tmk_field may follow
 * the help text: TMK_TOTAL("pgpgin", "paged_in", "bytes", "Read from disk", .scale = 1024). */
#pragma once

#include "agent/sources/source.h"

#define TMK_FIELD(kind_, key_, name_, unit_, help_, ...)                                           \
    {                                                                                              \
        .key = (key_), .stream.name = (name_), .stream.unit = (unit_), .stream.help = (help_),     \
        .stream.kind = (kind_), __VA_ARGS__                                                        \
    }

/* A cumulative stream, and a gauge. */
#define TMK_TOTAL(...) TMK_FIELD(TMK_CUMULATIVE, __VA_ARGS__)
#define TMK_LEVEL(...) TMK_FIELD(TMK_GAUGE, __VA_ARGS__)
