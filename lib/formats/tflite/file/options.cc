#include "formats/tflite/file/options.h"

#include <algorithm>

#include "flatbuffers/minireflect.h"
#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/file/schema.h"

namespace markeb::tflite {
namespace {

// Writers put a table's vectors right behind it. A larger number in an unknown field is taken for a scalar.
constexpr uint64_t kFurthestUnknownReference = 1 << 16;

// The types of a table's fields. None if the schema lacks the table.
std::span<const flatbuffers::TypeCode> FieldsOf(OptionsUnion which, uint8_t type) {
  const flatbuffers::TypeTable& members =
      which == OptionsUnion::kFirst ? *fb::FirstOptionsTypeTable() : *fb::SecondOptionsTypeTable();
  const int64_t member = flatbuffers::LookupEnum(type, members.values, members.num_elems);
  if (member <= 0) return {};  // The first member is NONE.
  const flatbuffers::TypeTable& table = *members.type_refs[members.type_codes[member].sequence_ref]();
  return {table.type_codes, table.num_elems};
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

Status CheckOptionRanges(const Options& options) {
  const std::pair<const char*, int32_t> sizes[] = {
      {"stride_h", options.stride_h},     {"stride_w", options.stride_w},      {"dilation_h", options.dilation_h},
      {"dilation_w", options.dilation_w}, {"filter_height", options.filter_h}, {"filter_width", options.filter_w}};
  for (const auto& [name, value] : sizes) {
    if (value < 1) return InvalidModel("%s is %d; it must be at least 1", name, value);
  }
  if (options.padding > Padding::kValid) {
    return InvalidModel("padding is %d; it must be SAME (0) or VALID (1)", static_cast<int>(options.padding));
  }
  if (options.activation > Activation::kSignBit) {
    return InvalidModel("its fused activation is %d, which TFLite does not define",
                        static_cast<int>(options.activation));
  }
  return OkStatus();
}

}  // namespace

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

  const std::span<const flatbuffers::TypeCode> fields = FieldsOf(which, type);
  uint64_t end = position + table_bytes;
  for (int field = 0; field < (vtable_bytes - 4) / 2; ++field) {
    const int64_t offset = Load<uint16_t>(&record.vtable[4 + 2 * field]);
    if (offset == 0) continue;
    if (offset < 4 || offset >= table_bytes) return damaged();
    if (field >= std::ssize(fields)) {
      if (!record.unknown_field) record.unknown_field = field;
      end = std::max(end, ReachOfUnknownField(file, position + offset));
      continue;
    }
    const auto element = static_cast<flatbuffers::ElementaryType>(fields[field].base_type);
    const bool is_string = element == flatbuffers::ET_STRING;
    const bool is_vector = is_string || fields[field].is_repeating;
    const int element_bytes = is_string ? 1 : static_cast<int>(flatbuffers::InlineSize(element, nullptr));
    const int field_bytes = is_vector ? 4 : element_bytes;
    if (offset + field_bytes > table_bytes || (position + offset) % field_bytes != 0) return damaged();
    if (!is_vector) continue;
    const std::optional<ByteSpan> elements = FollowOffset(file, position + offset, element_bytes);
    if (!elements) return damaged();
    record.vectors.push_back({offset, element_bytes, *elements});
  }
  record.body = file.subspan(position, end - position);
  return record;
}

StatusOr<Options> DecodeOptions(Builtin code, uint8_t type, const void* table) {
  const OptionsTable& expected = RowOf(code).options;
  if (expected.read == nullptr) return Options();
  // The run-times ignore a table of the wrong type, and zero the options where there is none.
  if (type != expected.type || table == nullptr) {
    if (expected.required) return InvalidModel("its options are missing, and they have no usable default");
    return Options{.pot_scale_int16 = false};
  }
  Options options = expected.read(table);
  MARKEB_RETURN_IF_ERROR(CheckOptionRanges(options));
  return options;
}

Status CheckOptionsAreKnown(const Operator& op) {
  if (!op.options.unknown_field) return OkStatus();
  return Unsupported("its options set field %d, which markeb does not know; convert without it, or update markeb",
                     *op.options.unknown_field);
}

}  // namespace markeb::tflite
