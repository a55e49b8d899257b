// The compiler keeps layers apart, but not the folders within the layer `engines`. These tests read the source instead.
#include <filesystem>

#include "engine_list/engine_list.h"
#include "support.h"

namespace berth::engines {
namespace {

// Returns the source files, outside the engine's own folder, that contain the text. Their paths are relative to src.
Strings outside_files_with(const std::string& text, const std::string& engine) {
  const std::filesystem::path sources = std::filesystem::canonical(BERTH_CASES "/../../src");
  Strings found;
  for (const std::filesystem::directory_entry& file : std::filesystem::recursive_directory_iterator(sources)) {
    const std::string path = file.path().lexically_relative(sources);
    if (!file.is_regular_file() || path.starts_with("engines/" + engine + "/")) continue;
    if (contains(must(sys::read_file(file.path())), text)) found.push_back(path);
  }
  return found;
}

TEST(EngineBoundaries, TheSearchReachesTheSources) {
  EXPECT_THAT(outside_files_with("#define BERTH_FOR_EACH_ENGINE", "local"), ElementsAre("engine_list/engine_list.h"));
}

TEST(EngineBoundaries, OnlyAnEnginesOwnFolderIncludesItsHeaders) {
  for (const std::string& engine : engine_list::names()) {
    const Strings files = outside_files_with(fmt::format("#include \"engines/{}/", engine), engine);
    EXPECT_THAT(files, IsEmpty()) << engine;
  }
}

TEST(EngineBoundaries, OnlyAnEnginesOwnFolderTestsItsName) {
  for (const std::string& engine : engine_list::names()) {
    for (const std::string_view comparison : {"==", "!="}) {
      Strings files = outside_files_with(fmt::format("{} \"{}\"", comparison, engine), engine);
      // These two layers read stored records, whose meaning depends on the engine that wrote them.
      std::erase_if(files,
                    [](const std::string& path) { return path.starts_with("model/") || path.starts_with("output/"); });
      EXPECT_THAT(files, IsEmpty()) << comparison << " " << engine;
    }
  }
}

}  // namespace
}  // namespace berth::engines
