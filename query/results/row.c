#include "query/results/row.h"

#include "base/json.h"

#include <inttypes.h>
#include <math.h>

const Telemark__V1__Value *tmk_row_value(const Telemark__V1__Row *row, size_t column)
{
    static const Telemark__V1__Value null = TELEMARK__V1__VALUE__INIT;
    return column < row->n_values ? row->values[column] : &null;
}

bool tmk_row_is_null(const Telemark__V1__Row *row, size_t column)
{
    return tmk_row_value(row, column)->kind_case == TELEMARK__V1__VALUE__KIND__NOT_SET;
}

int64_t tmk_row_int(const Telemark__V1__Row *row, size_t column)
{
    const Telemark__V1__Value *value = tmk_row_value(row, column);
    return value->kind_case == TELEMARK__V1__VALUE__KIND_INTEGER ? value->integer : 0;
}

double tmk_row_real(const Telemark__V1__Row *row, size_t column)
{
    const Telemark__V1__Value *value = tmk_row_value(row, column);
    if (value->kind_case == TELEMARK__V1__VALUE__KIND_INTEGER) {
        return (double)value->integer;
    }
    return value->kind_case == TELEMARK__V1__VALUE__KIND_REAL ? value->real : NAN;
}

const char *tmk_row_text(const Telemark__V1__Row *row, size_t column)
{
    const Telemark__V1__Value *value = tmk_row_value(row, column);
    if (value->kind_case == TELEMARK__V1__VALUE__KIND_RAW_TEXT) {
        /* The message has no NUL after it. Such text is rare, so a copy may stay for good. */
        g_autofree char *text = g_strndup((const char *)value->raw_text.data, value->raw_text.len);
        return g_intern_string(text != NULL ? text : "");
    }
    return value->kind_case == TELEMARK__V1__VALUE__KIND_TEXT ? value->text : "";
}

void tmk_value_append(GString *out, const Telemark__V1__Value *value)
{
    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    switch (value->kind_case) {
    case TELEMARK__V1__VALUE__KIND_INTEGER:
        g_string_append_len(out, buffer,
                            g_snprintf(buffer, sizeof buffer, "%" PRId64, value->integer));
        break;
    case TELEMARK__V1__VALUE__KIND_REAL:
        g_string_append(out, tmk_json_format_double(buffer, value->real));
        break;
    case TELEMARK__V1__VALUE__KIND_TEXT:
        g_string_append(out, value->text);
        break;
    case TELEMARK__V1__VALUE__KIND_RAW_TEXT:
        g_string_append_len(out, (const char *)value->raw_text.data, (gssize)value->raw_text.len);
        break;
    case TELEMARK__V1__VALUE__KIND_BLOB:
        g_string_append(out, "x'");
        for (size_t i = 0; i < value->blob.len; i++) {
            g_string_append_c(out, "0123456789abcdef"[value->blob.data[i] >> 4]);
            g_string_append_c(out, "0123456789abcdef"[value->blob.data[i] & 15]);
        }
        g_string_append_c(out, '\'');
        break;
    default:
        break;
    }
}

Telemark__V1__Row *tmk_row_copy(const Telemark__V1__Row *row, GError **error)
{
    return tmk_message_copy(&row->base, error);
}
