/* A fuzz target is one fuzz_target in a file of this folder, and one line in list.c.
 *
 * It runs in an empty folder of its own, which it may fill. One thread calls. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*start)(void); /* Calls fuzz_seed, and makes what `run` needs. Optional. */
    void (*run)(const uint8_t *data, size_t size);
    unsigned weight; /* Its share of the time. 0 means 1. */
} fuzz_target;

/* Ends with NULL. */
extern const fuzz_target *const fuzz_targets[];

/* Adds an input to start from. */
void fuzz_seed(const void *data, size_t size);
void fuzz_seed_bytes(GBytes *bytes);
void fuzz_seed_texts(const char *const *texts);
#define FUZZ_SEED_TEXTS(...) fuzz_seed_texts((const char *const[]){__VA_ARGS__, NULL})

/* For a target that starts with fuzz_take_byte. */
void fuzz_seed_after(uint8_t first, const void *data, size_t size);

/* 0 if there is none. */
uint8_t fuzz_take_byte(const uint8_t **data, size_t *size);

/* For an input of several pieces, each after its length. With none left, a piece is empty. */
void fuzz_add_piece(GByteArray *input, GBytes *piece);
GBytes *fuzz_take_piece(const uint8_t **data, size_t *size);

/* The input up to any NUL. The caller frees it. */
char *fuzz_text(const uint8_t *data, size_t size);

/* That text cut at form feeds into exactly `count` parts, of which the last may be empty. */
GStrv fuzz_parts(const uint8_t *data, size_t size, int count);

/* Replaces a file, and makes its folders. A negative `size` means up to the NUL. */
void fuzz_write(const char *path, const void *data, gssize size);

/* Closes a TCP socket so that its port is free at once. */
void fuzz_reset(int socket);

/* Gives `succeeded`, after checking that there is a message exactly if it is false. Clears it. */
static inline bool fuzz_outcome(bool succeeded, GError **error)
{
    g_assert(succeeded ? *error == NULL : *error != NULL && *(*error)->message != '\0');
    g_clear_error(error);
    return succeeded;
}

/* From now on every XXH3 checksum is 0, so that changed bytes reach the decoder behind it. */
void fuzz_blind_checksums(void);
