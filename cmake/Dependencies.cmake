find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# toml++ is used header-only and SQLite and pugixml statically, so that none is loaded at each start.
find_path(BERTH_TOML_INCLUDE toml++/toml.h REQUIRED)
add_library(toml INTERFACE)
target_include_directories(toml SYSTEM INTERFACE "${BERTH_TOML_INCLUDE}")

find_package(SQLite3 3.35 REQUIRED)  # For RETURNING.
find_path(BERTH_SQLITE_INCLUDE sqlite3.h REQUIRED)
find_library(BERTH_SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
add_library(sqlite INTERFACE)
target_include_directories(sqlite SYSTEM INTERFACE "${BERTH_SQLITE_INCLUDE}")
target_link_libraries(sqlite INTERFACE "${BERTH_SQLITE_LIBRARY}" ${CMAKE_DL_LIBS} m pthread)

find_path(BERTH_PUGIXML_INCLUDE pugixml.hpp REQUIRED)
find_library(BERTH_PUGIXML_LIBRARY NAMES libpugixml.a pugixml REQUIRED)
add_library(pugixml INTERFACE)
target_include_directories(pugixml SYSTEM INTERFACE "${BERTH_PUGIXML_INCLUDE}")
target_link_libraries(pugixml INTERFACE "${BERTH_PUGIXML_LIBRARY}")
