# Writes the files INPUTS as the list SYMBOL in OUTPUT.c, and declares it in OUTPUT.h.
file(WRITE ${OUTPUT}.h "#pragma once\n#include <stddef.h>\n#include <stdint.h>\n"
     "typedef struct { const char *name; const uint8_t *bytes; size_t size; } tmk_embedded_file;\n"
     "extern const tmk_embedded_file ${SYMBOL}[];\n")
file(WRITE ${OUTPUT}.c "#include \"${OUTPUT}.h\"\nconst tmk_embedded_file ${SYMBOL}[] = {\n")
foreach(input ${INPUTS})
  cmake_path(GET input FILENAME name)
  file(SIZE ${input} size)
  file(READ ${input} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  file(APPEND ${OUTPUT}.c "{\"${name}\", (const uint8_t[]){${bytes}}, ${size}},\n")
endforeach()
file(APPEND ${OUTPUT}.c "{0}};\n")
