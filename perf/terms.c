#include "perf/terms.h"

#include "perf/names.h"

#include <math.h>
#include <string.h>

static const char *const config_words[] = {"config", "config1", "config2"};

typedef struct {
    const tmk_perf_kernel *kernel;
    const tmk_perf_pmu *pmu;
    tmk_perf_terms *terms;
    GPtrArray *unfilled; /* Terms that an alias leaves to the user, as "core=?". */
} term_parser;

void tmk_perf_terms_clear(tmk_perf_terms *terms)
{
    g_clear_pointer(&terms->name, g_free);
    g_clear_pointer(&terms->unit, g_free);
}

static int find_config_word(const char *name, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(config_words); i++) {
        if (strlen(config_words[i]) == length && strncmp(name, config_words[i], length) == 0) {
            return (int)i;
        }
    }
    return -1;
}

/* Such as "config:0-7,32-35". The caller frees it. */
static char *read_format(const term_parser *parser, const char *term)
{
    if (find_config_word(term, strlen(term)) >= 0) {
        return g_strconcat(term, ":0-63", NULL);
    }
    return tmk_perf_kernel_read(parser->kernel, TMK_PERF_DEVICES "/%s/format/%s", parser->pmu->name,
                                term);
}

/* Spreads the value's bits, lowest first, over the bits that the format lists. */
static bool place_bits(const term_parser *parser, const char *term, const char *format,
                       uint64_t value, GError **error)
{
    size_t word_length = strcspn(format, ":");
    int word = find_config_word(format, word_length);
    if (word < 0 || format[word_length] != ':') {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "term '%s' has the format '%s', which Telemark cannot set; leave it out",
                        term, format);
    }
    uint64_t *config = &parser->terms->config[word];
    unsigned width = 0;
    for (unsigned bit = 0; bit < 64; bit++) {
        /* Bits are listed as CPUs are. */
        if (tmk_perf_cpus_include(format + word_length + 1, bit)) {
            *config = (*config & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
            value >>= 1;
            width++;
        }
    }
    if (value != 0) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the value of '%s' is too large: it has %u bits", term, width);
    }
    return true;
}

static bool parse_value(const char *term, const char *text, uint64_t *value, GError **error)
{
    bool hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    guint64 parsed;
    if (!g_ascii_string_to_unsigned(text + (hex ? 2 : 0), hex ? 16 : 10, 0, UINT64_MAX, &parsed,
                                    NULL)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "'%s' is not a value for '%s'; give a number such as 60 or 0x3c", text,
                        term);
    }
    *value = parsed;
    return true;
}

static bool fail_unknown(const term_parser *parser, const char *term, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *formats = g_strdup_printf(TMK_PERF_DEVICES "/%s/format", parser->pmu->name);
    tmk_perf_kernel_list(parser->kernel, formats, known);
    tmk_perf_pmu_aliases(parser->kernel, parser->pmu, known);
    g_autofree char *mend = tmk_perf_suggest(term, known);
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "PMU '%s' has no term or event '%s'; %s",
                    parser->pmu->name, term, mend);
}

/* A term with no value is 1. */
static bool set_term(term_parser *parser, const char *term, const char *text, GError **error)
{
    g_autofree char *format = read_format(parser, term);
    if (format == NULL) {
        return fail_unknown(parser, term, error);
    }
    if (g_strcmp0(text, "?") == 0) {
        g_ptr_array_add(parser->unfilled, g_strdup(term));
        return true;
    }
    guint index;
    if (g_ptr_array_find_with_equal_func(parser->unfilled, term, g_str_equal, &index)) {
        g_ptr_array_remove_index(parser->unfilled, index);
    }
    uint64_t value = 1;
    return (text == NULL || parse_value(term, text, &value, error)) &&
           place_bits(parser, term, format, value, error);
}

/* Cuts "term = value" in place. Gives the value, or NULL. */
static char *split_term(char *term)
{
    char *value = strchr(term, '=');
    if (value != NULL) {
        *value++ = '\0';
        g_strstrip(value);
    }
    g_strstrip(term);
    return value;
}

static bool apply_alias(term_parser *parser, const char *alias, GError **error)
{
    g_autofree char *path =
        g_strdup_printf(TMK_PERF_DEVICES "/%s/events/%s", parser->pmu->name, alias);
    g_autofree char *text = tmk_perf_kernel_read(parser->kernel, "%s", path);
    if (text == NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "cannot read %s; give the event's terms",
                        path);
    }
    g_autofree char *snapshot = tmk_perf_kernel_read(parser->kernel, "%s.snapshot", path);
    if (g_strcmp0(snapshot, "1") == 0) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "it is a level, and only counts are stored; leave it out");
    }
    g_autofree char *scale = tmk_perf_kernel_read(parser->kernel, "%s.scale", path);
    double factor = scale != NULL ? g_ascii_strtod(scale, NULL) : 0;
    parser->terms->scale = isfinite(factor) && factor > 0 ? factor : 0;
    g_free(parser->terms->unit);
    parser->terms->unit = tmk_perf_kernel_read(parser->kernel, "%s.unit", path);

    g_auto(GStrv) parts = g_strsplit(text, ",", 0);
    for (char **part = parts; *part != NULL; part++) {
        const char *value = split_term(*part);
        if (!set_term(parser, *part, value, error)) {
            return false;
        }
    }
    return true;
}

static bool apply_term(term_parser *parser, char *text, GError **error)
{
    const char *value = split_term(text);
    g_autofree char *term = g_ascii_strdown(text, -1);
    if (value != NULL && strcmp(term, "name") == 0) {
        g_free(parser->terms->name);
        parser->terms->name = g_strdup(value);
        return true;
    }
    if (value == NULL) {
        g_autoptr(GPtrArray) aliases = g_ptr_array_new_with_free_func(g_free);
        tmk_perf_pmu_aliases(parser->kernel, parser->pmu, aliases);
        const char *alias = tmk_perf_find_name(aliases, term);
        if (alias != NULL) {
            return apply_alias(parser, alias, error);
        }
        if (tmk_perf_name_parse_raw(term, &parser->terms->config[0])) {
            return true;
        }
    }
    return set_term(parser, term, value, error);
}

bool tmk_perf_terms_parse(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu, const char *text,
                          tmk_perf_terms *terms, GError **error)
{
    g_autoptr(GPtrArray) unfilled = g_ptr_array_new_with_free_func(g_free);
    term_parser parser = {.kernel = kernel, .pmu = pmu, .terms = terms, .unfilled = unfilled};
    g_auto(GStrv) parts = g_strsplit(text, ",", 0);
    for (char **part = parts; *part != NULL; part++) {
        if (*g_strstrip(*part) != '\0' && !apply_term(&parser, *part, error)) {
            return false;
        }
    }
    if (unfilled->len > 0) {
        const char *term = unfilled->pdata[0];
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "it needs a value for '%s'; add %s=NUMBER",
                        term, term);
    }
    return true;
}
