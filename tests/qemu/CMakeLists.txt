# The guest's only program. tests/qemu/run builds and boots it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_executable(qemu_guest EXCLUDE_FROM_ALL guest.c)
  target_link_libraries(qemu_guest PRIVATE tmk_sources)
endif()
