tmk_unit_tests(USES tmk_remote)
