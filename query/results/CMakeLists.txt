tmk_library(tmk_results SOURCES printer.c printer_csv.c printer_json.c row.c USES tmk_base tmk_schema)
