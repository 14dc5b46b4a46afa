add_subdirectory(sources)
