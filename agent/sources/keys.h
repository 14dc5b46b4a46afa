/* For sources whose files name each value: finds a source's fields by their keys.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/scan.h"

enum {
    TMK_KEYS_SLOTS = 256
};

typedef struct {
    const tmk_field *fields;
    uint8_t slots[TMK_KEYS_SLOTS]; /* A hash table of field indexes plus 1. */
} tmk_keys;

/* Borrows the fields, of which there may be up to half as many as slots. */
void tmk_keys_init(tmk_keys *keys, const tmk_field *fields, size_t field_count);

/* The index of the key's field, or -1. */
int tmk_keys_find(const tmk_keys *keys, tmk_word key);

/* Sets a cell from each line of "key value" or "key: value" that has a field. Gives how many. */
size_t tmk_keys_fill(const tmk_keys *keys, const char *text, tmk_tile *tile);

/* A source's `open` and `close`, if its whole state is a tmk_keys. */
bool tmk_keys_open(tmk_source_context *context, GError **error);
void tmk_keys_close(tmk_source_context *context);

/* The `read` of such a source, if it has one tile and one file. */
bool tmk_keys_read(tmk_source_context *context, tmk_reading *reading, const char *path,
                   GError **error);
