#include "requests/request_options.h"

namespace berth::requests {

Result<> RequestBuilder::apply(const GivenOption& option, std::span<const GivenOption> beside) {
  const OptionRow* const row = find_row(option.name);
  if (row == nullptr) return {};
  const Support& support = row->support_in(dialect_);
  if (support.is_passed_on != nullptr && support.is_passed_on(option, beside)) {
    pass_on(option);
    return {};
  }
  const std::string flag = fmt::format("--{}", option.name);
  switch (support.kind) {
    case Support::Kind::kRefused:
      return fail("{} is not supported on {}", flag, place_of(dialect_)).help(std::string(support.text));
    case Support::Kind::kUnsupported:
    case Support::Kind::kNotOffered:
      return fail("{} is not supported", flag)
          .help("it would change what runs, so berth does not ignore it; remove it");
    case Support::Kind::kIgnoredWithNotice:
      std::erase(draft_.ignored, flag);
      draft_.ignored.push_back(flag);
      return {};
    case Support::Kind::kPassedOn: pass_on(option); return {};
    case Support::Kind::kParsedAndPassedOn: pass_on(option); break;
    case Support::Kind::kDoneByBerth:
    case Support::Kind::kTranslated:
    case Support::Kind::kTranslatedWithOption:
    case Support::Kind::kTranslatedByEngine:
    case Support::Kind::kRefusedIfUsed:
    case Support::Kind::kWithoutEffect: break;
  }
  if (row->parse == nullptr) return {};
  return in_context(flag, row->parse(option, draft_));
}

void RequestBuilder::pass_on(const GivenOption& option) {
  std::string word = fmt::format("--{}", option.name);
  if (!option.value.empty()) word += "=" + option.value;
  draft_.request.passed_on.push_back(std::move(word));
}

}  // namespace berth::requests
