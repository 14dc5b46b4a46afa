# Language, warnings and sanitizers, the same for every target.
option(TMK_WERROR "Treat compiler warnings as errors" OFF)
set(TMK_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_COMPILE_OPTIONS_PIE ${CMAKE_C_COMPILE_OPTIONS_PIC}) # One precompiled header fits all.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE TMK_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 15)
  add_compile_options(-Wno-unused-variable) # It does not count g_autoptr's clean-up as a use.
endif()
add_link_options(LINKER:--as-needed)
if(TMK_WERROR)
  add_compile_options(-Werror)
endif()
if(TMK_SANITIZE)
  add_compile_options(-fsanitize=${TMK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TMK_SANITIZE})
endif()
