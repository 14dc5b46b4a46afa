tmk_library(tmk_remote SOURCES endpoint.c USES tmk_base PkgConfig::curl)
