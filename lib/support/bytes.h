// Raw bytes. Every format that markeb reads or writes is little-endian, and so is every host it runs on.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace markeb {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::vector<uint8_t>;
using ByteSpan = std::span<const uint8_t>;

template <typename T>
T Load(const uint8_t* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <typename T>
void Store(uint8_t* destination, T value) {
  std::memcpy(destination, &value, sizeof value);
}

template <typename T>
void Append(Bytes& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  Store(bytes.data() + bytes.size() - sizeof value, value);
}

}  // namespace markeb
