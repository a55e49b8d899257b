# Neither is built unless it is asked for. Both are slow without optimisation.
add_executable(replay EXCLUDE_FROM_ALL replay.cpp)
target_link_libraries(replay PRIVATE berth_sched)

add_executable(detection EXCLUDE_FROM_ALL ../tests/detection/detection.cpp)
target_link_libraries(detection PRIVATE berth_health)
