// The binary encoding of what berth's processes send each other and of what the queue stores.
//
// Numbers are LEB128, signed ones zigzagged first. A string or vector is a count and then its items; an optional is a
// flag and then its value; a variant is an index and then its value. A struct is a 4-byte little-endian length and
// then the members that it names in BERTH_FIELDS.
//
// That length is what lets formats grow: a reader skips members it does not know, and keeps the default for ones the
// writer did not know. So members, enumerators and variant alternatives may be appended, and never removed or
// reordered. JSON would do the same, but arguments and environments are bytes rather than UTF-8, and the queue decodes
// every waiting job when it starts.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#define BERTH_FIELDS(...)                         \
  auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }

namespace berth {

template <class T>
concept HasFields = requires(T& value) { value.fields(); };

class Encoder {
 public:
  void put(std::unsigned_integral auto value) { put_unsigned(value); }
  void put(std::signed_integral auto value) { put_signed(value); }
  void put(const std::string& value);
  void put(std::chrono::seconds value) { put_signed(value.count()); }
  void put(std::chrono::sys_seconds value) { put(value.time_since_epoch()); }

  template <class T>
    requires std::is_enum_v<T>
  void put(T value) {
    put(static_cast<std::underlying_type_t<T>>(value));
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <class... Ts>
  void put(const std::variant<Ts...>& value) {
    put(value.index());
    std::visit([&](const auto& held) { this->put(held); }, value);
  }
  void put(const HasFields auto& value) {
    const std::size_t start = begin_struct();
    std::apply([&](const auto&... members) { (this->put(members), ...); }, value.fields());
    end_struct(start);
  }

  std::string take() && { return std::move(bytes_); }

 private:
  void put_unsigned(std::uint64_t value);
  void put_signed(std::int64_t value);
  std::size_t begin_struct();
  void end_struct(std::size_t start);

  std::string bytes_;
};

// Safe on any input. After the first fault every read does nothing, and finished() is false.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  void get(bool& value) { value = get_unsigned() != 0; }
  void get(std::unsigned_integral auto& value) { narrow(get_unsigned(), value); }
  void get(std::signed_integral auto& value) { narrow(get_signed(), value); }
  void get(std::string& value) { value = take(get_unsigned()); }
  void get(std::chrono::seconds& value);
  void get(std::chrono::sys_seconds& value);

  template <class T>
    requires std::is_enum_v<T>
  void get(T& value) {
    std::underlying_type_t<T> number{};
    get(number);
    value = static_cast<T>(number);
  }
  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (get_unsigned() != 0) get(value.emplace());
  }
  template <class T>
  void get(std::vector<T>& items) {
    items.clear();
    for (std::uint64_t left = get_count(); left > 0 && ok_; --left) get(items.emplace_back());
  }
  template <class... Ts>
  void get(std::variant<Ts...>& value) {
    const std::uint64_t index = get_unsigned();
    if (index >= sizeof...(Ts)) ok_ = false;
    std::uint64_t at = 0;
    ((at++ == index ? get(value.template emplace<Ts>()) : void()), ...);
  }
  void get(HasFields auto& value) {
    const std::string_view after = enter_struct();
    std::apply([&](auto&... members) { ((rest_.empty() ? void() : this->get(members)), ...); }, value.fields());
    rest_ = after;
  }

  [[nodiscard]] bool finished() const { return ok_ && rest_.empty(); }

 private:
  template <class From, class To>
  void narrow(From from, To& to) {
    to = static_cast<To>(from);
    if (static_cast<From>(to) != from) ok_ = false;
  }
  std::uint64_t get_unsigned();
  std::int64_t get_signed();
  std::uint64_t get_count();
  std::string_view take(std::uint64_t size);
  // Narrows the input to one struct's members, and returns what follows them.
  std::string_view enter_struct();

  std::string_view rest_;
  // An item of one byte can take many in memory, so a message's items are limited in all.
  std::uint64_t items_left_ = std::uint64_t{1} << 20U;
  bool ok_ = true;
};

// How many bytes the struct at the start takes, its length included.
std::size_t struct_size(std::string_view bytes);

template <class T>
std::string encode(const T& value) {
  Encoder encoder;
  encoder.put(value);
  return std::move(encoder).take();
}

template <class T>
std::optional<T> decode(std::string_view bytes) {
  std::optional<T> value(std::in_place);
  Decoder decoder(bytes);
  decoder.get(*value);
  if (!decoder.finished()) value.reset();
  return value;
}

}  // namespace berth
