tmk_library(tmk_formats
  SOURCES
    armnn.c armnn_bytes.c armnn_counters.c armnn_graph.c armnn_resolve.c
    delivery.c import.c import_format.c import_otlp.c import_telemark.c input.c sink.c
    chrome_args.c chrome_counters.c chrome_events.c chrome_flows.c chrome_format.c chrome_nesting.c
    chrome_number.c chrome_pairs.c chrome_parser.c chrome_scanner.c chrome_sorter.c chrome_threads.c
    export.c export_chrome.c export_file.c export_flows.c export_format.c export_lanes.c
    export_perfetto.c export_tracks.c
  USES tmk_base tmk_otlp tmk_schema tmk_recording tmk_storage PkgConfig::zlib PkgConfig::xxhash)
