# Programs that do a known amount of work, left in tests/workloads/. A sanitizer would add its own.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS "")
add_executable(touch-pages touch_pages.c)
