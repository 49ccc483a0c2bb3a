// Typed indices, so that one kind of thing is never looked up in another kind's table.
#pragma once

#include <compare>
#include <cstdint>

namespace markeb {

template <typename Tag>
struct Id {
  int32_t index = -1;

  constexpr bool valid() const { return index >= 0; }
  auto operator<=>(const Id&) const = default;
};

}  // namespace markeb
