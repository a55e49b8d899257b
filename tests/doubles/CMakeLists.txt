# berth finds these through LD_LIBRARY_PATH. They must also load into a berth without sanitizers.
function(berth_double target source library)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${library} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/doubles")
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  # The C++ library that is linked in stays private, since a program that loads these, such as slurmd, may have another.
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:--exclude-libs,ALL)
endfunction()

berth_double(fake-nvml fake_nvml.cpp nvidia-ml)
berth_double(fake-cuda fake_cuda.cpp cuda)
