tmk_library(tmk_remote USES tmk_base PkgConfig::curl)
