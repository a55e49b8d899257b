// CULL is Grid Engine's binary form of its objects. This reads the layouts of Open Cluster Scheduler 9.0 and 9.1.
//
// A packed list describes the fields of its items, each by a type and a number. The numbers change between releases, so
// a reader knows a kind of object by its shape, which is the types of its fields in order.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace berth::formats::sge {

struct CullObject;

struct CullField {
  double number = 0;
  std::string text;
  std::vector<CullObject> objects;  // The items of a list, or the one object that the field holds.
};

struct CullObject {
  // One letter for each field: u for an unsigned number, U for one of 64 bits, d double, b bool, s string, h host,
  // l list, o object and r reference.
  std::string shape;
  std::vector<CullField> fields;
};

// The items of all the lists in a file's one object. That object comes without a description, so its other fields are
// passed over. It fails if the layout is not known, or if a list cannot be read whole.
Result<std::vector<CullObject>> read_cull_lists(std::string_view bytes);

}  // namespace berth::formats::sge
