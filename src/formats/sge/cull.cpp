#include "formats/sge/cull.h"

#include <bit>

#include "base/text.h"

namespace berth::formats::sge {
namespace {

constexpr std::uint64_t kLayoutOf90 = 0x10020000;
constexpr std::uint64_t kLayoutOf91 = 0x10021000;

// NOLINTBEGIN(misc-no-recursion): objects hold objects, and kDeepest bounds that.
class CullReader {
 public:
  explicit CullReader(std::string_view bytes) : rest_(bytes) {}

  Result<std::vector<CullObject>> read_lists() {
    TRY(read_number());  // Padding.
    layout_ = TRY(read_number());
    if (layout_ != kLayoutOf90 && layout_ != kLayoutOf91) return fail("it has the unknown layout {:#x}", layout_);
    std::vector<CullObject> items;
    while (!rest_.empty()) {
      if (CullReader(*this).is_at_list().value_or(false)) {
        append(items, TRY(read_field('l', 0)).objects);
      } else {
        rest_.remove_prefix(1);
      }
    }
    if (items.empty()) return fail("it has no lists");
    return items;
  }

 private:
  static constexpr int kDeepest = 32;
  static constexpr std::uint64_t kMostFields = 200;

  // The fields of a whole description have small numbers that follow one another. A job's owner cannot imitate that in
  // a name or a path, since those hold no NUL.
  Result<bool> is_at_list() {
    if (TRY(read_number()) != 1) return false;
    if (layout_ == kLayoutOf90) TRY(read_number());
    TRY(read_text());
    const std::uint64_t count = TRY(read_number());
    const std::uint64_t first = TRY(read_number());
    if (count < 2 || count > kMostFields || first > UINT16_MAX) return false;
    for (std::uint64_t field = 1; field < count; ++field) {
      TRY(read_number());
      if (TRY(read_number()) != first + field) return false;
    }
    return true;
  }

  Result<bool> read_flag() {
    const std::uint64_t flag = TRY(read_number());
    if (flag > 1) return fail("it has {} in place of 0 or 1", flag);
    return flag == 1;
  }

  // Numbers are big-endian.
  Result<std::uint64_t> read_number(std::size_t size = 4) {
    if (rest_.size() < size) return fail("it ends too soon");
    std::uint64_t number = 0;
    for (const char byte : rest_.substr(0, size)) number = (number << 8U) | static_cast<unsigned char>(byte);
    rest_.remove_prefix(size);
    return number;
  }

  Result<std::string> read_text() {
    const std::size_t end = rest_.find('\0');
    if (end == std::string_view::npos) return fail("it ends too soon");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  Result<std::string> read_shape() {
    constexpr std::string_view kLetterOfType = "??du??b?slorhU";
    const std::uint64_t count = TRY(read_number());
    if (count > kMostFields) return fail("an object has {} fields", count);
    std::string shape;
    while (shape.size() < count) {
      TRY(read_number());  // The field's own number.
      const std::uint64_t type = TRY(read_number()) & 0xffU;
      if (type >= kLetterOfType.size() || kLetterOfType[type] == '?')
        return fail("a field has the unknown type {}", type);
      shape += kLetterOfType[type];
    }
    return shape;
  }

  // An object that stands free brings its shape with it. Any other has the shape that was given before it.
  Result<CullObject> read_object(const std::string& shape, int depth) {
    constexpr std::uint64_t kStandsFree = 1;
    if (depth > kDeepest) return fail("it is nested too deeply");
    CullObject object{.shape = shape};
    if (TRY(read_number()) == kStandsFree) object.shape = TRY(read_shape());
    for (const char type : object.shape) object.fields.push_back(TRY(read_field(type, depth + 1)));
    return object;
  }

  // 9.0 gives the number of items first. 9.1 says before each item, and after the last, whether one follows.
  Result<std::vector<CullObject>> read_list(int depth) {
    std::uint64_t count = 0;
    if (layout_ == kLayoutOf90) count = TRY(read_number());
    TRY(read_text());  // The list's name.
    const std::string shape = TRY(read_shape());
    std::vector<CullObject> items;
    for (;;) {
      if (layout_ == kLayoutOf91 && TRY(read_flag())) ++count;
      if (items.size() == count) return items;
      items.push_back(TRY(read_object(shape, depth)));
    }
  }

  Result<CullField> read_field(char type, int depth) {
    switch (type) {
      case 'u':
      case 'b': return CullField{.number = static_cast<double>(TRY(read_number()))};
      case 'U': return CullField{.number = static_cast<double>(TRY(read_number(8)))};
      case 'd': return CullField{.number = std::bit_cast<double>(TRY(read_number(8)))};
      case 's':
      case 'h': return CullField{.text = TRY(read_text())};
      case 'r': return CullField();
      default: break;
    }
    CullField field;
    const bool is_present = TRY(read_flag());
    if (is_present && type == 'l') field.objects = TRY(read_list(depth));
    if (is_present && type == 'o') {
      const std::string shape = TRY(read_shape());
      field.objects.push_back(TRY(read_object(shape, depth)));
    }
    return field;
  }

  std::string_view rest_;
  std::uint64_t layout_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Result<std::vector<CullObject>> read_cull_lists(std::string_view bytes) { return CullReader(bytes).read_lists(); }

}  // namespace berth::formats::sge
