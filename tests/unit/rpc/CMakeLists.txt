tmk_proto(rpc_test_proto ROOT proto FILES test/toy.proto)
tmk_unit_tests(USES tmk_rpc rpc_test_proto)
