# Writes the bytes of INPUT as the array SYMBOL in OUTPUT.c, and declares it in OUTPUT.h.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT}.h "#pragma once\n#include <stddef.h>\n#include <stdint.h>\n"
     "extern const uint8_t ${SYMBOL}[];\nextern const size_t ${SYMBOL}_size;\n")
file(WRITE ${OUTPUT}.c "#include \"${OUTPUT}.h\"\nconst uint8_t ${SYMBOL}[] = {${bytes}};\n"
     "const size_t ${SYMBOL}_size = sizeof ${SYMBOL};\n")
