# Designated initialisers leave out members on purpose, so that one warning of -Wextra is off.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers)
add_compile_options(-fstack-protector-strong -ffunction-sections -fdata-sections)
# Symbols are bound at the start, and not again in each job's first process.
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro LINKER:-z,now)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Clang 19 says this of a call inside libstdc++ 12's own stable_sort. The release build still checks berth's calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()

if(BERTH_WERROR)
  add_compile_options(-Werror)
endif()

if(BERTH_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
endif()

if(BERTH_SANITIZE)
  # Line tables are enough for a sanitizer's report, and build much faster than full debugging information.
  set(CMAKE_CXX_FLAGS_DEBUG "-g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # These add a check to nearly every use of a pointer, and a quarter to the build. A null pointer still crashes.
  add_compile_options(-fno-sanitize=alignment,null,pointer-overflow,vptr $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  # Relocating the sanitizers' tables would be most of the time that each command in a test takes.
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -no-pie")
else()
  # Every job costs one start of berth, and each shared library adds to it.
  add_link_options(-static-libstdc++ -static-libgcc)
endif()
