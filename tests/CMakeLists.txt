find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# What every test program shares. The others reuse its precompiled header.
add_library(test-support STATIC unit/support.cpp)
target_include_directories(test-support PUBLIC unit)
target_link_libraries(test-support PUBLIC berth_sys berth_model GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(test-support PUBLIC BERTH_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases"
  BERTH_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples" BERTH_STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored")
target_precompile_headers(test-support PRIVATE <gmock/gmock.h> <fmt/core.h> <tl/expected.hpp>)

# The folder unit/LAYER becomes the program unit/LAYER-tests, which links that layer and the layers below it.
add_custom_target(unit-tests)
file(GLOB folders LIST_DIRECTORIES true RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/unit" CONFIGURE_DEPENDS unit/*)
list(FILTER folders EXCLUDE REGEX "\\.")
foreach(layer IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
  add_executable(${layer}-tests ${sources})
  set_target_properties(${layer}-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unit")
  target_link_libraries(${layer}-tests PRIVATE berth_${layer} test-support)
  target_precompile_headers(${layer}-tests REUSE_FROM test-support)
  add_dependencies(unit-tests ${layer}-tests)
endforeach()
# These follow a machine's cards from the kernel's files to their placement.
target_link_libraries(gpu-tests PRIVATE berth_sched)
# These compare the records that are read from a cell with their JSON.
target_link_libraries(check-tests PRIVATE berth_output)

# Only scripts/fuzz links it, but every build keeps it compiling.
add_library(fuzz-target OBJECT fuzz/target.cpp)
target_link_libraries(fuzz-target PRIVATE berth_check berth_compat berth_views)
