# Programs that do a known amount of work, left in tests/workloads/.
add_executable(sdk-puppet puppet.c puppet_mischief.c puppet_spaces.c puppet_threads.c)
target_link_libraries(sdk-puppet PRIVATE tmk_sdk Threads::Threads)
add_executable(checkout checkout.c)
target_link_libraries(checkout PRIVATE tmk_sdk Threads::Threads)
add_executable(shop shop.c)
target_link_libraries(shop PRIVATE tmk_sdk Threads::Threads)
add_executable(crasher crasher.c)
target_link_libraries(crasher PRIVATE tmk_crash nng::nng)

# A sanitizer would add work of its own to those below.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS "")
add_executable(touch-pages touch_pages.c)
add_library(wrong-clock MODULE wrong_clock.c)
set_target_properties(wrong-clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
tmk_module(quirky tests/workloads quirky_module.c)
foreach(driver new old)
  add_library(mock-nvml-${driver} MODULE mock_nvml.c)
  set_target_properties(mock-nvml-${driver} PROPERTIES C_VISIBILITY_PRESET default
    OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml-${driver})
endforeach()
target_compile_definitions(mock-nvml-old PRIVATE OLD_DRIVER)
