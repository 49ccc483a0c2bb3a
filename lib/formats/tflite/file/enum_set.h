// A constant set of enumerators, for tables.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

namespace markeb::tflite {

// Its members are numbered below `kLimit`. Has takes any number, since files hold newer ones.
template <typename Enum, uint32_t kLimit>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> members) {
    for (Enum member : members) has_[static_cast<uint32_t>(member)] = true;
  }

  bool Has(Enum value) const { return static_cast<uint32_t>(value) < kLimit && has_[static_cast<uint32_t>(value)]; }
  bool empty() const { return has_ == EnumSet().has_; }

  constexpr EnumSet operator|(EnumSet other) const {
    for (uint32_t i = 0; i < kLimit; ++i) other.has_[i] = other.has_[i] || has_[i];
    return other;
  }

 private:
  std::array<bool, kLimit> has_ = {};
};

}  // namespace markeb::tflite
