find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE berth_cli GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(unit-tests PRIVATE BERTH_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases"
  BERTH_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_precompile_headers(unit-tests PRIVATE <gmock/gmock.h> <fmt/core.h> <tl/expected.hpp>)

# Only scripts/fuzz links it, but every build keeps it compiling.
add_library(fuzz-target OBJECT fuzz/target.cpp)
target_link_libraries(fuzz-target PRIVATE berth_check berth_queue berth_views)
