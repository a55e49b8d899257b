#include "check/site_rules.h"

namespace berth::check {
namespace {

constexpr Chapter kEncodingChapter = R"rules(
# How a file was saved
== byte-order-mark
The file starts with a byte order mark, or is in UTF-16. Slurm's daemons stop at such a configuration, and neither
`sbatch` nor the kernel finds the `#!` of such a script. Listings and logs are read as they are.
== dos-line-breaks
The script has DOS line breaks. `sbatch` refuses it, and to a shell the carriage return is part of each line's last
word. Slurm's configuration files may have them.
)rules";

void check_saved(const Source& source, bool is_script, Findings& out) {
  if (source.byte_order_mark != ByteOrderMark::kNone) {
    std::string_view cause = "the file starts with a byte order mark";
    if (source.byte_order_mark != ByteOrderMark::kUtf8) cause = "the file is in UTF-16";
    out.error("byte-order-mark", {.source = &source}, "{}, so {}", cause,
              is_script ? "it will not be taken for a script" : "Slurm cannot read it")
        .help("save it as UTF-8 without a byte order mark; `dos2unix` does that");
  }
  if (is_script && source.first_dos_break) {
    out.error("dos-line-breaks", {.source = &source, .begin = *source.first_dos_break, .end = *source.first_dos_break},
              "the script has DOS line breaks, which sbatch refuses and a shell misreads")
        .help("convert it with `dos2unix`");
  }
}

void check_encodings(const Site& site, Findings& out) {
  std::vector<const Source*> configs;
  if (site.slurm) append(configs, site.slurm->config.files);
  if (site.gres) append(configs, site.gres->config.files);
  if (site.cgroup) append(configs, site.cgroup->files);
  for (const Source* const source : configs) check_saved(*source, false, out);
  for (const Source* const source : site.files_of(FileKind::kScript)) check_saved(*source, true, out);
}

}  // namespace

SiteRules encoding_rules() { return {.chapter = kEncodingChapter, .check = check_encodings}; }

}  // namespace berth::check
