#include "formats/tflite/runtime/dead_channels.h"

#include <algorithm>

#include "formats/tflite/runtime/filter_reach.h"

namespace markeb::tflite {
namespace {

// What an operator does with the channels of those data inputs that are as deep as its result.
enum class Kind : uint8_t {
  kMixes,
  kOfFirst,  // It keeps them apart, and its other inputs are parameters.
  kOfAll,    // It keeps them apart.
  kPads,     // The same as kOfFirst, but it adds elements of its own.
};

// Another axis may happen to be as long as the last one, and take its place.
bool KeepsLastAxis(const Subgraph& subgraph, const Operator& op) {
  const int64_t rank = std::ssize(subgraph.tensors[op.inputs[0]].shape);
  if (op.code == Builtin::kPack) return op.options.axis != -1 && op.options.axis != rank;
  const int parameter = op.input(op.code == Builtin::kStridedSlice ? 3 : 1);
  const auto list = parameter == kNoTensor ? std::nullopt : subgraph.tensors[parameter].Integers();
  if (!list || list->empty()) return false;
  if (op.code == Builtin::kTranspose) return list->back() == rank - 1;
  if (op.code != Builtin::kStridedSlice)
    return std::ranges::count(*list, -1) + std::ranges::count(*list, rank - 1) == 0;
  // The masks count the entries of the lists, which are axes only without these two.
  const bool is_plain = op.options.ellipsis_mask == 0 && op.options.new_axis_mask == 0;
  const bool drops_last =
      rank > 0 && rank <= 32 && (static_cast<uint32_t>(op.options.shrink_axis_mask) >> (rank - 1) & 1) != 0;
  return std::ranges::min(*list) > 0 && is_plain && !drops_last;
}

Kind KindOf(const Subgraph& subgraph, const Operator& op) {
  using enum Builtin;
  // clang-format off
  switch (op.code) {
    case kAveragePool2d: case kMaxPool2d: case kResizeBilinear:
    case kResizeNearestNeighbor: case kReshape: case kSqueeze: case kExpandDims: case kSlice: case kTile:
    case kBroadcastTo: case kMirrorPad: case kBatchToSpaceNd: case kQuantize: case kDequantize: case kCast: case kRelu:
    case kRelu6: case kReluN1To1: case kRelu0To1: case kLeakyRelu: case kLogistic: case kTanh: case kHardSwish:
    case kGelu: case kElu: case kExp: case kLog: case kSqrt: case kRsqrt: case kAbs: case kNeg: case kSquare:
      return Kind::kOfFirst;
    case kAdd: case kSub: case kMul: case kDiv: case kMaximum: case kMinimum: case kSquaredDifference: case kPrelu:
    case kConcatenation:
      return Kind::kOfAll;
    case kPad: case kPadv2: case kSpaceToBatchNd:
      return Kind::kPads;
    case kTranspose: case kStridedSlice: case kMean: case kSum: case kReduceMax: case kReduceMin:
      return KeepsLastAxis(subgraph, op) ? Kind::kOfFirst : Kind::kMixes;
    case kPack:
      return KeepsLastAxis(subgraph, op) ? Kind::kOfAll : Kind::kMixes;
    default:
      return Kind::kMixes;
  }
  // clang-format on
}

bool Joins(const Operator& op) { return op.code == Builtin::kConcatenation || op.code == Builtin::kPack; }

int64_t DepthOf(const Tensor& tensor) { return tensor.shape.empty() || tensor.is_dynamic ? 1 : tensor.shape.back(); }

// Of the first `depth` elements. Floats count as their bits.
FixedChannels ElementsOf(ByteSpan pixel, const Tensor& tensor) {
  const std::optional<DataType> type =
      tensor.type == TensorType::kFloat32 ? DataType::kInt32 : IntegerTypeOf(tensor.type);
  FixedChannels channels(DepthOf(tensor));
  if (!type || std::ssize(pixel) < DepthOf(tensor) * SizeOf(*type)) return channels;
  for (size_t c = 0; c < channels.size(); ++c) channels[c] = LoadElement(*type, &pixel[c * SizeOf(*type)]);
  return channels;
}

class Analysis {
 public:
  // `first_pixels` has an entry for each operator.
  Analysis(const Subgraph& subgraph, std::span<const Bytes> first_pixels)
      : subgraph_(subgraph), first_pixels_(first_pixels), fixed_(subgraph.tensors.size()), needed_(fixed_.size()) {}

  Status AppendTo(std::vector<std::vector<bool>>& dead, const Context& context) {
    for (size_t step = 0; step < subgraph_.operators.size(); ++step) {
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", 0));
      FindFixed(step);
    }
    for (const int output : subgraph_.outputs) NeedAll(output);
    for (auto op = subgraph_.operators.rbegin(); op != subgraph_.operators.rend(); ++op) {
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", 0));
      FindNeeded(*op);
    }
    for (const Operator& op : subgraph_.operators) {
      std::vector<bool>& channels = dead.emplace_back();
      for (int64_t c = 0; op.outputs.size() == 1 && c < Depth(op.outputs[0]); ++c)
        channels.push_back(!IsLive(op.outputs[0], c));
    }
    return OkStatus();
  }

 private:
  int64_t Depth(int tensor) const { return DepthOf(subgraph_.tensors[tensor]); }
  int64_t ZeroPoint(int tensor) const { return subgraph_.tensors[tensor].quantization.zero_point(); }
  bool IsLive(int tensor, int64_t c) { return !needed_[tensor].empty() && needed_[tensor][c] && !Fixed(tensor)[c]; }
  void NeedAll(int tensor) { needed_[tensor].assign(Depth(tensor), true); }
  void Need(int tensor, int64_t c) {
    needed_[tensor].resize(Depth(tensor));
    needed_[tensor][c] = true;
  }

  const FixedChannels& Fixed(int index) {
    if (!fixed_[index].empty()) return fixed_[index];
    const Tensor& tensor = subgraph_.tensors[index];
    const ByteSpan data = tensor.data;
    const int64_t row_bytes = Depth(index) * BitsOf(tensor.type) / 8;
    const bool has_equal_rows = tensor.is_constant && std::ssize(data) >= row_bytes &&
                                std::equal(data.begin() + row_bytes, data.end(), data.begin());
    return fixed_[index] = ElementsOf(has_equal_rows ? data : ByteSpan(), tensor);
  }

  // Empty unless it keeps their channels apart. One that is not as deep as the result is broadcast.
  std::span<const int> DataInputs(const Operator& op) const {
    const Kind kind = op.outputs.size() == 1 && op.input(0) != kNoTensor ? KindOf(subgraph_, op) : Kind::kMixes;
    const std::span<const int> inputs = std::span(op.inputs).first(kind == Kind::kMixes   ? 0
                                                                   : kind == Kind::kOfAll ? op.inputs.size()
                                                                                          : 1);
    const bool may_broadcast = kind == Kind::kOfAll && !Joins(op);
    const auto fits = [&](int input) {
      return input != kNoTensor && (Depth(input) == Depth(op.outputs[0]) || (may_broadcast && Depth(input) == 1));
    };
    const auto is_known = [&](int input) { return input == kNoTensor || subgraph_.tensors[input].is_constant; };
    const bool has_parameters = std::ranges::all_of(std::span(op.inputs).subspan(inputs.size()), is_known);
    return std::ranges::all_of(inputs, fits) && has_parameters ? inputs : std::span<const int>();
  }

  bool IsFixedByInputs(const Operator& op, std::span<const int> inputs, int64_t c) {
    const auto element = [&](int input) { return Fixed(input)[Depth(input) == 1 ? 0 : c]; };
    const auto is_zero = [&](int input) { return element(input) == ZeroPoint(input); };
    if (op.code == Builtin::kMul && std::ranges::any_of(inputs, is_zero)) return true;
    if (op.code == Builtin::kPadv2 && op.input(2) != kNoTensor)
      return element(inputs[0]) && element(inputs[0]) == Fixed(op.inputs[2]).at(0);
    if (KindOf(subgraph_, op) == Kind::kPads) return is_zero(inputs[0]);
    return std::ranges::all_of(
        inputs, [&](int input) { return element(input) && (!Joins(op) || element(input) == element(inputs[0])); });
  }

  // Once a channel is proven fixed, any run shows its element.
  void FindFixed(size_t step) {
    const Operator& op = subgraph_.operators[step];
    const std::optional<FilterReach> filter = FilterReach::Of(subgraph_, op);
    const std::span<const int> inputs = DataInputs(op);
    if (!filter && inputs.empty()) return;
    FixedChannels channels = ElementsOf(first_pixels_[step], subgraph_.tensors[op.outputs[0]]);
    for (int64_t c = 0; c < std::ssize(channels); ++c) {
      const bool is_fixed = filter
                                ? std::ssize(channels) == filter->outputs() && filter->IsFixed(c, Fixed(op.inputs[0]))
                                : IsFixedByInputs(op, inputs, c);
      if (!is_fixed) channels[c].reset();
    }
    fixed_[op.outputs[0]] = std::move(channels);
  }

  void FindNeeded(const Operator& op) {
    const std::optional<FilterReach> filter = FilterReach::Of(subgraph_, op);
    if (filter && filter->follows_channels() && Depth(op.outputs[0]) == filter->outputs()) {
      for (int64_t c = 0; c < filter->outputs(); ++c) {
        for (int64_t i = 0, count = IsLive(op.outputs[0], c) ? filter->weights_each() : 0; i < count; ++i) {
          if (filter->Weight(c, i) != 0) Need(op.inputs[0], filter->InputOf(c, i));
        }
      }
      return;
    }
    const std::span<const int> inputs = DataInputs(op);
    for (const int input : op.inputs) {
      if (input == kNoTensor || subgraph_.tensors[input].is_constant) continue;
      if (inputs.empty()) NeedAll(input);
      for (int64_t c = 0; !inputs.empty() && c < Depth(op.outputs[0]); ++c) {
        if (IsLive(op.outputs[0], c)) Need(input, Depth(input) == 1 ? 0 : c);
      }
    }
  }

  const Subgraph& subgraph_;
  const std::span<const Bytes> first_pixels_;
  std::vector<FixedChannels> fixed_;  // By tensor, as is the next.
  std::vector<std::vector<bool>> needed_;
};

}  // namespace

StatusOr<std::vector<std::vector<bool>>> FindDeadChannels(const Model& model, std::span<const Bytes> first_pixels,
                                                          const Context& context) {
  std::vector<std::vector<bool>> dead;
  for (const Subgraph& subgraph : model.subgraphs) {
    Analysis analysis(subgraph, first_pixels.subspan(dead.size(), subgraph.operators.size()));
    MARKEB_RETURN_IF_ERROR(analysis.AppendTo(dead, context));
  }
  return dead;
}

}  // namespace markeb::tflite
