tmk_unit_tests(USES tmk_storage PkgConfig::sqlite)
