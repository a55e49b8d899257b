# berth_layer(NAME [USES layer...] [LIBRARIES library...]) makes the folder src/NAME one library.
#
# A layer's include path holds only itself and the layers it uses, so an #include that points the wrong way does not
# compile.
function(berth_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  set(folder "${PROJECT_SOURCE_DIR}/src/${name}")
  set(view "${PROJECT_BINARY_DIR}/include/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${folder}" "${view}/${name}" SYMBOLIC)

  foreach(used IN LISTS arg_USES)
    if(NOT TARGET berth_${used})
      message(FATAL_ERROR "${name} may use only the layers listed before it, and ${used} is not one")
    endif()
  endforeach()
  list(TRANSFORM arg_USES PREPEND berth_)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(berth_${name} STATIC ${sources})
  target_include_directories(berth_${name} PUBLIC "${view}")
  target_link_libraries(berth_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
  if(NOT name STREQUAL "base")
    target_precompile_headers(berth_${name} REUSE_FROM berth_base)
  endif()
endfunction()
