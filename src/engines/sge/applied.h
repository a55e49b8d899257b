#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "formats/sge/grant.h"

namespace berth::engines::sge {

// What `apply` found in the cell and changed there. It is the file `applied` beside the hooks, in lines of a key and
// a value: the hooks read it, and `remove` undoes it.
struct Applied {
  std::string resource = "gpu";
  std::string shortcut = "gpu";
  formats::sge::Per per = formats::sge::Per::kJob;
  std::string usual = "0";  // The complex's default.
  bool is_map = false;
  std::string site_jsv;  // As jsv_url had it. Empty for none.

  Strings added_complexes;
  // "HOST KEY VALUE", with "-" for no value: what was there before.
  Strings before;

  // Unless an earlier `apply` has noted a value already.
  void remember(std::string_view host, std::string_view key, const std::string& value);
  [[nodiscard]] std::optional<std::string> value_before(std::string_view host, std::string_view key) const;
  // The ids of the host's RSMAP, on Open Cluster Scheduler. The host's name is without its domain.
  [[nodiscard]] Strings ids_on(std::string_view host) const;
};

std::string applied_file(const std::string& folder);
Result<Applied> read_applied(const std::string& folder);
Result<> write_applied(const std::string& folder, const Applied& applied);

}  // namespace berth::engines::sge
