#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/result.h"

namespace berth::sys {

struct Credentials {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  BERTH_FIELDS(uid, gid, groups)
};

struct Account {
  std::string name;
  std::string home;
  std::string shell;
};

// Those of the account that owns nothing.
inline Credentials nobody() { return {.uid = 65534, .gid = 65534}; }

bool is_root();
std::optional<Account> find_account(uid_t uid);
std::optional<uid_t> uid_of(const std::string& name);
inline bool has_account(const std::string& name) { return uid_of(name).has_value(); }
// The number, for a user without a name.
std::string user_name(uid_t uid);
// Gives up root for good. Anyone else can only stay who they are.
Result<> become(const Credentials& who);

// For a process that root started under another effective user, as sge_execd does. Otherwise it does nothing.
void become_root_again();

// While it lives, root opens files with that user's rights and no more. For anyone else it does nothing.
class ActingAs {
 public:
  explicit ActingAs(const Credentials& who);
  ~ActingAs();
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ActingAs(ActingAs&&) = delete;
  ActingAs& operator=(ActingAs&&) = delete;

 private:
  std::optional<std::vector<gid_t>> own_groups_;
};

}  // namespace berth::sys
