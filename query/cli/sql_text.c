#include "query/cli/sql_text.h"

#include "base/text.h"
#include "query/results/row.h"

static bool is_printable(const char *text)
{
    for (const char *at = text; *at != '\0'; at = g_utf8_next_char(at)) {
        if (tmk_steers_terminal(g_utf8_get_char(at))) {
            return false;
        }
    }
    return true;
}

static void append_text(GString *out, const Telemark__V1__Value *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_value_append(text, value);
    if (value->kind_case == TELEMARK__V1__VALUE__KIND_TEXT && is_printable(text->str)) {
        g_string_replace(text, "'", "''", 0);
        g_string_append_printf(out, "'%s'", text->str);
        return;
    }
    g_string_append(out, "CAST(x'");
    for (size_t i = 0; i < text->len; i++) {
        g_string_append_printf(out, "%02x", (guchar)text->str[i]);
    }
    g_string_append(out, "' AS TEXT)");
}

static void append_value(GString *out, const Telemark__V1__Value *value)
{
    switch (value->kind_case) {
    case TELEMARK__V1__VALUE__KIND__NOT_SET:
        g_string_append(out, "NULL");
        break;
    case TELEMARK__V1__VALUE__KIND_TEXT:
    case TELEMARK__V1__VALUE__KIND_RAW_TEXT:
        append_text(out, value);
        break;
    default:
        /* Two minus signs would start a comment. */
        g_string_append(out, g_str_has_suffix(out->str, "-") ? " " : "");
        tmk_value_append(out, value);
    }
}

void tmk_sql_append_inlined(GString *out, const tmk_sql *sql)
{
    char quote = '\0';
    for (const char *at = sql->text; *at != '\0';) {
        if (quote == '\0' && *at == '?') {
            char *end;
            uint64_t number = g_ascii_strtoull(at + 1, &end, 10);
            g_assert(number >= 1 && number <= TMK_SQL_MAX_PARAMETERS);
            append_value(out, &sql->parameters[number - 1]);
            at = end;
            continue;
        }
        if (*at == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*at == '\'' || *at == '"')) {
            quote = *at;
        }
        g_string_append_c(out, *at++);
    }
}
