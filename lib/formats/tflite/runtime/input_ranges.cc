// Each operator's requirements travel back from its operands to the inputs, against the order of running.
#include "formats/tflite/runtime/input_ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "formats/tflite/file/operands.h"

namespace markeb::tflite {
namespace {

using enum Builtin;

constexpr double kEndless = std::numeric_limits<double>::infinity();
// A position has an element for each axis. A longer list gets one range for all.
constexpr int64_t kLongestPosition = 64;

struct Bounds {
  double low = -kEndless;
  double high = kEndless;
};

// The bounds of the elements in order, repeated until the tensor ends. Empty if there are none.
using Cycle = std::vector<Bounds>;

struct Requirement {
  Cycle valid;                   // Any other value is a fault.
  std::optional<Bounds> useful;  // Any other value is clamped.
};

Bounds Between(int64_t low, int64_t high) { return {static_cast<double>(low), static_cast<double>(high)}; }

// If no value suits both, the first is kept.
Bounds Both(Bounds a, Bounds b) {
  const Bounds both = {std::max(a.low, b.low), std::min(a.high, b.high)};
  return both.low <= both.high ? both : a;
}

// For a tensor whose elements have been rearranged.
Cycle Mixed(const Cycle& cycle) {
  Bounds all;
  for (const Bounds& bounds : cycle) all = Both(all, bounds);
  return cycle.empty() ? Cycle() : Cycle{all};
}

void Add(const Requirement& more, Requirement& requirement) {
  if (more.useful) {
    const Bounds known = requirement.useful.value_or(*more.useful);
    requirement.useful = {std::min(known.low, more.useful->low), std::max(known.high, more.useful->high)};
  }
  if (more.valid.empty()) return;
  const size_t length = std::max(requirement.valid.size(), more.valid.size());
  const auto fit = [&](const Cycle& cycle) {
    return cycle.empty() ? Cycle(1) : cycle.size() == length ? cycle : Mixed(cycle);
  };
  const Cycle a = fit(requirement.valid);
  const Cycle b = fit(more.valid);
  requirement.valid.resize(length);
  for (size_t i = 0; i < length; ++i) requirement.valid[i] = Both(a[i % a.size()], b[i % b.size()]);
}

Cycle IndicesInto(const Shape& shape, int64_t first_axis, int64_t axes) {
  if (first_axis < 0) first_axis += std::ssize(shape);
  Cycle cycle;
  for (int64_t axis = first_axis; first_axis >= 0 && axis < std::ssize(shape) && axis - first_axis < axes; ++axis)
    cycle.push_back(Between(0, std::max<int64_t>(shape[axis] - 1, 0)));
  return cycle;
}

int64_t LastSize(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }

Shape ConstantList(const Operands& o, size_t slot) {
  const bool is_list = o.has(slot) && o.in(slot).ElementCount() <= kLongestPosition;
  return is_list ? o.in(slot).Integers().value_or(Shape()) : Shape();
}

Cycle StartsOfPart(const Shape& whole, const Shape& part) {
  Cycle cycle;
  for (size_t axis = 0; whole.size() == part.size() && axis < whole.size(); ++axis)
    cycle.push_back(Between(0, std::max<int64_t>(whole[axis] - part[axis], 0)));
  return cycle;
}

// Where both the start and the size are free, they share the axis.
Cycle SliceOperand(const Operands& o, size_t slot) {
  const Shape& whole = o.shape(0);
  const Shape starts = ConstantList(o, 1);
  const Shape sizes = ConstantList(o, 2);
  const bool is_fixed = !o.out().is_dynamic && o.out().shape.size() == whole.size();
  Cycle cycle;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const int64_t all = whole[axis];
    const int64_t room = all - (axis < starts.size() ? std::clamp<int64_t>(starts[axis], 0, all) : all / 2);
    const bool takes_rest = axis < sizes.size() && sizes[axis] < 0;
    const int64_t most = is_fixed ? o.out().shape[axis] : takes_rest ? 1 : axis < sizes.size() ? sizes[axis] : room;
    const int64_t last_start = std::max<int64_t>(all - most, 0);
    cycle.push_back(slot == 1 ? Between(is_fixed && takes_rest ? last_start : 0, last_start)
                              : Between(is_fixed ? most : std::min<int64_t>(most, 1), most));
  }
  return cycle;
}

// Bounds past an end are no fault here, but they would change the result's shape.
Cycle StridedSliceOperand(const Operands& o, size_t slot) {
  const Options& options = o.options;
  const Shape steps = ConstantList(o, 3);
  if (options.ellipsis_mask != 0 || options.new_axis_mask != 0 || steps.size() > o.shape(0).size()) return {};
  Cycle cycle;
  size_t result_axis = 0;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const int64_t all = o.shape(0)[axis];
    const bool shrinks = (options.shrink_axis_mask >> axis & 1) != 0;
    const bool is_fixed = !shrinks && !o.out().is_dynamic && result_axis < o.out().shape.size();
    const int64_t count = is_fixed ? o.out().shape[result_axis++] : 1;
    const int64_t reach = std::min((count - 1) * std::clamp<int64_t>(steps[axis], 1, INT32_MAX) + 1, all);
    const bool is_read =
        ((slot == 1 ? options.begin_mask : options.end_mask | options.shrink_axis_mask) >> axis & 1) == 0;
    if (!is_read) {
      cycle.emplace_back();
    } else if (steps[axis] < 0) {
      cycle.push_back(Between(0, std::max<int64_t>(all - 1, 0)));
    } else {
      cycle.push_back(slot == 1 ? Between(0, all - reach) : Between(reach, options.end_is_offset ? reach : all));
    }
  }
  return cycle;
}

// What the operator itself takes in `slot`.
Cycle ValidValues(const Operands& o, size_t slot) {
  const Shape& result = o.out().shape;
  const auto only_in = [&](size_t wanted, Cycle cycle) { return slot == wanted ? std::move(cycle) : Cycle(); };
  switch (o.op.code) {
    case kDiv:
    case kFloorDiv:
    case kFloorMod:
      return o.out().type == TensorType::kInt32 || o.out().type == TensorType::kInt64 ? only_in(1, {{1, 100}})
                                                                                      : Cycle();
    case kGather:
      return only_in(1, IndicesInto(o.shape(0), o.options.axis, 1));
    case kGatherNd:
      return only_in(1, IndicesInto(o.shape(0), 0, LastSize(o.shape(slot))));
    case kScatterNd:
      return only_in(0, IndicesInto(result, 0, LastSize(o.shape(0))));
    case kSparseToDense:
      return only_in(0, IndicesInto(result, 0, std::ssize(result)));
    case kEmbeddingLookup:
    case kEmbeddingLookupSparse: {
      const size_t table = o.op.code == kEmbeddingLookup ? 1 : 4;
      return o.has(table) ? only_in(0, IndicesInto(o.shape(table), 0, 1)) : Cycle();
    }
    case kOneHot:
      return only_in(0, IndicesInto(result, o.options.axis, 1));
    case kUnsortedSegmentSum:
    case kUnsortedSegmentProd:
    case kUnsortedSegmentMax:
    case kUnsortedSegmentMin:
      return only_in(1, IndicesInto(result, 0, 1));
    case kTopkV2:
      return only_in(1, {Between(LastSize(result), LastSize(result))});
    case kDynamicUpdateSlice:
      return o.has(1) ? only_in(2, StartsOfPart(o.shape(0), o.shape(1))) : Cycle();
    case kSlice:
      return slot == 1 || slot == 2 ? SliceOperand(o, slot) : Cycle();
    case kStridedSlice:
      return slot == 1 || slot == 2 ? StridedSliceOperand(o, slot) : Cycle();
    default:
      return {};
  }
}

std::vector<double> PlainConstants(const Tensor& tensor) {
  std::vector<double> values;
  if (!tensor.is_constant || tensor.is_sparse) return values;
  if (tensor.type == TensorType::kFloat32) {
    for (size_t at = 0; at + sizeof(float) <= tensor.data.size(); at += sizeof(float))
      values.push_back(Load<float>(&tensor.data[at]));
  } else if (tensor.type == TensorType::kInt32 || tensor.type == TensorType::kInt64) {
    for (const int64_t value : tensor.Integers().value_or(Shape())) values.push_back(static_cast<double>(value));
  }
  return values;
}

// Undoes a sum or a product with a constant.
Cycle BeforeArithmetic(const Operands& o, size_t slot, const Cycle& after) {
  if (after.empty() || slot > 1 || !o.has(1)) return {};
  const std::vector<double> constants = PlainConstants(o.in(1 - slot));
  const auto undo = [&](Bounds bounds, double constant) -> Bounds {
    if (!std::isfinite(constant) || (o.op.code == kMul && constant == 0)) return {};
    const auto back = [&](double value) {
      if (o.op.code == kSub) return slot == 0 ? value + constant : constant - value;
      return o.op.code == kMul ? value / constant : value - constant;
    };
    return {std::min(back(bounds.low), back(bounds.high)), std::max(back(bounds.low), back(bounds.high))};
  };
  Cycle before;
  const int64_t count = o.out().ElementCount();
  const bool is_aligned = count <= kLongestPosition && (constants.size() == 1 || std::ssize(constants) == count);
  if (is_aligned) {
    for (int64_t i = 0; i < count; ++i)
      before.push_back(undo(after[i % after.size()], constants[i % constants.size()]));
    return o.in(slot).ElementCount() == count ? before : Mixed(before);
  }
  if (constants.size() == 1 && o.in(slot).ElementCount() == count) {
    for (const Bounds& bounds : after) before.push_back(undo(bounds, constants[0]));
    return before;
  }
  const Bounds all = Mixed(after)[0];
  for (const double constant : constants) before.push_back(undo(all, constant));
  return Mixed(before);
}

// A position is often joined from its coordinates, along the last axis.
Cycle BeforeJoin(const Operands& o, size_t slot, const Cycle& after) {
  const Shape& result = o.out().shape;
  const bool is_last_axis = o.options.axis == -1 || o.options.axis == std::ssize(result) - 1;
  if (std::ssize(after) != LastSize(result) || after.empty()) return Mixed(after);
  if (!is_last_axis) return after;
  const auto width = [&](size_t part) { return o.op.code == kPack || !o.has(part) ? 1 : LastSize(o.shape(part)); };
  int64_t first = 0;
  for (size_t part = 0; part < slot; ++part) first += width(part);
  if (first + width(slot) > std::ssize(after)) return Mixed(after);
  return {after.begin() + first, after.begin() + first + width(slot)};
}

// What the readers of a result require of the operand in `slot`.
Requirement PassBack(const Operands& o, size_t slot, const Requirement& after) {
  const auto from_slot = [&](size_t data, Cycle valid) {
    return slot == data ? Requirement{std::move(valid), after.useful} : Requirement();
  };
  // clang-format off
  switch (o.op.code) {
    case kReshape: case kSqueeze: case kExpandDims:
      return from_slot(0, after.valid);
    case kTranspose: case kReverseV2: case kSlice: case kStridedSlice: case kSplitV: case kUnpack: case kTile:
    case kBroadcastTo: case kGather: case kGatherNd: case kPad: case kPadv2: case kMirrorPad:
      return from_slot(0, Mixed(after.valid));
    case kSplit: return from_slot(1, Mixed(after.valid));
    case kConcatenation: case kPack: return {BeforeJoin(o, slot, after.valid), after.useful};
    case kCast: return {after.valid};
    case kAdd: case kSub: case kMul: return {BeforeArithmetic(o, slot, after.valid)};
    default: return {};
  }
  // clang-format on
}

std::optional<Bounds> QuantisedRange(const Operands& o) {
  const Quantization& quantization = o.out().quantization;
  const std::optional<DataType> stored = IntegerTypeOf(o.out().type);
  if (o.op.code != kQuantize || o.in(0).type != TensorType::kFloat32 || !stored || !(quantization.scale() > 0))
    return std::nullopt;
  const auto real = [&](int64_t value) {
    return quantization.scale() * (static_cast<double>(value) - static_cast<double>(quantization.zero_point()));
  };
  return Bounds{real(MinOf(*stored)), real(MaxOf(*stored))};
}

class Tracer {
 public:
  explicit Tracer(const Model& model) : model_(model) {}

  // Recurses through calls, whose depth is limited.
  const std::vector<Requirement>& OfInputs(int index) {
    if (const auto known = of_inputs_.find(index); known != of_inputs_.end()) return known->second;
    const Subgraph& subgraph = model_.subgraphs[index];
    std::vector<Requirement> requirements(subgraph.tensors.size());
    for (auto op = subgraph.operators.rbegin(); op != subgraph.operators.rend(); ++op)
      Visit({subgraph, *op}, requirements);
    std::vector<Requirement>& of_inputs = of_inputs_[index];
    for (const int input : subgraph.inputs) of_inputs.push_back(requirements[input]);
    return of_inputs;
  }

 private:
  void Visit(const Operands& o, std::vector<Requirement>& requirements) {
    for (const int callee : CalleesOf(o.op)) {
      const std::vector<Requirement>& passed = OfInputs(callee);
      const std::span<const int> arguments = std::span(o.op.inputs).last(passed.size());
      for (size_t i = 0; i < passed.size(); ++i) Add(passed[i], requirements[arguments[i]]);
    }
    if (o.op.outputs.empty() || !o.has(0)) return;
    Requirement after;
    for (const int output : o.op.outputs) Add(requirements[output], after);
    for (size_t slot = 0; slot < o.op.inputs.size(); ++slot) {
      if (!o.has(slot) || o.in(slot).is_constant) continue;
      Add({ValidValues(o, slot), QuantisedRange(o)}, requirements[o.op.inputs[slot]]);
      Add(PassBack(o, slot, after), requirements[o.op.inputs[slot]]);
    }
  }

  const Model& model_;
  std::map<int, std::vector<Requirement>> of_inputs_;
};

std::optional<model::ValueRange> RangeOf(const Tensor& tensor, const Requirement& requirement) {
  const auto is_bounded = [](Bounds bounds) { return std::isfinite(bounds.low) && std::isfinite(bounds.high); };
  if (std::ranges::none_of(requirement.valid, is_bounded)) {
    if (!requirement.useful || !is_bounded(*requirement.useful)) return std::nullopt;
    return model::ValueRange{requirement.useful->low, requirement.useful->high};
  }
  model::ValueRange range = {kEndless, -kEndless};
  for (Bounds bounds : requirement.valid) {
    if (!is_bounded(bounds)) bounds = {0, 1};
    if (const std::optional<DataType> type = IntegerTypeOf(tensor.type)) {
      // A double holds every whole number up to here.
      constexpr int64_t kExact = int64_t{1} << 52;
      const int64_t highest = tensor.type == TensorType::kBool ? 1 : std::min(MaxOf(*type), kExact);
      const Bounds stored = Between(std::max(MinOf(*type), -kExact), highest);
      bounds.low = std::clamp(std::ceil(bounds.low), stored.low, stored.high);
      bounds.high = std::clamp(std::floor(bounds.high), bounds.low, stored.high);
    }
    range.low = std::min(range.low, bounds.low);
    range.high = std::max(range.high, bounds.high);
    range.of_elements.emplace_back(bounds.low, bounds.high);
  }
  return range;
}

}  // namespace

std::vector<std::optional<model::ValueRange>> RangesOfInputs(const Model& model, int subgraph) {
  const Subgraph& entry = model.subgraphs[subgraph];
  Tracer tracer(model);
  std::vector<std::optional<model::ValueRange>> ranges;
  for (const Requirement& requirement : tracer.OfInputs(subgraph))
    ranges.push_back(RangeOf(entry.tensors[entry.inputs[ranges.size()]], requirement));
  return ranges;
}

}  // namespace markeb::tflite
