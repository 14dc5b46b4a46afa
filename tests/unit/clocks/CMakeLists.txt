tmk_unit_tests(USES tmk_agent sql_test_support)
