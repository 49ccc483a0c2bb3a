#include "formats/tflite/import/narrow_int64.h"

#include <algorithm>
#include <map>

#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {
namespace {

// The least value and the greatest, if they fit int32.
using Bounds = std::optional<std::pair<int64_t, int64_t>>;

Bounds BoundsOf(std::span<const int64_t> values) {
  if (values.empty()) return std::nullopt;
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return *least >= INT32_MIN && *most <= INT32_MAX ? Bounds({*least, *most}) : std::nullopt;
}

class Bounder {
 public:
  explicit Bounder(const Subgraph& subgraph) : subgraph_(subgraph) {}

  Bounds Of(int index) {
    const auto [entry, is_new] = known_.try_emplace(index);
    const Tensor& tensor = subgraph_.tensors[index];
    const std::optional<DataType> type = IntegerTypeOf(tensor.type);
    if (is_new && type) entry->second = BoundsOf(tensor.Integers().value_or(std::vector{MinOf(*type), MaxOf(*type)}));
    return entry->second;
  }

  void Add(const Operator& op) {
    const auto is_wide = [&](int tensor) {
      return TypeSet{TensorType::kInt32, TensorType::kInt64}.Has(subgraph_.tensors[tensor].type);
    };
    if (RowOf(op.code).importer.data.empty() || std::ranges::none_of(op.outputs, is_wide)) return;
    const Bounds bounds = BoundsOf(Extremes(op));
    for (const int output : op.outputs) {
      if (bounds && is_wide(output) && subgraph_.tensors[output].quantization.scales.empty()) known_[output] = bounds;
    }
  }

 private:
  // Values between which all of its results lie. Empty if they are not known.
  std::vector<int64_t> Extremes(const Operator& op) {
    using enum Builtin;
    if (op.code == kArgMax || op.code == kArgMin) {
      const Shape& shape = subgraph_.tensors[op.inputs[0]].shape;
      return {0, subgraph_.tensors[op.inputs[0]].is_dynamic || shape.empty() ? INT64_MAX : std::ranges::max(shape)};
    }
    std::vector<int64_t> ends;
    for (const int input : DataOf(op)) {
      const Bounds bounds = Of(input);
      if (!bounds) return {};
      ends.insert(ends.end(), {bounds->first, bounds->second});
    }
    constexpr BuiltinSet kPicks = {kCast, kMaximum, kMinimum, kSelect, kSelectV2, kReduceMax, kReduceMin};
    if (op.options.activation != Activation::kNone) return {};
    if (OnlyMoves(op) || kPicks.Has(op.code)) return ends;
    if (op.code == kNeg) return {-ends[0], -ends[1]};
    if (op.code == kAdd) return {ends[0] + ends[2], ends[1] + ends[3]};
    if (op.code == kSub) return {ends[0] - ends[3], ends[1] - ends[2]};
    if (op.code == kMul) return {ends[0] * ends[2], ends[0] * ends[3], ends[1] * ends[2], ends[1] * ends[3]};
    return {};
  }

  const Subgraph& subgraph_;
  std::map<int, Bounds> known_;
};

void Narrow(Tensor& tensor, std::deque<Bytes>& storage) {
  if (tensor.type != TensorType::kInt64) return;
  if (const std::optional<std::vector<int64_t>> values = tensor.Integers()) {
    Bytes& data = storage.emplace_back();
    for (const int64_t value : *values) Append(data, static_cast<int32_t>(value));
    tensor.data = data;
  }
  tensor.type = TensorType::kInt32;
}

}  // namespace

std::optional<NarrowedSubgraph> NarrowInt64(const Subgraph& subgraph) {
  const auto is_long = [&](int tensor) { return subgraph.tensors[tensor].type == TensorType::kInt64; };
  const auto needs_narrowing = [&](const Operator& op) {
    const TypeSet& types = RowOf(op.code).importer.data;
    return types.Has(TensorType::kInt32) && !types.Has(TensorType::kInt64) && std::ranges::all_of(DataOf(op), is_long);
  };
  if (std::ranges::none_of(subgraph.operators, needs_narrowing)) return std::nullopt;
  NarrowedSubgraph narrowed = {subgraph};
  Bounder bounder(subgraph);
  for (const Operator& op : subgraph.operators) {
    bounder.Add(op);
    std::vector<int> tensors(DataOf(op).begin(), DataOf(op).end());
    tensors.insert(tensors.end(), op.outputs.begin(), op.outputs.end());
    const bool serves =
        needs_narrowing(op) && std::ranges::all_of(tensors, [&](int tensor) { return bounder.Of(tensor).has_value(); });
    narrowed.serves.push_back(serves);
    for (size_t i = 0; serves && i < tensors.size(); ++i)
      Narrow(narrowed.subgraph.tensors[tensors[i]], narrowed.storage);
  }
  return narrowed;
}

}  // namespace markeb::tflite
