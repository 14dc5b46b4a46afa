tmk_unit_tests(USES tmk_sdk PkgConfig::glib)
