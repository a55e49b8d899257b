#include "history/store.h"

namespace berth::history {

Result<std::vector<Record>> find_all(Store& store, const Query& query) {
  std::vector<Record> found;
  TRY(store.find(query, [&](const Record& record) { found.push_back(record); }));
  return found;
}

}  // namespace berth::history
