cmake_minimum_required(VERSION 3.22)
project(berth VERSION 0.2.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "berth needs g++ 12 or later. docs/install.md has packages for older systems.")
endif()

option(BERTH_TESTS "Build the unit tests and the test doubles" OFF)
option(BERTH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BERTH_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(BERTH_PORTABLE "Build for other systems' libraries, as scripts/package does" OFF)
option(BERTH_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(cmake/Flags.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Embed.cmake)
include(GNUInstallDirs)

add_subdirectory(src)
target_link_libraries(berth_base PRIVATE utf8proc zlib)
include(cmake/Install.cmake)
include(cmake/Package.cmake)

add_subdirectory(bench)

if(BERTH_TESTS)
  add_subdirectory(tests)
  add_subdirectory(tests/doubles)
else()
  # On request, for tests on a C library that the dev preset's doubles cannot load into.
  add_subdirectory(tests/doubles EXCLUDE_FROM_ALL)
endif()

if(BERTH_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

add_custom_target(format COMMAND "${PROJECT_SOURCE_DIR}/scripts/lint" --fix USES_TERMINAL)
