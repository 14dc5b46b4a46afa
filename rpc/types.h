/* A catalog's types, for the code that walks them. Every name that a field mentions is present, is
 * of the right kind and is safe to print, and a map's entry has a key and a value. */
#pragma once

#include "rpc/catalog.h"
#include "tmk/rpc/v1/descriptor.pb-c.h"

typedef Tmk__Rpc__V1__Type tmk_rpc_type;
typedef Tmk__Rpc__V1__Field tmk_rpc_field;
typedef Tmk__Rpc__V1__Enum tmk_rpc_enum;

typedef enum {
    TMK_WIRE_VARINT = 0,
    TMK_WIRE_FIXED64 = 1,
    TMK_WIRE_SIZED = 2,
    TMK_WIRE_FIXED32 = 5,
} tmk_wire_type;

typedef enum {
    TMK_SORT_SIGNED,
    TMK_SORT_UNSIGNED,
    TMK_SORT_REAL,
    TMK_SORT_BOOL,
    TMK_SORT_ENUM,
    TMK_SORT_STRING,
    TMK_SORT_BYTES,
    TMK_SORT_MESSAGE,
} tmk_rpc_sort;

/* One of protobuf's field types. */
typedef struct {
    const char *name;
    tmk_rpc_sort sort;
    tmk_wire_type wire;
    int bits;
    bool zigzag;
} tmk_rpc_kind;

/* NULL for a group, which no catalog holds. */
const tmk_rpc_kind *tmk_rpc_field_kind(const tmk_rpc_field *field);
bool tmk_rpc_field_is_repeated(const tmk_rpc_field *field);

/* The index of its oneof, or -1. */
int tmk_rpc_field_oneof(const tmk_rpc_field *field);

/* The type of its entries, or NULL if it is not a map. */
const tmk_rpc_type *tmk_rpc_field_map(const tmk_rpc_catalog *catalog, const tmk_rpc_field *field);

/* By full name, with or without the leading dot. NULL if there is none. */
const tmk_rpc_type *tmk_rpc_catalog_type(const tmk_rpc_catalog *catalog, const char *name);
const tmk_rpc_enum *tmk_rpc_catalog_enum(const tmk_rpc_catalog *catalog, const char *name);

/* For a name that came from outside the catalog. */
const tmk_rpc_type *tmk_rpc_catalog_require(const tmk_rpc_catalog *catalog, const char *name,
                                            GError **error);
