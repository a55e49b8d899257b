add_executable(fuzzer target.cpp)
target_link_libraries(fuzzer PRIVATE berth_check berth_compat berth_views)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
