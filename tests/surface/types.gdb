# Prints the public functions, structs and constants of an object file, for tests/e2e/surface.py.
# A struct is pinned by its fields' order and types, which fix its layout on every architecture.
python
FIXED = {"tmk_arg", "tmk_site", "tmk_async_span"}  # A program's own memory, with no size field.

def members(name, struct):
    for place, field in enumerate(struct.fields(), 1):
        print(f"{name} {place}: {field.type} {field.name}")
        if field.type.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and not field.type.name:
            members(f"{name}.{field.name}", field.type)

table = gdb.lookup_global_symbol("exported_tmk_init").symtab
for symbol in [*table.global_block(), *table.static_block()]:
    name, kind = symbol.name, symbol.type.strip_typedefs()
    if name.startswith("exported_"):
        print(f"function {name.removeprefix('exported_')}: {kind.target()}")
    elif name.startswith("TMK_"):
        print(f"constant {name} = {int(symbol.value())}")
    elif name.startswith("tmk_") and kind.code == gdb.TYPE_CODE_STRUCT:
        members(f"struct {name}", kind)
        if name in FIXED:
            print(f"struct {name} ends after {len(kind.fields())}")
end
