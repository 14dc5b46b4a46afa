tmk_unit_tests(USES sql_test_support)
