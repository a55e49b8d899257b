add_executable(fuzzer target.cpp)
target_link_libraries(fuzzer PRIVATE berth_check berth_queue berth_views)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
