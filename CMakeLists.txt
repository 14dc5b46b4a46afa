cmake_minimum_required(VERSION 3.21)
project(Telemark VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(CTest)
include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Layers.cmake)

set(layers base schema rpc access remote perf sdk recording stats agent storage query/analysis query/view
  query/sql query/otlp query/formats query/results query/prometheus query/clickhouse query/cli collector
  extension)
foreach(folder ${layers})
  add_subdirectory(${folder})
endforeach()
tmk_check_layers(${layers} agent/sources)

add_subdirectory(examples)
add_subdirectory(packaging)

add_custom_target(product) # All but the tests.
foreach(folder ${layers} examples packaging)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  if(targets) # A cross-build leaves some folders out.
    add_dependencies(product ${targets})
  endif()
endforeach()

if(TMK_SANITIZE) # Tests spend their time in these. The rest would only take longer to compile.
  foreach(library tmk_schema tmk_storage tmk_analysis)
    target_compile_options(${library} PRIVATE -O1)
    set_target_properties(${library} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endforeach()
endif()
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
