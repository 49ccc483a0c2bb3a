// Operators' option tables as they lie in the file: enough to read a field, and to copy a table of any type.
#pragma once

#include <vector>

#include "support/bytes.h"
#include "support/status.h"

namespace markeb::tflite {

// An operator has two unions of options, each with its own type numbers.
enum class OptionsUnion : uint8_t { kFirst, kSecond };

// A vector or string that a field refers to.
struct OptionVector {
  int field = 0;
  int element_bytes = 1;
  ByteSpan data;
};

// All spans lie inside the file. A default record has no fields.
struct OptionRecord {
  ByteSpan vtable;
  // The table. If it has fields that are newer than markeb, also what follows it, as far as they might refer.
  ByteSpan body;
  size_t position = 0;  // Of `body` in the file, which gives its alignment.
  std::vector<OptionVector> vectors;

  // Where a field is in `body`, or 0 if it is absent.
  size_t OffsetOf(int field) const {
    const size_t slot = 4 + 2 * static_cast<size_t>(field);
    return slot + 2 <= vtable.size() ? Load<uint16_t>(&vtable[slot]) : 0;
  }

  // `field` must be one that this type of table is known to have, of this size.
  template <typename T>
  T Scalar(int field, T fallback = T{}) const {
    return OffsetOf(field) == 0 ? fallback : Load<T>(&body[OffsetOf(field)]);
  }

  ByteSpan Vector(int field) const;
};

// How many fields markeb knows this type of table to have.
int KnownFieldCount(OptionsUnion which, uint8_t type);

// `table` is null or points into `file`, and its vtable has been verified.
StatusOr<OptionRecord> ParseOptionRecord(ByteSpan file, const void* table, OptionsUnion which, uint8_t type);

}  // namespace markeb::tflite
