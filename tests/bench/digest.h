/* A count and a checksum of samples that does not depend on their order. If what was sent and what
 * is read back have the same digest, they are the same samples, bit for bit. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

typedef struct {
    uint64_t samples, checksum;
} sample_digest;

static inline uint64_t digest_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static inline uint64_t digest_series(const char *name, const char *tile)
{
    return digest_text(tile, digest_text(name, 0));
}

/* `host` is digest_text of its name with seed 0, and `series` is from digest_series. */
static inline void digest_add(sample_digest *digest, uint64_t host, uint64_t series, int64_t ts,
                              double value)
{
    uint64_t sample[] = {host, series, (uint64_t)ts, 0};
    memcpy(&sample[3], &value, sizeof value);
    digest->samples++;
    digest->checksum += XXH3_64bits(sample, sizeof sample);
}

/* As members of a JSON object. */
static inline void digest_print(const sample_digest *digest)
{
    printf("\"samples\": %" PRIu64 ", \"checksum\": \"%016" PRIx64 "\"", digest->samples,
           digest->checksum);
}
