/* The JSON reader, whole and in pieces, and the writer's strings. */
#include "tests/fuzz/fuzz.h"

#include "base/json.h"

static void start(void)
{
    FUZZ_SEED_TEXTS("{\"a\":[1,-2.5e3,true,false,null],\"b\":{\"c\":\"\\u00e9\\ud83d\\ude00\\n\"}}",
                    "\xef\xbb\xbf[[[\"\xc3\xa9\\u0000\"]]]");
}

static bool note(tmk_json_kind kind, const char *text, size_t size, void *tokens,
                 G_GNUC_UNUSED GError **error)
{
    g_string_append_c(tokens, (char)('A' + kind));
    if (size > 0) {
        g_string_append_len(tokens, text, (gssize)size);
    }
    return true;
}

/* The tokens, or NULL if the document is refused. */
static GString *read_in_pieces(const uint8_t *data, size_t size, size_t piece, bool mend)
{
    g_autoptr(GString) tokens = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    uint64_t mended = 0;
    g_autoptr(tmk_json_reader) reader = tmk_json_reader_new(note, tokens);
    if (mend) {
        tmk_json_reader_mend_text(reader, &mended);
    }
    bool read = true;
    for (size_t at = 0; read && at < size; at += piece) {
        read = tmk_json_reader_feed(reader, (const char *)data + at, MIN(piece, size - at), &error);
    }
    if (!fuzz_outcome(read && tmk_json_reader_finish(reader, &error), &error)) {
        return NULL;
    }
    for (size_t i = 0; i < tokens->len; i++) { /* GLib takes a NUL for invalid. */
        tokens->str[i] = tokens->str[i] != '\0' ? tokens->str[i] : '0';
    }
    g_assert(g_utf8_validate(tokens->str, -1, NULL));
    return g_steal_pointer(&tokens);
}

static void run(const uint8_t *data, size_t size)
{
    for (int mend = 0; mend < 2; mend++) {
        g_autoptr(GString) whole = read_in_pieces(data, size, size, mend);
        g_autoptr(GString) cut = read_in_pieces(data, size, 1 + size / 16, mend);
        g_assert(whole == NULL ? cut == NULL : cut != NULL && g_string_equal(whole, cut));
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_json) tree = tmk_json_parse((const char *)data, (gssize)size, &error);
    fuzz_outcome(tree != NULL, &error);

    g_autoptr(GString) written = g_string_new(NULL);
    tmk_json_string_sized(&(tmk_json_writer){.out = written}, (const char *)data, size);
    g_autoptr(tmk_json) string = tmk_json_parse(written->str, (gssize)written->len, NULL);
    g_assert(string != NULL && string->kind == TMK_JSON_STRING);
    g_assert(!g_utf8_validate_len((const char *)data, size, NULL) ||
             (string->size == size && memcmp(string->text, data, size) == 0));
}

const fuzz_target fuzz_json = {.name = "json", .start = start, .run = run};
