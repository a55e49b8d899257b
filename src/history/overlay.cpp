#include "history/overlay.h"

#include <algorithm>
#include <deque>

namespace berth::history {
namespace {

class Overlay final : public Store {
 public:
  Overlay(std::unique_ptr<Store> store, std::unique_ptr<Store> pending)
      : store_(std::move(store)), pending_(std::move(pending)) {}

  Result<Changes> add(std::span<const Record> records) override { return store_->add(records); }
  Result<> publish(const std::string& cluster, std::span<const Record> records) override {
    return store_->publish(cluster, records);
  }
  Result<std::uint64_t> prune(Time before, bool dry_run) override { return store_->prune(before, dry_run); }

  Result<std::uint64_t> add_faults(std::span<const Fault> faults) override { return store_->add_faults(faults); }

  Result<std::vector<Fault>> faults(Time since, Time until) override {
    std::vector<Fault> all = TRY(store_->faults(since, until));
    append(all, TRY(pending_->faults(since, until)));
    return all;
  }

  Result<std::vector<Gpu>> cards(const GpuSelector& selector) override {
    std::vector<Gpu> all = TRY(store_->cards(selector));
    append(all, TRY(pending_->cards(selector)));
    return all;
  }

  Result<> find(const Query& query, const std::function<void(const Record&)>& each) override {
    if (!query.latest) return merge(query, each);
    std::deque<Record> latest;
    TRY(merge(query, [&](const Record& record) {
      latest.push_back(record);
      if (latest.size() > query.latest) latest.pop_front();
    }));
    std::ranges::for_each(latest, each);
    return {};
  }

 private:
  // Both are in the order of time, and records with one key have one moment.
  Result<> merge(const Query& query, const std::function<void(const Record&)>& deliver) {
    // A pending record that is in another state still replaces the stored one.
    Query in_any_state = query;
    in_any_state.states.clear();
    if (!query.states.empty()) in_any_state.latest.reset();
    const auto each = [&](const Record& record) {
      if (query.states.empty() || std::ranges::count(query.states, record.outcome.state) > 0) deliver(record);
    };
    std::vector<Record> found = TRY(find_all(*pending_, in_any_state));
    std::deque<Record> waiting(std::make_move_iterator(found.begin()), std::make_move_iterator(found.end()));
    TRY(store_->find(query, [&](const Record& stored) {
      for (; !waiting.empty() && waiting.front().moment() < stored.moment(); waiting.pop_front()) each(waiting.front());
      const auto later = std::ranges::upper_bound(waiting, stored.moment(), {}, &Record::moment);
      const auto twin = std::ranges::find(waiting.begin(), later, stored.key(), &Record::key);
      each(twin != later && twin->supersedes(stored) ? *twin : stored);
      if (twin != later) waiting.erase(twin);
    }));
    std::ranges::for_each(waiting, each);
    return {};
  }

  std::unique_ptr<Store> store_;
  std::unique_ptr<Store> pending_;
};

}  // namespace

std::unique_ptr<Store> overlay(std::unique_ptr<Store> store, std::unique_ptr<Store> pending) {
  return std::make_unique<Overlay>(std::move(store), std::move(pending));
}

}  // namespace berth::history
