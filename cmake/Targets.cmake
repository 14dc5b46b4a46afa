# How libraries, programs and .proto files become targets.
set(TMK_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${TMK_GENERATED})

# Parsing GLib's header is a third of the work on a typical file, so it is done once.
file(CONFIGURE OUTPUT ${TMK_GENERATED}/precompiled.c CONTENT "")
add_library(tmk_precompiled OBJECT ${TMK_GENERATED}/precompiled.c)
target_link_libraries(tmk_precompiled PRIVATE PkgConfig::glib)
target_precompile_headers(tmk_precompiled PRIVATE <glib.h>)

# tmk_precompile(TARGET): for a target whose files all include GLib.
function(tmk_precompile name)
  target_link_libraries(${name} PRIVATE PkgConfig::glib)
  target_precompile_headers(${name} REUSE_FROM tmk_precompiled)
endfunction()

# tmk_claim(FILE...): keeps the files out of the folder's own library.
function(tmk_claim)
  foreach(file ${ARGN})
    cmake_path(ABSOLUTE_PATH file)
    set_property(GLOBAL APPEND PROPERTY TMK_CLAIMED ${file})
  endforeach()
endfunction()

# tmk_library(NAME [SOURCES ...] USES ...): a static library. Without SOURCES it is the folder's own:
# every .c file in or below the folder that no earlier target has taken.
function(tmk_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.c)
    get_property(claimed GLOBAL PROPERTY TMK_CLAIMED)
    list(REMOVE_ITEM arg_SOURCES ${claimed})
  endif()
  tmk_claim(${arg_SOURCES})
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  tmk_precompile(${name})
endfunction()

# tmk_program(NAME SOURCES ... USES ...): a program that users run, left in bin/ and installed.
function(tmk_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  tmk_claim(${arg_SOURCES})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${name})
endfunction()

# tmk_proto(NAME ROOT dir FILES ...): a library of the C code for FILES, which are relative to ROOT.
# It also holds their FileDescriptorSet, for reflection and JSON: "NAME.h" declares
# NAME_descriptors and NAME_descriptors_size.
function(tmk_proto name)
  cmake_parse_arguments(arg "" "ROOT" "FILES" ${ARGN})
  cmake_path(ABSOLUTE_PATH arg_ROOT)
  list(TRANSFORM arg_FILES PREPEND ${arg_ROOT}/ OUTPUT_VARIABLE inputs)
  list(TRANSFORM arg_FILES REPLACE "(.+)\\.proto$" "${TMK_GENERATED}/\\1.pb-c.c" OUTPUT_VARIABLE sources)
  list(TRANSFORM sources REPLACE "\\.c$" ".h" OUTPUT_VARIABLE headers)
  set(stem ${TMK_GENERATED}/${name})
  add_custom_command(
    OUTPUT ${sources} ${headers} ${stem}.c ${stem}.h
    COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} --proto_path=${arg_ROOT} --c_out=${TMK_GENERATED}
            --include_imports --descriptor_set_out=${stem}.bin ${arg_FILES}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${stem}.bin -DOUTPUT=${stem} -DSYMBOL=${name}_descriptors
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${inputs} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  add_library(${name} STATIC ${sources} ${headers} ${stem}.c)
  target_include_directories(${name} SYSTEM PUBLIC ${TMK_GENERATED})
  target_link_libraries(${name} PUBLIC PkgConfig::protobuf_c)
endfunction()

# tmk_embed(NAME FILE): a library that holds the file's bytes. "NAME.h" declares NAME and NAME_size.
function(tmk_embed name file)
  cmake_path(ABSOLUTE_PATH file)
  set(stem ${TMK_GENERATED}/${name})
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${stem} -DSYMBOL=${name}
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  add_library(${name} STATIC ${stem}.c ${stem}.h)
  target_include_directories(${name} SYSTEM PUBLIC ${TMK_GENERATED})
endfunction()

# tmk_embed_files(NAME FILE...): the same for several. "NAME.h" declares NAME, a list of each one's
# name and bytes that ends with a null name.
function(tmk_embed_files name)
  set(stem ${TMK_GENERATED}/${name})
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${CMAKE_COMMAND} "-DINPUTS=${ARGN}" -DOUTPUT=${stem} -DSYMBOL=${name}
            -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    VERBATIM)
  add_library(${name} STATIC ${stem}.c ${stem}.h)
  target_include_directories(${name} SYSTEM PUBLIC ${TMK_GENERATED})
endfunction()

# tmk_module(NAME FOLDER SOURCE...): a module for the agent, left as FOLDER/NAME.so in the build.
function(tmk_module name folder)
  tmk_claim(${ARGN})
  add_library(module-${name} MODULE ${ARGN})
  target_include_directories(module-${name} PRIVATE ${PROJECT_SOURCE_DIR}/agent/modules/include)
  set_target_properties(module-${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()
