#include "base/text.h"

#include <stdint.h>
#include <string.h>

enum {
    MAX_SUGGESTED_BYTES = 255,
    MIN_PART_BYTES = 3
};

/* Edits from `word` to all of `candidate`, and to whichever beginning of it is nearest. */
typedef struct {
    size_t whole;
    size_t prefix;
} distance;

static distance measure(const char *word, size_t word_size, const char *candidate, size_t size)
{
    size_t rows[3][MAX_SUGGESTED_BYTES + 1] = {0};
    for (size_t j = 0; j <= size; j++) {
        rows[0][j] = j;
    }
    for (size_t i = 1; i <= word_size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= size; j++) {
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + (word[i - 1] != candidate[j - 1]));
            if (i > 1 && j > 1 && word[i - 1] == candidate[j - 2] &&
                word[i - 2] == candidate[j - 1]) {
                row[j] = MIN(row[j], two_above[j - 2] + 1);
            }
        }
    }
    const size_t *last = rows[word_size % 3];
    distance result = {last[size], last[size]};
    for (size_t j = 0; j < size; j++) {
        result.prefix = MIN(result.prefix, last[j]);
    }
    return result;
}

/* Lower is nearer; SIZE_MAX is not near. Both are in lower case. */
static size_t remoteness(const char *word, const char *candidate)
{
    size_t word_size = strlen(word);
    size_t size = strlen(candidate);
    if (word_size == 0 || MAX(word_size, size) > MAX_SUGGESTED_BYTES) {
        return SIZE_MAX;
    }
    distance edits = measure(word, word_size, candidate, size);
    size_t half_edits = SIZE_MAX;
    if (edits.whole <= MIN(3, (MAX(word_size, size) + 1) / 3)) {
        half_edits = 2 * edits.whole;
    }
    /* Leaving off an end, or adding one, counts as an edit and a half. */
    if (MIN(word_size, size) >= MIN_PART_BYTES) {
        if (g_str_has_suffix(candidate, word) || g_str_has_prefix(word, candidate)) {
            half_edits = MIN(half_edits, 3);
        } else if (edits.prefix <= MIN(2, word_size / 5)) {
            half_edits = MIN(half_edits, 2 * edits.prefix + 3);
        }
    }
    return half_edits == SIZE_MAX ? SIZE_MAX : half_edits * (MAX_SUGGESTED_BYTES + 1) + edits.whole;
}

char *tmk_suggest(const char *word, const char *const *candidates)
{
    g_autofree char *folded_word = g_ascii_strdown(word, -1);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (; *candidates != NULL; candidates++) {
        g_autofree char *folded = g_ascii_strdown(*candidates, -1);
        size_t score = remoteness(folded_word, folded);
        if (score < least) {
            least = score;
            nearest = *candidates;
        }
    }
    return g_strdup(nearest);
}

char *tmk_did_you_mean(const char *word, const char *const *candidates)
{
    g_autofree char *nearest = tmk_suggest(word, candidates);
    return nearest != NULL ? g_strdup_printf("; did you mean '%s'?", nearest) : g_strdup("");
}

bool tmk_steers_terminal(gunichar character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) || character == 0x61c ||
           character == 0x200e || character == 0x200f ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void append_escaped(GString *out, gunichar character)
{
    if (character == '\n') {
        g_string_append(out, "\\n");
    } else if (character == '\t') {
        g_string_append(out, "\\t");
    } else if (character == '\r') {
        g_string_append(out, "\\r");
    } else if (character < 0x80) {
        g_string_append_printf(out, "\\x%02x", character);
    } else {
        g_string_append_printf(out, "\\u%04x", character);
    }
}

char *tmk_text_for_terminal(const char *bytes, gssize size)
{
    size_t left = size < 0 ? strlen(bytes) : (size_t)size;
    GString *out = g_string_sized_new(left);
    while (left > 0) {
        guchar first = (guchar)*bytes;
        gunichar character = first < 0x80 ? first : g_utf8_get_char_validated(bytes, (gssize)left);
        size_t width = 1;
        if (!g_unichar_validate(character)) {
            g_string_append_printf(out, "\\x%02x", first);
        } else {
            width = (size_t)g_utf8_skip[first];
            if (tmk_steers_terminal(character)) {
                append_escaped(out, character);
            } else {
                g_string_append_len(out, bytes, (gssize)width);
            }
        }
        bytes += width;
        left -= width;
    }
    return g_string_free(out, FALSE);
}

/* Steps over one character, or over one byte that begins none. */
static gunichar take_character(const char **text)
{
    guchar first = (guchar)(*text)[0];
    gunichar character = g_utf8_get_char_validated(*text, -1);
    bool valid = g_unichar_validate(character);
    *text += valid ? g_utf8_skip[first] : 1;
    return valid ? character : 0xdc00U + first;
}

/* `pattern` is just past a '['. Gives what follows the set if it holds `character`, or NULL. */
static const char *match_set(const char *pattern, gunichar character)
{
    bool negated = *pattern == '^' || *pattern == '!';
    pattern += negated;
    bool found = false;
    for (bool first = true; first || *pattern != ']'; first = false) {
        if (*pattern == '\0') {
            return NULL;
        }
        gunichar low = take_character(&pattern);
        gunichar high = low;
        if (pattern[0] == '-' && pattern[1] != ']' && pattern[1] != '\0') {
            pattern++;
            high = take_character(&pattern);
        }
        found = found || (character >= low && character <= high);
    }
    return found != negated ? pattern + 1 : NULL;
}

static const char *match_one(const char *pattern, gunichar character)
{
    switch (*pattern) {
    case '\0':
        return NULL;
    case '?':
        return pattern + 1;
    case '[':
        return match_set(pattern + 1, character);
    default:
        return take_character(&pattern) == character ? pattern : NULL;
    }
}

/* Not fnmatch, whose ranges and characters depend on the locale. Only the last star is ever
 * retried, so no pattern takes more than its length times the text's. */
bool tmk_glob_match(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text != '\0') {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
            continue;
        }
        pattern = match_one(pattern, take_character(&text));
        if (pattern == NULL) {
            if (after_star == NULL) {
                return false;
            }
            take_character(&retry);
            pattern = after_star;
            text = retry;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool tmk_is_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

char *tmk_text_for_shell(const char *text)
{
    bool is_plain = text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/.:_+-")] == '\0';
    return is_plain ? g_strdup(text) : g_shell_quote(text);
}
