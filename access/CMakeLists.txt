tmk_library(tmk_access USES tmk_base tmk_rpc)
