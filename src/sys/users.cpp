#include "sys/users.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace berth::sys {

bool is_root() { return ::geteuid() == 0; }

std::optional<Account> find_account(uid_t uid) {
  const passwd* const entry = ::getpwuid(uid);
  if (entry == nullptr) return std::nullopt;
  return Account{.name = entry->pw_name, .home = entry->pw_dir, .shell = entry->pw_shell};
}

std::optional<uid_t> uid_of(const std::string& name) {
  const passwd* const entry = ::getpwnam(name.c_str());
  if (entry == nullptr) return std::nullopt;
  return entry->pw_uid;
}

std::string user_name(uid_t uid) {
  const std::optional<Account> account = find_account(uid);
  return account ? account->name : std::to_string(uid);
}

Result<> become(const Credentials& who) {
  if (!is_root()) {
    if (who.uid == ::geteuid()) return {};
    return fail("only root can act as user {}", who.uid);
  }
  // Root in a user namespace may be barred from setgroups, and has no need of it to stay root.
  const bool has_groups = ::setgroups(who.groups.size(), who.groups.data()) == 0 || who.uid == 0;
  if (!has_groups || ::setresgid(who.gid, who.gid, who.gid) != 0 || ::setresuid(who.uid, who.uid, who.uid) != 0) {
    const int code = errno;
    return os_error(code, "become user", std::to_string(who.uid));
  }
  return {};
}

ActingAs::ActingAs(const Credentials& who) {
  if (!is_root() || who.uid == 0) return;
  std::vector<gid_t> groups(static_cast<std::size_t>(::getgroups(0, nullptr)));
  groups.resize(static_cast<std::size_t>(std::max(0, ::getgroups(static_cast<int>(groups.size()), groups.data()))));
  own_groups_ = std::move(groups);
  ::setgroups(who.groups.size(), who.groups.data());
  ::setfsgid(who.gid);
  ::setfsuid(who.uid);
}

ActingAs::~ActingAs() {
  if (!own_groups_) return;
  ::setfsuid(0);
  ::setfsgid(::getegid());
  ::setgroups(own_groups_->size(), own_groups_->data());
}

void become_root_again() {
  if (::getuid() == 0 && ::seteuid(0) == 0) static_cast<void>(::setegid(::getgid()) == 0);
}

}  // namespace berth::sys
