add_executable(list-streams list_streams.c)
target_link_libraries(list-streams PRIVATE tmk_sources)
