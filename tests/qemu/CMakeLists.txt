# The guest's only program. tests/qemu/run builds and boots it.
add_executable(qemu_guest EXCLUDE_FROM_ALL guest.c)
target_link_libraries(qemu_guest PRIVATE tmk_sources)
