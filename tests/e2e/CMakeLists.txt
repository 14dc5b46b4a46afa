# Each test_*.py is one ctest test. Debian's pytest belongs to Debian's python3, so that comes first.
# COST starts them before the unit tests, which are short and so even out the end of a parallel run.
find_program(TMK_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB tests CONFIGURE_DEPENDS test_*.py)
foreach(file ${tests})
  cmake_path(GET file STEM stem)
  add_test(NAME e2e/${stem} COMMAND ${TMK_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(e2e/${stem} PROPERTIES
    LABELS e2e COST 100 TIMEOUT 600 ENVIRONMENT TMK_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()
