/* Spaces and layouts: the descriptions that frames are read by.
 *
 * Both are immutable and reference-counted, so any thread may use them. */
#pragma once

#include "base/error.h"
#include "telemark/v1/space.pb-c.h"

#include <stdint.h>

typedef enum {
    TMK_GAUGE = TELEMARK__V1__STREAM_KIND__STREAM_KIND_GAUGE,
    TMK_CUMULATIVE = TELEMARK__V1__STREAM_KIND__STREAM_KIND_CUMULATIVE,
    TMK_DELTA = TELEMARK__V1__STREAM_KIND__STREAM_KIND_DELTA,
} tmk_stream_kind;

typedef struct {
    const char *name;
    const char *help; /* May be NULL when passed in, as may `unit`. */
    const char *unit; /* "ns", "bytes", "ratio", ...; empty for a plain count. */
    tmk_stream_kind kind;
    bool real;                                      /* Cells are doubles, not int64. */
    bool leads;                                     /* See space.proto. */
    const Telemark__V1__Presentation *presentation; /* Or NULL. */
} tmk_stream;

typedef struct tmk_space {
    const char *name;
    const char *help;
    const char *tile_title;
    const tmk_stream *streams;
    size_t stream_count;
    GBytes *packed; /* The Space message. */
    Telemark__V1__Space *message;
    struct tmk_space *original; /* Of one that is derived. */
} tmk_space;

typedef struct {
    tmk_space *space;
    char **tiles; /* NULL-terminated. */
    size_t tile_count;
    uint64_t hash; /* The layout's name: XXH3-64 of its packed bytes. */
} tmk_layout;

/* The constructors copy their arguments, and fail with TMK_INVALID_ARGUMENT for names that repeat
 * or anything past schema/limits.h. */
tmk_space *tmk_space_new(const char *name, const char *help, const char *tile_title,
                         const tmk_stream *streams, size_t stream_count, GError **error);
tmk_space *tmk_space_unpack(const uint8_t *data, size_t size, GError **error);

/* The same space with other streams, for use in memory alone: `packed` and `message` are still the
 * original's. Takes the array, whose texts must be the original's too. */
tmk_space *tmk_space_derive(const tmk_space *space, tmk_stream *streams, size_t stream_count);

tmk_space *tmk_space_ref(tmk_space *space);
void tmk_space_unref(tmk_space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_space, tmk_space_unref)

/* "space.stream". The caller frees it. */
char *tmk_space_counter_name(const tmk_space *space, size_t stream);

/* "gauge", "cumulative" or "delta". */
const char *tmk_stream_kind_name(tmk_stream_kind kind);

/* A space with one tile names it "". */
tmk_layout *tmk_layout_new(tmk_space *space, const char *const *tiles, size_t tile_count,
                           GError **error);
tmk_layout *tmk_layout_unpack(const uint8_t *data, size_t size, GError **error);
tmk_layout *tmk_layout_ref(tmk_layout *layout);
void tmk_layout_unref(tmk_layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_layout, tmk_layout_unref)

/* The Layout message of one that tmk_layout_new made. The caller owns it. */
GBytes *tmk_layout_pack(const tmk_layout *layout);
