# libtelemark. Applications link telemark_shared or telemark_static. The project's own programs link
# tmk_sdk, which is the static library with its private headers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tmk_sdk_objects OBJECT ${sources})
target_include_directories(tmk_sdk_objects PRIVATE ${PROJECT_SOURCE_DIR})
# Vector loads of what was just stored word by word stall the hot path.
target_compile_options(tmk_sdk_objects PRIVATE -fno-tree-slp-vectorize)

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  add_library(telemark_${kind} ${type} $<TARGET_OBJECTS:tmk_sdk_objects>)
  target_include_directories(telemark_${kind} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(telemark_${kind} PROPERTIES
    OUTPUT_NAME telemark
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
# The ABI only grows, so the soname does not follow the project's version.
set_target_properties(telemark_shared PROPERTIES
  EXPORT_NAME telemark VERSION ${PROJECT_VERSION} SOVERSION 0)
# It stays loaded after dlclose, so that unloading one plug-in does not end the others' recording.
target_link_options(telemark_shared PRIVATE LINKER:-z,nodelete)

add_library(tmk_sdk INTERFACE)
target_include_directories(tmk_sdk INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(tmk_sdk INTERFACE telemark_static)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Telemark)
write_basic_package_version_file(TelemarkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
# The .pc file finds its folders from its own place, so `cmake --install --prefix` works.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(telemark.pc.in telemark.pc @ONLY)

install(TARGETS telemark_shared telemark_static EXPORT Telemark
  LIBRARY COMPONENT sdk ARCHIVE COMPONENT sdk)
install(FILES include/telemark.h include/telemark_reader.h TYPE INCLUDE COMPONENT sdk)
install(EXPORT Telemark NAMESPACE Telemark:: FILE TelemarkConfig.cmake
  DESTINATION ${package_folder} COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TelemarkConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/telemark.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT sdk)
