/* Writes a method and its types back as .proto text. */
#include "rpc/types.h"

typedef struct {
    const tmk_rpc_catalog *catalog;
    GString *out;
    GPtrArray *names; /* Of the types met so far. Each is written in its turn. */
} describer;

static const char *mention(describer *self, const char *name)
{
    name += *name == '.';
    if (!g_ptr_array_find_with_equal_func(self->names, name, g_str_equal, NULL)) {
        g_ptr_array_add(self->names, (char *)name);
    }
    return name;
}

static const char *type_of(describer *self, const tmk_rpc_field *field)
{
    const tmk_rpc_kind *kind = tmk_rpc_field_kind(field);
    bool named = kind->sort == TMK_SORT_MESSAGE || kind->sort == TMK_SORT_ENUM;
    return named ? mention(self, field->type_name) : kind->name;
}

static void write_field(describer *self, const tmk_rpc_field *field, const char *indent)
{
    const tmk_rpc_type *entry = tmk_rpc_field_map(self->catalog, field);
    g_string_append(self->out, indent);
    if (entry != NULL) {
        g_string_append_printf(self->out, "map<%s, %s>", type_of(self, entry->fields[0]),
                               type_of(self, entry->fields[1]));
    } else {
        g_string_append_printf(self->out, "%s%s",
                               tmk_rpc_field_is_repeated(field) ? "repeated " : "",
                               type_of(self, field));
    }
    g_string_append_printf(self->out, " %s = %d;\n", field->name, field->number);
}

/* The members of a oneof are always next to each other. */
static void write_fields(describer *self, const tmk_rpc_type *type)
{
    for (size_t i = 0; i < type->n_fields; i++) {
        int oneof = tmk_rpc_field_oneof(type->fields[i]);
        if (oneof >= 0 && (i == 0 || tmk_rpc_field_oneof(type->fields[i - 1]) != oneof)) {
            g_string_append_printf(self->out, "  oneof %s {\n", type->oneofs[oneof]->name);
        }
        write_field(self, type->fields[i], oneof >= 0 ? "    " : "  ");
        if (oneof >= 0 &&
            (i + 1 == type->n_fields || tmk_rpc_field_oneof(type->fields[i + 1]) != oneof)) {
            g_string_append(self->out, "  }\n");
        }
    }
}

static void write_type(describer *self, const char *name)
{
    const tmk_rpc_type *type = tmk_rpc_catalog_type(self->catalog, name);
    g_string_append_printf(self->out, "\n%s %s {\n", type != NULL ? "message" : "enum", name);
    if (type != NULL) {
        write_fields(self, type);
    } else {
        const tmk_rpc_enum *choices = tmk_rpc_catalog_enum(self->catalog, name);
        for (size_t i = 0; i < choices->n_values; i++) {
            g_string_append_printf(self->out, "  %s = %d;\n", choices->values[i]->name,
                                   choices->values[i]->number);
        }
    }
    g_string_append(self->out, "}\n");
}

char *tmk_rpc_catalog_describe(const tmk_rpc_catalog *catalog, const tmk_rpc_signature *method)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    describer self = {.catalog = catalog, .out = g_string_new(""), .names = names};
    mention(&self, method->input);
    mention(&self, method->output);
    g_string_append_printf(self.out, "rpc %s(%s) returns (%s%s);\n", method->name, method->input,
                           method->streaming ? "stream " : "", method->output);
    for (unsigned i = 0; i < names->len; i++) {
        write_type(&self, names->pdata[i]);
    }
    return g_string_free(self.out, false);
}
