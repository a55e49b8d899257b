#include "cli/catalogue.h"
#include "cli/manuals.h"
#include "cli/setup.h"
#include "engine_list/engine_list.h"

namespace berth::cli {
namespace {

// bash and zsh both run this. It sets `offers` and `takes_files` from the words before the one that is being typed.
constexpr std::string_view kOffers = R"sh(_berth_offers() {{
    local typed=$1 verb=${{2-}} last word options='' valued='' operands=''
    for last; do :; done
    takes_files=''
    offers=''
    if [ $# -lt 2 ]; then offers='{verbs}'; return; fi
    for word in "${{@:2}}"; do
        if [ "$word" = -- ]; then takes_files=yes; return; fi
    done
    case "$verb ${{3-}} " in
{cases}    esac
    case " $valued " in *" $last "*) operands=$last ;; *) case $typed in -*) offers=$options; return ;; esac ;; esac
    case $operands in
        --engine) offers='{engines}' ;;
        jobs) offers=$(berth queue --me 2>/dev/null | sed -n 's/^\([0-9][0-9]*\(_[0-9][0-9]*\)\{{0,1\}}\).*/\1/p') ;;
        cards | --gpu) offers=$(berth gpus 2>/dev/null | grep -o '\(GPU\|MIG\)-[-0-9a-f]*') ;;
        targets) offers='{targets}' ;;
        history) [ $# -gt 2 ] || offers='{history_verbs}' ;;
        *) takes_files=yes ;;
    esac
}}
)sh";

constexpr std::string_view kForBash = R"sh(
_berth() {
    local offers takes_files typed=${COMP_WORDS[COMP_CWORD]}
    _berth_offers "$typed" "${COMP_WORDS[@]:1:COMP_CWORD-1}"
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$typed")
    [ -z "$takes_files" ] || compopt -o default 2>/dev/null
}
complete -F _berth berth
)sh";

constexpr std::string_view kForZsh = R"sh(
local offers takes_files
local -a before=("${(@)words[2,CURRENT-1]}")
_berth_offers "$words[CURRENT]" "${before[@]}"
if [[ -n $takes_files ]]; then _files; else compadd -- ${=offers}; fi
)sh";

std::string_view operands_of(std::string_view verb) {
  if (is_among(verb, "logs wait cancel hold release why")) return "jobs";
  if (is_among(verb, "drain resume")) return "cards";
  if (verb == "setup") return "targets";
  return verb == "history" ? "history" : "files";
}

}  // namespace

std::vector<setup::SetupFile> completions() {
  Strings verbs;
  Strings history_verbs;
  std::string cases;
  for (const Entry& entry : catalogue()) {
    Strings options;
    Strings valued;
    for (const Option& option : options_of(entry.make())) {
      if (!option.help.empty()) options.push_back(fmt::format("--{}", option.name));
      if (!option.help.empty() && !option.value.empty() && !option.value.starts_with('['))
        valued.push_back(options.back());
    }
    const std::string line = fmt::format("        '{} '*) options='{}' valued='{}' operands={} ;;\n", entry.name,
                                         join(options, " "), join(valued, " "), operands_of(entry.name));
    // The first pattern that matches wins.
    cases.insert(contains(entry.name, " ") ? 0 : cases.size(), line);
    if (!contains(entry.name, " ")) verbs.emplace_back(entry.name);
    if (entry.name.starts_with("history ")) history_verbs.emplace_back(cut(entry.name, ' ').second);
  }
  const std::string offers =
      fmt::format(kOffers, fmt::arg("verbs", join(verbs, " ")), fmt::arg("cases", cases),
                  fmt::arg("engines", join(engine_list::names(), " ")), fmt::arg("targets", join(setup_targets(), " ")),
                  fmt::arg("history_verbs", join(history_verbs, " ")));
  return {{"bash-completion/completions/berth", fmt::format("{}{}", offers, kForBash)},
          {"zsh/site-functions/_berth", fmt::format("#compdef berth\n{}{}", offers, kForZsh)}};
}

}  // namespace berth::cli
