tmk_unit_tests(USES tmk_perf tmk_sources)
