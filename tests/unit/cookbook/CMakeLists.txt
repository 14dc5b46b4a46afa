add_compile_definitions(COOKBOOK_PATH="${PROJECT_SOURCE_DIR}/docs/cookbook.md")
tmk_unit_tests(USES sql_test_support)
