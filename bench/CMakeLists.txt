# None is built unless it is asked for. They are slow without optimisation.
add_executable(floor EXCLUDE_FROM_ALL floor.cpp)

add_executable(replay EXCLUDE_FROM_ALL replay/made_up.cpp replay/main.cpp replay/server.cpp replay/traces.cpp)
target_link_libraries(replay PRIVATE berth_sched berth_sys)

add_executable(detection EXCLUDE_FROM_ALL ../tests/detection/detection.cpp)
target_link_libraries(detection PRIVATE berth_health)
