/* A little valid data of every kind, for seeds. The caller owns every result. */
#pragma once

#include "agent/sources/sampler.h"
#include "schema/frame.h"
#include "schema/message.h"
#include "schema/timeline.h"

/* The space `s`, with two tiles and the streams `total`, `level` and `change`. */
tmk_layout *sample_layout(void);
GBytes *sample_frames(void);

/* It has rows in every table. */
GBytes *sample_timeline(void);

/* Of the host `h`. */
GBytes *sample_batch(uint64_t sequence, bool frames, bool timeline);

/* A PublishRequest with that batch. */
GBytes *sample_request(uint64_t sequence, bool frames, bool timeline);

/* A request of OTLP, in JSON and packed. */
extern const char sample_otlp[];
GBytes *sample_otlp_packed(void);

/* Checks that what a reader has made would pass the collector's decoder. */
void sample_check_block(const tmk_timeline *block);
void sample_check_frames(GBytes *frames, const GPtrArray *layouts);
void sample_check_frame(const tmk_frame *frame, void *unused);

/* Takes one reading, and checks its frame, its events and its status likewise. */
void sample_read(tmk_sampler *sampler, int64_t now_ns);
