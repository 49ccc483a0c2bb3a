// Operators' option tables in the file. One of any type can be checked and copied, and those that a row names are
// decoded.
#pragma once

#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"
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

// `table` is null, or ParseOptionRecord has accepted it as number `type` of the first union. An operator whose row
// names no table gets the defaults.
StatusOr<Options> DecodeOptions(Builtin code, uint8_t type, const void* table);

// Unsupported if the operator's options set a field whose meaning markeb does not know, such as one that is newer than
// it. Only the device's own kernel can tell what such an operator computes.
Status CheckOptionsAreKnown(const Operator& op);

}  // namespace markeb::tflite
