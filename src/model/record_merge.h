// Merging two records with one key. The hooks, the watcher, `sync` and an import each see a part of an attempt, and
// their records arrive in any order.
//
// Each group of fields in model/record_fields.h is taken whole from one of the two records, so that a merge never
// pairs, say, one record's state with the other's exit code:
//
//   - The outcome is that of the record with the greater Record::progress().
//   - The cards, with their isolation and note, are those with the better evidence. A finding that the job was
//     unconfined is kept even if the cards beside it are not.
//   - Use counts only if it was measured on the cards that are kept, and not while a job that has ended still ran.
//   - Any other field is kept if either record knows it.
//
// Where that leaves a choice, a record that agrees with the other and knows more is taken. If the two contradict each
// other, the one with the greater progress is, and at last the one that came first. Only there does order matter.
#pragma once

#include "model/record.h"

namespace berth {

// Adds to `kept` what `arrived` knows, and returns whether that changed it. Their keys must be equal, and `kept` keeps
// its key.
bool merge_record(Record& kept, const Record& arrived);

}  // namespace berth
