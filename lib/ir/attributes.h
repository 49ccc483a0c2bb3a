// The one description of the text form's words and attributes, which both the printer and the parser follow.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ir/ops.h"

namespace markeb::ir {

// The printer reads the values that it is shown, and the parser replaces them.
class AttributeCodec {
 public:
  virtual ~AttributeCodec() = default;

  // As many numbers as `absent` has, each from `low` to `high`. They are left out when they equal `absent`.
  virtual void Numbers(const char* key, Dims& values, const Dims& absent, int64_t low, int64_t high) = 0;
  // Any count of numbers.
  virtual void List(const char* key, Dims& values) = 0;
  // An index into `words`.
  virtual void Word(const char* key, int& index, int absent, std::span<const char* const> words) = 0;
};

// Shows `codec` all attributes but those that can be long or random: constants, filters, tables and a concat's places.
void VisitAttributes(Op& op, AttributeCodec& codec);

// The operator called `name`, with its attributes absent.
std::optional<Op> OpNamed(std::string_view name);

}  // namespace markeb::ir
