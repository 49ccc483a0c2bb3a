#include "formats/tflite/file/option_records.h"

#include <algorithm>
#include <optional>
#include <string_view>

namespace markeb::tflite {
namespace {

// The fields of each type of table, by type number. A digit is a scalar of that many bytes; b, i and l are vectors of
// 1-byte, 4-byte and 8-byte elements. A test checks these against the published schema.
// clang-format off
constexpr std::string_view kFirstLayouts[] = {
    "", "1441441", "1444144", "4ii", "1", "144441", "411", "11", "11111b", "4", "41", "11", "1", "4444", "14411",
    "4411", "4", "i", "441", "4", "1", "1", "", "44", "", "", "", "1", "11", "1", "i", "111", "444441", "", "", "4",
    "", "11", "", "", "1", "", "", "", "", "", "", "", "", "14411", "1", "", "", "", "", "1", "", "1", "4441", "44",
    "", "4", "", "", "44", "", "", "", "", "144111", "1111", "144111", "", "", "11", "4", "", "1", "", "4", "1", "",
    "", "", "", "", "", "44", "", "", "", "", "44", "44", "4", "", "", "", "", "", "", "111", "11", "4", "", "",
    "14441444", "411", "", "", "", "bb", "", "", "88", "i", "1", "", "", "", "", "", "", "", "", "", ""};
constexpr std::string_view kSecondLayouts[] = {
    "", "8", "l", "lll", "llllb88l88l88l88i", "b1b4ib", "l4", "1lll814", "44", "l", "lll", "8", "lllli", "lllll4",
    "814", "44", "lll8l1", "l", "", "1", "4", "b4b14", "", "i"};
// clang-format on

// Writers put a table's vectors right behind it. A larger number in an unknown field is taken for a scalar.
constexpr uint64_t kFurthestUnknownReference = 1 << 16;

std::string_view LayoutOf(OptionsUnion which, uint8_t type) {
  const auto layouts =
      which == OptionsUnion::kFirst ? std::span<const std::string_view>(kFirstLayouts) : kSecondLayouts;
  return type < layouts.size() ? layouts[type] : "";
}

// The elements of the vector that the offset at `position` refers to, if they lie inside the file.
std::optional<ByteSpan> FollowOffset(ByteSpan file, uint64_t position, uint64_t element_bytes) {
  const uint64_t target = position + Load<uint32_t>(&file[position]);
  if (target == position || target % 4 != 0 || target + 4 > file.size()) return std::nullopt;
  const uint64_t size = Load<uint32_t>(&file[target]) * element_bytes;
  if (target + 4 + size > file.size()) return std::nullopt;
  return file.subspan(target + 4, size);
}

// An unknown field may be a scalar or an offset. Copying the table together with all that the field could refer to
// keeps both meanings. Returns the end of that stretch.
uint64_t ReachOfUnknownField(ByteSpan file, uint64_t position) {
  if (position % 4 != 0 || position + 4 > file.size()) return 0;
  if (Load<uint32_t>(&file[position]) > kFurthestUnknownReference) return 0;
  const std::optional<ByteSpan> elements = FollowOffset(file, position, 1);
  if (!elements) return 0;
  // As if the elements were the widest, and had a string's terminator.
  return std::min<uint64_t>(file.size(), (elements->data() - file.data()) + uint64_t{8} * elements->size() + 1);
}

}  // namespace

ByteSpan OptionRecord::Vector(int field) const {
  for (const OptionVector& vector : vectors) {
    if (vector.field == field) return vector.data;
  }
  return {};
}

int KnownFieldCount(OptionsUnion which, uint8_t type) { return static_cast<int>(LayoutOf(which, type).size()); }

StatusOr<OptionRecord> ParseOptionRecord(ByteSpan file, const void* table, OptionsUnion which, uint8_t type) {
  OptionRecord record;
  if (table == nullptr) return record;
  const auto damaged = [] { return InvalidModel("its options are damaged"); };
  const int64_t position = static_cast<const uint8_t*>(table) - file.data();
  const int64_t file_size = std::ssize(file);
  const int64_t vtable = position - Load<int32_t>(&file[position]);
  if (vtable < 0 || vtable + 4 > file_size) return damaged();
  const int64_t vtable_bytes = Load<uint16_t>(&file[vtable]);
  const int64_t table_bytes = Load<uint16_t>(&file[vtable + 2]);
  constexpr int64_t kMostFields = 128;
  if (vtable_bytes < 4 || vtable_bytes > 4 + 2 * kMostFields || vtable + vtable_bytes > file_size) return damaged();
  if (table_bytes < 4 || position + table_bytes > file_size) return damaged();
  record.vtable = file.subspan(vtable, vtable_bytes);
  record.position = position;

  const std::string_view layout = LayoutOf(which, type);
  uint64_t end = position + table_bytes;
  for (int field = 0; field < (vtable_bytes - 4) / 2; ++field) {
    const auto offset = static_cast<int64_t>(record.OffsetOf(field));
    if (offset == 0) continue;
    if (offset < 4 || offset >= table_bytes) return damaged();
    if (field >= layout.size()) {
      end = std::max(end, ReachOfUnknownField(file, position + offset));
      continue;
    }
    const char kind = layout[field];
    const bool is_scalar = kind <= '9';
    const int64_t field_bytes = is_scalar ? kind - '0' : 4;
    if (offset + field_bytes > table_bytes || (position + offset) % field_bytes != 0) return damaged();
    if (is_scalar) continue;
    const int element_bytes = kind == 'b' ? 1 : kind == 'i' ? 4 : 8;
    const std::optional<ByteSpan> elements = FollowOffset(file, position + offset, element_bytes);
    if (!elements) return damaged();
    record.vectors.push_back({field, element_bytes, *elements});
  }
  record.body = file.subspan(position, end - position);
  return record;
}

}  // namespace markeb::tflite
