tmk_proto(tmk_otlp_proto ROOT proto FILES telemark/otlp/trace.proto)

tmk_library(tmk_otlp USES tmk_otlp_proto tmk_rpc tmk_schema)
