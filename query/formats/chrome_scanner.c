/* Parsing is about half of the work, so a second thread parses each piece of the file while the
 * caller's visits the events of the piece before. */
#include "query/formats/chrome_scanner.h"

#include "query/formats/chrome_parser.h"

#include <string.h>

enum {
    PIECE_BYTES = 12 << 20 /* About what fills a sorter, so that each takes as long to visit. */
};

typedef struct {
    tmk_chrome_parser *parser;
    char *bytes;
    size_t size, tail; /* The tail follows, and goes with the next piece. */
    bool is_last;
    GString *events;
    GError *failure;
} piece;

static void clear_piece(piece *self)
{
    g_free(self->bytes);
    g_string_free(self->events, TRUE);
    g_clear_error(&self->failure);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(piece, clear_piece)

static piece new_piece(tmk_chrome_parser *parser)
{
    return (piece){.parser = parser,
                   .bytes = g_malloc(TMK_CHROME_MAX_TAIL_BYTES + PIECE_BYTES + 1),
                   .events = g_string_new(NULL)};
}

static bool read_piece(tmk_input *input, piece *self, const piece *before, GError **error)
{
    size_t got;
    memcpy(self->bytes, before->bytes + before->size, before->tail);
    if (!tmk_input_read(input, self->bytes + before->tail, PIECE_BYTES, &got, error)) {
        return false;
    }
    self->is_last = got < PIECE_BYTES;
    self->tail = tmk_chrome_measure_tail(self->bytes, before->tail + got);
    self->size = before->tail + got - self->tail;
    self->bytes[self->size + self->tail] = '\0';
    return true;
}

static void *parse_piece(void *data)
{
    piece *self = data;
    if (tmk_chrome_parser_feed(self->parser, self->bytes, self->size,
                               g_string_truncate(self->events, 0), &self->failure) &&
        self->is_last) {
        tmk_chrome_parser_finish(self->parser, self->bytes + self->size, self->tail,
                                 &self->failure);
    }
    return NULL;
}

bool tmk_chrome_scan(tmk_input *input, tmk_chrome_visitor visit, void *data, uint64_t *mended,
                     GError **error)
{
    g_autoptr(tmk_chrome_parser) parser = tmk_chrome_parser_new(mended);
    g_auto(piece) even = new_piece(parser);
    g_auto(piece) odd = new_piece(parser);
    piece *parsed = &odd;
    piece *next = &even;
    if (!read_piece(input, next, parsed, error)) {
        return false;
    }
    do {
        GThread *thread = g_thread_try_new("parse", parse_piece, next, error);
        if (thread == NULL) {
            return false;
        }
        bool going = tmk_chrome_visit_packed(parsed->events, visit, data, error) &&
                     (next->is_last || read_piece(input, parsed, next, error));
        g_thread_join(thread);
        if (!going) {
            return false;
        }
        parsed = next;
        next = parsed == &even ? &odd : &even;
    } while (!parsed->is_last && parsed->failure == NULL);

    if (!tmk_chrome_visit_packed(parsed->events, visit, data, error)) {
        return false;
    }
    if (parsed->failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&parsed->failure));
        return false;
    }
    return true;
}
