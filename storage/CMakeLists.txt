tmk_embed(tmk_format_sql format.sql)

tmk_library(tmk_storage USES tmk_schema tmk_format_sql tmk_migration PkgConfig::sqlite)
