// The integer element types that the compiler computes with.
#pragma once

#include <cstdint>
#include <limits>

#include "support/bytes.h"

namespace markeb {

enum class DataType : uint8_t { kUint8, kInt8, kUint16, kInt16, kInt32, kInt64 };

constexpr int64_t SizeOf(DataType type) {
  constexpr int64_t kSizes[] = {1, 1, 2, 2, 4, 8};
  return kSizes[static_cast<int>(type)];
}

constexpr const char* NameOf(DataType type) {
  constexpr const char* kNames[] = {"u8", "i8", "u16", "i16", "i32", "i64"};
  return kNames[static_cast<int>(type)];
}

constexpr bool IsSigned(DataType type) { return type != DataType::kUint8 && type != DataType::kUint16; }

constexpr int64_t MaxOf(DataType type) {
  return std::numeric_limits<int64_t>::max() >> (64 - 8 * SizeOf(type) - (IsSigned(type) ? 0 : 1));
}

constexpr int64_t MinOf(DataType type) { return IsSigned(type) ? -MaxOf(type) - 1 : 0; }

inline int64_t LoadElement(DataType type, const uint8_t* source) {
  switch (type) {
    case DataType::kUint8:
      return *source;
    case DataType::kInt8:
      return Load<int8_t>(source);
    case DataType::kUint16:
      return Load<uint16_t>(source);
    case DataType::kInt16:
      return Load<int16_t>(source);
    case DataType::kInt32:
      return Load<int32_t>(source);
    case DataType::kInt64:
      break;
  }
  return Load<int64_t>(source);
}

// Keeps the low bytes of `value`.
inline void StoreElement(DataType type, uint8_t* destination, int64_t value) {
  std::memcpy(destination, &value, SizeOf(type));
}

}  // namespace markeb
