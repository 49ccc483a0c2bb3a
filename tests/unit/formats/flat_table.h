// Tables written by field number, so that a test need not trust our schemas, and can go beyond them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "catch.h"
#include "flatbuffers/flatbuffers.h"
#include "support/status.h"

namespace markeb {

using FlatField =
    std::variant<int8_t, int32_t, int64_t, float, std::string, std::vector<int32_t>, std::vector<int64_t>>;
using FlatTable = std::map<int, FlatField>;

inline flatbuffers::uoffset_t AddTable(flatbuffers::FlatBufferBuilder& builder, const FlatTable& table) {
  std::map<int, flatbuffers::Offset<void>> vectors;
  for (const auto& [number, field] : table) {
    if (const auto* text = std::get_if<std::string>(&field)) vectors[number] = builder.CreateString(*text).Union();
    if (const auto* list = std::get_if<std::vector<int32_t>>(&field))
      vectors[number] = builder.CreateVector(*list).Union();
    if (const auto* list = std::get_if<std::vector<int64_t>>(&field))
      vectors[number] = builder.CreateVector(*list).Union();
  }
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const auto& entry : table) {
    const auto slot = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(entry.first));
    const auto add = [&]<typename T>(const T& value) {
      if constexpr (std::is_arithmetic_v<T>) {
        builder.AddElement(slot, value);
      } else {
        builder.AddOffset(slot, vectors[entry.first]);
      }
    };
    std::visit(add, entry.second);
  }
  return builder.EndTable(start);
}

inline void CheckFails(const Status& status, absl::StatusCode code, const std::string& words) {
  CAPTURE(MessageOf(status), words);
  CHECK(status.code() == code);
  CHECK(MessageOf(status).find(words) != std::string::npos);
}

template <typename T>
T Required(StatusOr<T> result) {
  CAPTURE(MessageOf(result.status()));
  REQUIRE(result.ok());
  return *std::move(result);
}

}  // namespace markeb
