tmk_unit_tests(USES tmk_collector)
