/* The tracks of one host in a sketch. What is at least a column wide is kept as it is, and the rest
 * is counted in the column where it starts. */
#pragma once

#include "query/view/sketch.h"

typedef struct tmk_bands tmk_bands;
typedef struct tmk_band tmk_band;

tmk_bands *tmk_bands_new(tmk_range range, size_t columns);
void tmk_bands_free(tmk_bands *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_bands, tmk_bands_free)

/* Makes it if it is new, or gives that of TMK_ON_OTHERS if there are too many. Names, here and in
 * strokes, are borrowed, and equal ones are one pointer. */
tmk_band *tmk_bands_find(tmk_bands *tracks, tmk_track_key key);

/* One thing, which overlaps the range. */
void tmk_bands_add(const tmk_bands *tracks, tmk_band *track, const tmk_stroke *stroke);

/* Several, taken to lie evenly over the stroke's time. */
void tmk_bands_spread(const tmk_bands *tracks, tmk_band *track, const tmk_stroke *stroke);

typedef void (*tmk_stroke_visitor)(const tmk_track_key *track, const tmk_stroke *stroke,
                                   void *data);

/* Gives each stroke a depth, and visits it. */
void tmk_bands_finish(tmk_bands *tracks, tmk_stroke_visitor visit, void *data);
