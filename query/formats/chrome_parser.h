/* Turns the bytes of a Chrome JSON trace into packed events, which another thread can unpack.
 *
 * Threads: one at a time for a parser. */
#pragma once

#include "query/formats/chrome_scanner.h"

typedef struct tmk_chrome_parser tmk_chrome_parser;

/* Adds the number of strings in which something was replaced by U+FFFD to `mended`. */
tmk_chrome_parser *tmk_chrome_parser_new(uint64_t *mended);
void tmk_chrome_parser_free(tmk_chrome_parser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_chrome_parser, tmk_chrome_parser_free)

/* Appends to `events` those that end in these bytes, also when it then fails. */
bool tmk_chrome_parser_feed(tmk_chrome_parser *parser, const char *bytes, size_t size,
                            GString *events, GError **error);

/* How many bytes at the end could be the loose ending of a bare list. They are held back, for the
 * next feed or for the finish, which gets them with a NUL after. No event ends in them. */
size_t tmk_chrome_measure_tail(const char *bytes, size_t size);
bool tmk_chrome_parser_finish(tmk_chrome_parser *parser, const char *tail, size_t size,
                              GError **error);

enum {
    TMK_CHROME_MAX_TAIL_BYTES = 4096
};

/* Calls `visit` for each of the packed events. */
bool tmk_chrome_visit_packed(const GString *events, tmk_chrome_visitor visit, void *data,
                             GError **error);
