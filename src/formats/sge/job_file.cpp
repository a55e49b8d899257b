#include "formats/sge/job_file.h"

#include <algorithm>
#include <cmath>

#include "formats/sge/cell.h"
#include "formats/sge/cull.h"

namespace berth::formats::sge {
namespace {

// How the shapes of the objects begin, with the engine's own prefix for each.
constexpr std::string_view kRequestSetShape = "ullllsb";           // JRS: scope, hard resources, ...
constexpr std::string_view kRequestShape = "ssusduu";              // CE: name, shortcut, type, text, value, ...
constexpr std::string_view kGrantedShape = "usdl";                 // GRU: type, name, amount, ids, ..., host.
constexpr std::string_view kEnvironmentShape = "sullsssbblsbbbb";  // PE: name, slots, ...

// The objects in the fields of `parent` whose shape begins so.
std::vector<const CullObject*> children_shaped(const CullObject& parent, std::string_view shape) {
  std::vector<const CullObject*> found;
  for (const CullField& field : parent.fields) {
    for (const CullObject& child : field.objects) {
      if (child.shape.starts_with(shape)) found.push_back(&child);
    }
  }
  return found;
}

Result<std::uint32_t> thousandths_of(double amount, std::string_view resource) {
  if (std::isnan(amount) || amount < 0 || amount > UINT16_MAX) return fail("it has {}={}", resource, amount);
  return static_cast<std::uint32_t>(std::floor((amount * 1000) + 1e-6));
}

Result<> read_request_set(const CullObject& set, std::string_view resource, JobFile& file) {
  enum : std::uint8_t { kName = 0, kText = 3, kValue = 4, kConsumable = 6 };
  const double scope = set.fields[0].number;
  for (const CullObject& request : set.fields[1].objects) {
    if (!request.shape.starts_with(kRequestShape)) return fail("a request has the unknown shape {}", request.shape);
    const double consumable = request.fields[kConsumable].number;
    if (request.fields[kName].text != resource || consumable == 0) continue;
    if (consumable > 3 || scope > 2)
      return fail("its request for {} has the consumable {} and the scope {}", resource, consumable, scope);
    // The engine numbers YES, JOB and HOST from 1, in the order of Per.
    file.request.per = static_cast<Per>(static_cast<int>(consumable) - 1);
    const std::uint32_t amount = TRY(thousandths_of(request.fields[kValue].number, resource));
    if (scope == 0) file.request.global = amount;
    if (scope == 1) file.request.master = amount;
    if (scope == 2) file.request.slave = amount;
    if (contains(request.fields[kText].text, "(")) file.asks_for_certain_ids = true;
  }
  return {};
}

Result<> read_task(const CullObject& task, std::string_view resource, std::string_view host, JobFile& file) {
  enum : std::uint8_t { kJobIsFirstTask = 8, kIgnoresSlavesOnMaster = 14 };
  enum : std::uint8_t { kName = 1, kAmount = 2, kIds = 3 };
  for (const CullObject* const environment : children_shaped(task, kEnvironmentShape)) {
    file.request.job_is_first_task = environment->fields[kJobIsFirstTask].number != 0;
    file.request.ignores_slaves_on_master_host = environment->fields[kIgnoresSlavesOnMaster].number != 0;
  }
  for (const CullObject* const granted : children_shaped(task, kGrantedShape)) {
    if (granted->fields[kName].text != resource || !same_host(granted->fields.back().text, host)) continue;
    file.granted_thousandths = TRY(thousandths_of(granted->fields[kAmount].number, resource));
    for (const CullObject& id : granted->fields[kIds].objects) {
      if (id.shape.starts_with('s')) file.granted_ids.push_back(id.fields[0].text);
    }
  }
  return {};
}

}  // namespace

Result<JobFile> read_job_file(std::string_view bytes, std::string_view resource, std::string_view host) {
  JobFile file;
  for (const CullObject& part : TRY(read_cull_lists(bytes))) {
    if (part.shape.starts_with(kRequestSetShape)) TRY(read_request_set(part, resource, file));
    // The task that runs here is the only part that has an environment or grants.
    TRY(read_task(part, resource, host, file));
  }
  return file;
}

std::optional<std::uint32_t> thousandths_in_job_file(std::string_view bytes, std::string_view resource) {
  // A count of 15 fields and a mask of two bytes; then the name, the shortcut, a type of four bytes, and the amount.
  const std::string_view header("\0\0\0\x0f", 4);
  for (std::size_t at = bytes.find(header); at != std::string_view::npos; at = bytes.find(header, at + 1)) {
    const auto [name, after_name] = cut(bytes.substr(std::min(bytes.size(), at + header.size() + 2)), '\0');
    const std::string_view typed = cut(after_name, '\0').second;
    if (name == resource && typed.size() > 4) return thousandths_in(cut(typed.substr(4), '\0').first);
  }
  return std::nullopt;
}

}  // namespace berth::formats::sge
