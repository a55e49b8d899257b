#include "engines/service_files.h"

#include "queue/home.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"

namespace berth::engines {
namespace {

constexpr std::string_view kSocketUnit = R"([Unit]
Description=berth GPU queue socket

[Socket]
ListenStream={socket}
SocketMode=0666

[Install]
WantedBy=sockets.target
)";

constexpr std::string_view kServiceUnit = R"([Unit]
Description=berth GPU queue
Requires=berth.socket
# Jobs that waited over a reboot need their owners' names and folders.
After=berth.socket nss-user-lookup.target remote-fs.target nvidia-persistenced.service
StartLimitIntervalSec=0

[Service]
ExecStart="{program}" serve
Environment="BERTH_HOME={home}"
Restart=on-failure
RestartSec=1
# Running jobs and their supervisors outlive a restart of the daemon.
KillMode=process
OOMPolicy=continue
# Otherwise systemd may find the device and memory controllers unused at a reload, and take them from the jobs.
Delegate=yes
# Jobs take their soft limits from whoever submits them, up to these.
LimitNOFILE=1048576
LimitMEMLOCK=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
)";

// Each setting of a unit has its own rules for escaping, so the few characters that would need them are refused.
Result<> check_for_unit(const std::string& path) {
  if (printable(path) == path && path.find_first_of("\"'\\%$") == std::string::npos) return {};
  return fail("the path {} has a character that is special to systemd", quote(path))
      .help("use one without quotes, \\, % or $");
}

std::string shell_word(std::string_view text) {
  if (lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/._-+") == std::string::npos)
    return std::string(text);
  const std::vector<std::string_view> parts = split(text, '\'');
  return printable("'" + join({parts.begin(), parts.end()}, "'\\''") + "'");
}

bool only_root_can_replace(std::string path) {
  for (; path != "/"; path = sys::parent_of(path)) {
    const auto status = sys::status_of(path);
    if (!status || status->st_uid != 0 || ((status->st_mode & S_IWOTH) != 0 && (status->st_mode & S_ISVTX) == 0))
      return false;
  }
  return true;
}

}  // namespace

Result<Setup> service_setup(const std::string& folder) {
  const queue::Home home = TRY(sys::variable("BERTH_HOME").empty() ? queue::Home::system() : queue::Home::locate());
  const std::string program = sys::own_program_path();
  TRY(check_for_unit(program));
  TRY(check_for_unit(home.folder()));
  TRY(home.check_socket_length());

  Setup setup{.files = {{"berth.socket", fmt::format(kSocketUnit, fmt::arg("socket", home.socket()))},
                        {"berth.service",
                         fmt::format(kServiceUnit, fmt::arg("program", program), fmt::arg("home", home.folder()))},
                        {"berth.toml", std::string(formats::commented_settings())}}};
  setup.next_steps = fmt::format(R"(Wrote berth.service, berth.socket and berth.toml. To start the queue for every user:

  cd {}
  sudo install -m 644 berth.service berth.socket /etc/systemd/system/
  sudo install -D -m 644 berth.toml {}
  sudo systemctl daemon-reload
  sudo systemctl enable --now berth.socket berth.service
  berth status
)",
                                 shell_word(folder), shell_word(home.settings_file()));
  if (!home.is_system())
    setup.next_steps += fmt::format("\nEvery user then needs BERTH_HOME={}.\n", shell_word(home.folder()));
  if (!only_root_can_replace(program)) {
    setup.warnings.push_back(
        fmt::format("the service would run {} as root, and a user can replace that file; install berth first "
                    "(sudo cmake --install build/release) and run this again",
                    program));
  }
  return setup;
}

}  // namespace berth::engines
