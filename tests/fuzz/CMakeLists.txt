# One program holds every target. It needs the `sanitize` preset; tests/soak/fuzz.sh runs it.
if(NOT TMK_SANITIZE MATCHES fuzzer)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(fuzz ${sources})
target_link_libraries(fuzz PRIVATE tmk_agent tmk_cli tmk_collector tmk_formats sdk_test_support)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer
  LINKER:--wrap=XXH3_64bits,--wrap=XXH3_64bits_withSeed,--wrap=tmk_module_process_start)
tmk_precompile(fuzz)
