#include "cli/main.h"

#ifdef BERTH_SANITIZE
// That check keeps frames in an allocator of its own, which sys/borrowed_memory.h would have two processes use at once.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }
#endif

int main(int argc, char** argv) { return berth::cli::main({argv + (argc > 0 ? 1 : 0), argv + argc}); }
