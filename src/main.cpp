#include "cli/main.h"

int main(int argc, char** argv) { return berth::cli::main({argv + (argc > 0 ? 1 : 0), argv + argc}); }
