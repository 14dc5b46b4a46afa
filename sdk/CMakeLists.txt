# libtelemark. The project's own programs link tmk_sdk, the static library.
add_library(tmk_sdk STATIC handshake.c)
target_include_directories(tmk_sdk PUBLIC ${PROJECT_SOURCE_DIR} include)
