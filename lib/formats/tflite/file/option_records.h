// Operators' option tables as they lie in the file: enough to check and to copy a table of any type.
#pragma once

#include <optional>
#include <vector>

#include "support/bytes.h"
#include "support/status.h"

namespace markeb::tflite {

// An operator has two unions of options, each with its own type numbers.
enum class OptionsUnion : uint8_t { kFirst, kSecond };

// A vector or string that a field refers to.
struct OptionVector {
  int64_t field_offset = 0;  // In the table.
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
  std::optional<int> unknown_field;  // The first that is set, of those that the schema lacks.
};

// `table` is null or points into `file`, and its vtable has been verified.
StatusOr<OptionRecord> ParseOptionRecord(ByteSpan file, const void* table, OptionsUnion which, uint8_t type);

}  // namespace markeb::tflite
