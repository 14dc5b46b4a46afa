tmk_proto(base_test_proto ROOT . FILES base_test.proto)
tmk_unit_tests(USES tmk_base base_test_proto)
