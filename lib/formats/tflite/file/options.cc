#include "formats/tflite/file/options.h"

#include <variant>

#include "tflite/schema_generated.h"

namespace markeb::tflite {
namespace {

using OptionMember =
    std::variant<std::monostate, bool Options::*, int32_t Options::*, float Options::*, Padding Options::*,
                 Activation Options::*, std::string Options::*, std::vector<int64_t> Options::*>;

struct OptionTable {
  Builtin codes[7];  // Unused places hold code 0, which is ADD.
  uint8_t type;
  bool required;  // There is no usable default.
  OptionMember fields[7];
};

constexpr std::monostate kUnread;
using enum Builtin;
using O = Options;

// clang-format off
constexpr OptionTable kOptionTables[] = {
    {{kAdd}, 11, false, {&O::activation, &O::pot_scale_int16}},
    {{kSub}, 28, false, {&O::activation, &O::pot_scale_int16}},
    {{kMul}, 21, false, {&O::activation}},
    {{kDiv}, 29, false, {&O::activation}},
    {{kConv2d}, 1, true,
     {&O::padding, &O::stride_w, &O::stride_h, &O::activation, &O::dilation_w, &O::dilation_h, &O::int32_bias}},
    // Its kernels do not read quantized_bias_type.
    {{kTransposeConv}, 49, true, {&O::padding, &O::stride_w, &O::stride_h, &O::activation}},
    {{kAveragePool2d, kMaxPool2d, kL2Pool2d}, 5, true,
     {&O::padding, &O::stride_w, &O::stride_h, &O::filter_w, &O::filter_h, &O::activation}},
    {{kDepthwiseConv2d}, 2, true,
     {&O::padding, &O::stride_w, &O::stride_h, &O::depth_multiplier, &O::activation, &O::dilation_w, &O::dilation_h}},
    {{kFullyConnected}, 8, false, {&O::activation, &O::shuffled_weights, &O::keep_dims, kUnread, &O::int32_bias}},
    {{kBatchMatmul}, 101, false, {&O::adj_x, &O::adj_y}},
    {{kSvdf}, 6, true, {&O::count, &O::activation}},
    {{kUnidirectionalSequenceLstm}, 71, true,
     {&O::activation, &O::cell_clip, &O::projection_clip, &O::time_major, kUnread, &O::diagonal_recurrent}},
    {{kSoftmax}, 9, true, {&O::beta}},
    {{kLeakyRelu}, 75, false, {&O::alpha}},
    {{kGelu}, 116, false, {&O::approximate}},
    {{kL2Normalization}, 12, false, {&O::activation}},
    {{kMean, kSum, kReduceProd, kReduceMax, kReduceMin, kReduceAny, kReduceAll}, 27, false, {&O::keep_dims}},
    {{kCumsum}, 102, false, {&O::exclusive, &O::reverse}},
    {{kResizeBilinear}, 15, false, {kUnread, kUnread, &O::align_corners, &O::half_pixel_centers}},
    {{kResizeNearestNeighbor}, 74, false, {&O::align_corners, &O::half_pixel_centers}},
    {{kConcatenation}, 10, false, {&O::axis, &O::activation}},
    {{kReshape}, 17, false, {&O::dims}},
    {{kSqueeze}, 30, false, {&O::dims}},
    {{kSpaceToDepth}, 19, true, {&O::block_size}},
    {{kDepthToSpace}, 94, true, {&O::block_size}},
    {{kGather}, 23, false, {&O::axis, &O::batch_dims}},
    {{kStridedSlice}, 32, false,
     {&O::begin_mask, &O::end_mask, &O::ellipsis_mask, &O::new_axis_mask, &O::shrink_axis_mask, &O::end_is_offset}},
    {{kSplit}, 35, true, {&O::count}},
    {{kSplitV}, 79, true, {&O::count}},
    {{kPack}, 59, true, {&O::count, &O::axis}},
    {{kUnpack}, 64, true, {&O::count, &O::axis}},
    {{kOneHot}, 61, false, {&O::axis}},
    {{kMirrorPad}, 77, false, {&O::symmetric}},
    {{kIf}, 92, true, {&O::first_subgraph, &O::second_subgraph}},
    {{kWhile}, 93, true, {&O::first_subgraph, &O::second_subgraph}},
    {{kCallOnce}, 103, true, {&O::first_subgraph}},
    {{kVarHandle}, 111, false, {&O::container, &O::shared_name}},
};
// clang-format on

const OptionTable* FindOptionTable(Builtin code) {
  if (code == kAdd) return &kOptionTables[0];
  for (const OptionTable& table : kOptionTables) {
    for (Builtin listed : table.codes) {
      if (listed == code) return &table;
    }
  }
  return nullptr;
}

// Reads one field into its member. Absent fields are 0 in the format, but for the dilations and pot_scale_int16.
struct FieldReader {
  const OptionRecord& record;
  int field;
  Options& options;

  void operator()(std::monostate) const {}
  void operator()(bool Options::* member) const {
    const auto value = record.Scalar<uint8_t>(field, member == &O::pot_scale_int16);
    options.*member = member == &O::int32_bias ? value == static_cast<uint8_t>(TensorType::kInt32) : value != 0;
  }
  void operator()(int32_t Options::* member) const {
    options.*member = record.Scalar<int32_t>(field, member == &O::dilation_h || member == &O::dilation_w);
  }
  void operator()(std::string Options::* member) const {
    const ByteSpan text = record.Vector(field);
    (options.*member).assign(text.begin(), text.end());
  }
  void operator()(std::vector<int64_t> Options::* member) const {
    const ByteSpan values = record.Vector(field);
    for (size_t i = 0; i < values.size(); i += 4) (options.*member).push_back(Load<int32_t>(&values[i]));
  }
  template <typename T>
  void operator()(T Options::* member) const {
    options.*member = record.Scalar<T>(field);
  }
};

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

// `table` is null, or ParseOptionRecord has accepted it.
Status CheckNoFieldsFrom(int first, const void* table) {
  if (table == nullptr) return OkStatus();
  const auto& fields = *static_cast<const flatbuffers::Table*>(table);
  const int count = (Load<uint16_t>(fields.GetVTable()) - 4) / 2;
  for (int field = first; field < count; ++field) {
    if (Load<uint16_t>(fields.GetVTable() + 4 + 2 * ptrdiff_t{field}) == 0) continue;
    return Unsupported("its options set field %d, which markeb does not know; convert without it, or update markeb",
                       field);
  }
  return OkStatus();
}

}  // namespace

StatusOr<Options> DecodeOptions(Builtin code, uint8_t type, const OptionRecord& record) {
  Options options;
  const OptionTable* table = FindOptionTable(code);
  if (table == nullptr) return options;
  // The run-times ignore a table of the wrong type, and zero the options where there is none.
  if (type != table->type || record.body.empty()) {
    if (table->required) return InvalidModel("its options are missing, and they have no usable default");
    options.pot_scale_int16 = false;
    return options;
  }
  for (int field = 0; field < std::ssize(table->fields); ++field) {
    std::visit(FieldReader{record, field, options}, table->fields[field]);
  }
  MARKEB_RETURN_IF_ERROR(CheckOptionRanges(options));
  return options;
}

Status CheckOptionsAreKnown(const Operator& op) {
  const auto* record = static_cast<const fb::Operator*>(op.record);
  if (record == nullptr) return OkStatus();
  // FULLY_CONNECTED's last field, quant_spec, holds bytes that markeb can copy but not read.
  constexpr int kQuantSpecField = 5;
  const uint8_t type = record->builtin_options_type();
  const bool has_quant_spec = type == FindOptionTable(kFullyConnected)->type;
  MARKEB_RETURN_IF_ERROR(CheckNoFieldsFrom(
      has_quant_spec ? kQuantSpecField : KnownFieldCount(OptionsUnion::kFirst, type), record->builtin_options()));
  return CheckNoFieldsFrom(KnownFieldCount(OptionsUnion::kSecond, record->builtin_options2_type()),
                           record->builtin_options2());
}

}  // namespace markeb::tflite
