#include "rpc/types.h"

enum {
    LABEL_REPEATED = 3
};

/* By the numbers of google.protobuf.FieldDescriptorProto.Type. */
static const tmk_rpc_kind kinds[] = {
    [1] = {"double", TMK_SORT_REAL, TMK_WIRE_FIXED64, 64, false},
    [2] = {"float", TMK_SORT_REAL, TMK_WIRE_FIXED32, 32, false},
    [3] = {"int64", TMK_SORT_SIGNED, TMK_WIRE_VARINT, 64, false},
    [4] = {"uint64", TMK_SORT_UNSIGNED, TMK_WIRE_VARINT, 64, false},
    [5] = {"int32", TMK_SORT_SIGNED, TMK_WIRE_VARINT, 32, false},
    [6] = {"fixed64", TMK_SORT_UNSIGNED, TMK_WIRE_FIXED64, 64, false},
    [7] = {"fixed32", TMK_SORT_UNSIGNED, TMK_WIRE_FIXED32, 32, false},
    [8] = {"bool", TMK_SORT_BOOL, TMK_WIRE_VARINT, 64, false},
    [9] = {"string", TMK_SORT_STRING, TMK_WIRE_SIZED, 0, false},
    [11] = {"message", TMK_SORT_MESSAGE, TMK_WIRE_SIZED, 0, false},
    [12] = {"bytes", TMK_SORT_BYTES, TMK_WIRE_SIZED, 0, false},
    [13] = {"uint32", TMK_SORT_UNSIGNED, TMK_WIRE_VARINT, 32, false},
    [14] = {"enum", TMK_SORT_ENUM, TMK_WIRE_VARINT, 32, false},
    [15] = {"sfixed32", TMK_SORT_SIGNED, TMK_WIRE_FIXED32, 32, false},
    [16] = {"sfixed64", TMK_SORT_SIGNED, TMK_WIRE_FIXED64, 64, false},
    [17] = {"sint32", TMK_SORT_SIGNED, TMK_WIRE_VARINT, 32, true},
    [18] = {"sint64", TMK_SORT_SIGNED, TMK_WIRE_VARINT, 64, true},
};

const tmk_rpc_kind *tmk_rpc_field_kind(const tmk_rpc_field *field)
{
    size_t index = (size_t)field->type;
    return index < G_N_ELEMENTS(kinds) && kinds[index].name != NULL ? &kinds[index] : NULL;
}

bool tmk_rpc_field_is_repeated(const tmk_rpc_field *field)
{
    return field->label == LABEL_REPEATED;
}

int tmk_rpc_field_oneof(const tmk_rpc_field *field)
{
    return field->membership_case == TMK__RPC__V1__FIELD__MEMBERSHIP_ONEOF_INDEX
               ? field->oneof_index
               : -1;
}

const tmk_rpc_type *tmk_rpc_field_map(const tmk_rpc_catalog *catalog, const tmk_rpc_field *field)
{
    const tmk_rpc_type *entry =
        tmk_rpc_field_is_repeated(field) && tmk_rpc_field_kind(field)->sort == TMK_SORT_MESSAGE
            ? tmk_rpc_catalog_type(catalog, field->type_name)
            : NULL;
    return entry != NULL && entry->options != NULL && entry->options->map_entry ? entry : NULL;
}

const tmk_rpc_type *tmk_rpc_catalog_require(const tmk_rpc_catalog *catalog, const char *name,
                                            GError **error)
{
    const tmk_rpc_type *type = tmk_rpc_catalog_type(catalog, name);
    if (type == NULL) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT, "there is no message type %s", name);
    }
    return type;
}
