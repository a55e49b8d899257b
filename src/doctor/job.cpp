#include "doctor/doctor.h"
#include "gpu/visibility.h"
#include "sys/environment.h"

namespace berth::doctor {

check::Chapter job_chapter() {
  return R"rules(
# `berth doctor` inside a job
== granted-cards-hidden
The job sees fewer cards than it was given, so a program that counts on them all fails with "invalid device ordinal".
== other-cards-visible
The job would use a card that is not its own.
== cuda-fails
The driver's CUDA library is installed, and fails or hangs when it is started, as it then does for any program.
== job-not-confined
The job can open cards that it was not given. Only a variable keeps it off them.
)rules";
}

namespace {

constexpr std::string_view kList = "CUDA_VISIBLE_DEVICES";

struct GivenCards {
  std::string job;
  std::optional<std::size_t> count;
  std::vector<Gpu> cards;  // Those of them that are known and can be opened.
  bool is_bound = false;   // The engine hides some from each task.
};

std::vector<Gpu> cards_listed(std::string list, const std::vector<Gpu>& openable) {
  std::ranges::replace(list, ' ', ',');
  std::vector<Gpu> cards;
  for (const std::string_view entry : split(list, ',')) append(cards, gpu::visible_cards(entry, openable).cards);
  return cards;
}

std::size_t count_entries(std::string list) {
  std::ranges::replace(list, ',', ' ');
  return words(list).size();
}

// The innermost engine speaks. Slurm's and Grid Engine's ids are ordinals only where nothing is hidden.
GivenCards grant_of(const Strings& environment, const std::vector<Gpu>& openable) {
  const auto get = [&](std::string_view name) { return std::string(sys::find_variable(environment, name)); };
  if (!get("BERTH_ALLOCATION").empty() || (!get("BERTH_JOB_ID").empty() && get("SLURM_JOB_ID").empty()))
    return {.job = "job " + get("BERTH_JOB_ID"),
            .count = count_entries(get("BERTH_GPU_UUIDS")),
            .cards = cards_listed(get("BERTH_GPU_UUIDS"), openable)};
  GivenCards grant{.job = "Grid Engine job " + get("JOB_ID")};
  std::string ids;
  if (!get("SLURM_JOB_ID").empty()) {
    ids = get(get("SLURM_STEP_GPUS").empty() ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS");
    grant = {.job = "Slurm job " + get("SLURM_JOB_ID"),
             .count = to_number<std::size_t>(get("SLURM_GPUS_ON_NODE")).value_or(count_entries(ids)),
             .is_bound = !get("SLURM_STEP_ID").empty() &&
                         !(get("SLURM_GPUS_PER_TASK") + get("SLURM_GPU_BIND") + get("SLURM_TRES_BIND")).empty()};
  }
  for (const std::string& variable : environment) {
    if (grant.count || !lower(variable).starts_with("sge_hgr_gpu")) continue;
    // For a plain consumable, Open Cluster Scheduler gives the amount, as in "1.000000", and names no card.
    if (variable.ends_with(".000000")) continue;
    ids = cut(variable, '=').second;
    grant.count = count_entries(ids);
  }
  if (grant.count) grant.cards = openable.size() <= grant.count ? openable : cards_listed(ids, openable);
  return grant;
}

bool has_card(const std::vector<Gpu>& cards, const Gpu& card) { return std::ranges::count(cards, card) > 0; }

// ", card 3 hidden". Empty where the engine's ids do not say which cards were granted.
std::string hidden_text(const std::vector<Gpu>& hidden, const std::vector<Gpu>& openable) {
  if (hidden.empty()) return "";
  Strings numbers;
  for (const Gpu& card : hidden)
    numbers.push_back(std::to_string(std::ranges::find(openable, card) - openable.begin()));
  return fmt::format(", card{} {} hidden", hidden.size() == 1 ? "" : "s", join(numbers, ", "));
}

// `listed` is how many cards the variable names, which is more than are visible if CUDA leaves one out.
void report_hidden_cards(const GivenCards& grant, const std::vector<Gpu>& openable, const gpu::Visibility& visible,
                         std::size_t listed, const std::string& setting, Findings& out) {
  const std::size_t granted = grant.count.value_or(0);
  std::vector<Gpu> hidden = grant.cards;
  std::erase_if(hidden, [&](const Gpu& card) { return has_card(visible.cards, card); });
  if (openable.size() < granted) {
    out.add(check::error_if(!grant.is_bound), "granted-cards-hidden", {},
            "{} granted, but only {} can be opened, so ordinal {} will fail", granted, openable.size(),
            visible.cards.size())
        .help(grant.is_bound ? "each task is bound to its own cards: count them from 0"
                             : "in a container, pass the GPUs in; otherwise run `berth doctor` outside the job");
  } else if (visible.cards.size() < granted) {
    out.add(check::error_if(!grant.is_bound), "granted-cards-hidden", {},
            "{} granted, {} visible{}: {}{}, so ordinal {} will fail", granted, visible.cards.size(),
            hidden_text(hidden, openable), setting,
            visible.bad_entry.empty() ? "" : fmt::format(", and CUDA stops at {}", quote(visible.bad_entry)),
            visible.cards.size())
        .help(listed < granted
                  ? "find what sets the variable in the script or a profile, and delete it: the engine's value is right"
                  : "the variable is right, and CUDA left a card out; `berth doctor --host` examines the cards");
  }
}

// CUDA may show a card that the kernel does not list here, as in a container.
std::vector<Gpu> cards_shown_by(const gpu::CudaReport& cuda, const std::vector<Gpu>& cards) {
  std::vector<Gpu> shown;
  for (const gpu::CudaDevice& device : cuda.devices) {
    const auto found = std::ranges::find_if(
        cards, [&](const Gpu& card) { return card.uuid.empty() ? device.pci == card.pci : device.is(card.uuid); });
    shown.push_back(found == cards.end() ? Gpu{.uuid = device.uuid, .pci = device.pci} : *found);
  }
  return shown;
}

}  // namespace

std::string what_cuda_says(const gpu::CudaReport& cuda) {
  if (!cuda.works())
    return fmt::format("CUDA cannot be asked ({}), so what it would show is worked out from {}", cuda.problem, kList);
  Strings ordinals;
  for (const gpu::CudaDevice& device : cuda.devices)
    ordinals.push_back(fmt::format("{} as {}", short_uuid(device.uuid), ordinals.size()));
  return fmt::format("CUDA {} shows {}", cuda.version, ordinals.empty() ? "no card" : join(ordinals, ", "));
}

bool is_in_job(const Strings& environment) {
  return std::ranges::any_of(words("BERTH_ALLOCATION SLURM_JOB_ID SGE_JOB_SPOOL_DIR"),
                             [&](auto name) { return !sys::find_variable(environment, name).empty(); });
}

std::string examine_job(const Machine& machine, const Strings& environment, Findings& out) {
  std::vector<Gpu> openable = machine.cards;
  std::erase_if(openable, [](const Gpu& card) { return !card.usable() && card.health != GpuHealth::kUnidentified; });
  const GivenCards grant = grant_of(environment, openable);
  const bool is_listed =
      std::ranges::any_of(environment, [](const std::string& each) { return cut(each, '=').first == kList; });
  const std::string_view list = sys::find_variable(environment, kList);
  if (!sys::find_variable(environment, "HIP_VISIBLE_DEVICES").empty() && grant.cards.empty())
    return fmt::format("{}: it has AMD cards, which were not examined", grant.job);
  if (list.starts_with("MIG-")) return fmt::format("{}: it has MIG instances, which were not examined", grant.job);
  const gpu::Visibility listed = is_listed ? gpu::visible_cards(list, openable) : gpu::Visibility{.cards = openable};
  gpu::Visibility visible = listed;
  if (machine.cuda.works()) visible.cards = cards_shown_by(machine.cuda, machine.cards);
  if (machine.cuda.installed && !machine.cuda.works() && grant.count != 0U) {
    out.error("cuda-fails", {}, "CUDA does not work in this job: {}", machine.cuda.problem)
        .help("`berth doctor --host` examines the driver and its device nodes");
  }
  const std::string setting =
      is_listed ? fmt::format("{} is {}", kList, quote(list)) : fmt::format("{} is not set", kList);
  const std::string counts = fmt::format("{} can be opened, {} visible", openable.size(), visible.cards.size());
  if (!grant.count) {
    if (visible.cards.size() > 1 && !is_listed)
      out.warn("other-cards-visible", {},
               "the engine has not said which cards are this job's, and {}, so it will use card 0 like every other job",
               setting)
          .help("the site needs a hook that assigns cards, such as those of `berth setup sge`");
    return fmt::format("{}: the grant is not known, {}", grant.job, counts);
  }
  const std::size_t granted = *grant.count;
  std::vector<Gpu> foreign = visible.cards;
  std::erase_if(foreign, [&](const Gpu& card) { return has_card(grant.cards, card); });
  report_hidden_cards(grant, openable, visible, listed.cards.size(), setting, out);
  if (!foreign.empty() && grant.cards.size() == granted) {
    out.error("other-cards-visible", {}, "{}, which shows {}, not this job's", setting, name_cards(foreign))
        .help(granted == 0 ? "ask for the GPUs that the job uses"
                           : "leave that variable as the engine set it, and set CUDA_DEVICE_ORDER=PCI_BUS_ID");
  } else if (openable.size() > granted && !machine.cards.front().simulated) {
    out.note("job-not-confined", {}, "the job was given {}, and can open {}", count_of(granted, "card"),
             openable.size())
        .help("`berth check` on this host says what confinement lacks");
  }
  return fmt::format("{}: {} granted, {}", grant.job, granted, counts);
}

}  // namespace berth::doctor
