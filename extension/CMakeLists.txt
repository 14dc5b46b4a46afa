# The loadable SQLite extension. It takes the libraries' files and not their targets, so as to link no
# SQLite: it must use the one that has loaded it.
set(parts tmk_sql tmk_view tmk_analysis tmk_storage tmk_format_sql tmk_migration tmk_schema
  tmk_schema_proto tmk_base)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)

add_library(telemark_sqlite MODULE extension.c routines.c)
add_dependencies(telemark_sqlite ${parts})
set_target_properties(telemark_sqlite PROPERTIES TMK_USES "${parts}") # For the check of the layers.
target_include_directories(telemark_sqlite PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(telemark_sqlite SYSTEM PRIVATE ${TMK_GENERATED} ${sqlite_INCLUDE_DIRS})
target_link_libraries(telemark_sqlite PRIVATE
  ${archives} PkgConfig::glib PkgConfig::protobuf_c PkgConfig::yajl PkgConfig::zstd PkgConfig::xxhash m)
# GLib cannot be unloaded.
target_link_options(telemark_sqlite PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
if(NOT TMK_SANITIZE)
  target_link_options(telemark_sqlite PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(telemark_sqlite PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS telemark_sqlite LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
