// A false refusal stops a good model. So for each limit, here or in an operator's row, tests/model_files/micro_cases.py
// has a model that the real TFLite Micro refuses. An operator that breaks none of them is taken to run.
#include "formats/tflite/micro/kernels.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_join.h"
#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {
namespace {

using enum TensorType;
using enum Builtin;

// "int8, int16 or float32". It leaves out the types that no kernel computes with.
std::string TypesText(const TypeSet& types) {
  std::vector<std::string> names;
  for (TensorType type : {kBool, kInt4, kInt8, kUint8, kInt16, kInt32, kUint32, kInt64, kFloat32}) {
    if (types.Has(type)) names.push_back(NameOf(type));
  }
  return names.size() == 1 ? names[0] : absl::StrJoin(names.begin(), names.end() - 1, ", ") + " or " + names.back();
}

// The one custom operator whose limits are known.
constexpr std::string_view kDetection = "TFLite_Detection_PostProcess";
constexpr MicroLimits kDetectionLimits = {{kFloat32}};

// The types that go with some types of data.
struct Pairing {
  BuiltinSet kinds;
  TypeSet data;
  TypeSet partner;
};

// Weights are in slot 1.
constexpr Pairing kWeights[] = {
    {{kBatchMatmul, kConv2d, kDepthwiseConv2d, kFullyConnected, kSvdf, kTransposeConv}, {kFloat32}, {kFloat32}},
    {{kConv2d, kDepthwiseConv2d, kFullyConnected}, {kInt8}, {kInt8, kInt4}},
    {{kBatchMatmul, kSvdf, kTransposeConv, kUnidirectionalSequenceLstm}, {kInt8}, {kInt8}},
    {{kConv2d, kDepthwiseConv2d, kFullyConnected, kPrelu, kUnidirectionalSequenceLstm}, {kInt16}, {kInt8}},
    {{kTransposeConv}, {kInt16}, {kInt8, kInt16}},
    {{kBatchMatmul}, {kInt16}, {kInt16}},
};

constexpr Pairing kResults[] = {
    {{kArgMax, kArgMin, kShape}, kMicroTypes, {kInt32}},
    {{kCast}, kMicroTypes, {kFloat32, kInt8, kInt16, kInt32, kUint32, kBool}},
    {{kDequantize}, kMicroTypes, {kFloat32}},
    {{kQuantize}, {kFloat32, kInt32}, {kInt8, kInt16}},
    {{kQuantize}, {kInt8}, {kInt8, kUint8, kInt16, kInt32}},
    {{kQuantize}, {kInt16}, {kInt8, kInt16, kInt32}},
    {{kQuantize}, {kUint8}, {kInt8}},
    {{kBatchMatmul, kConv2d, kFullyConnected}, {kInt8}, {kInt8}},
    {{kBatchMatmul, kConv2d, kFullyConnected}, {kInt16}, {kInt16}},
};

// An input that holds axes, bounds or indices.
struct Parameter {
  BuiltinSet kinds;
  size_t slot;
  const char* name;
  TypeSet types;
  bool constant = false;
};

constexpr Parameter kParameters[] = {
    {{kArgMax, kArgMin, kCumsum, kMean, kReduceAll, kReduceMax, kReduceMin, kReverseV2, kSum}, 1, "axis", {kInt32}},
    {{kGather, kGatherNd}, 1, "indices", {kInt32}},
    {{kEmbeddingLookup}, 0, "indices", {kInt32}},
    {{kBatchToSpaceNd, kSpaceToBatchNd}, 1, "block shape", {kInt32}},
    {{kBroadcastTo}, 1, "shape", {kInt32, kInt64}, true},
    {{kExpandDims}, 1, "axis", {kInt32}, true},
    {{kFill}, 0, "shape", kMicroTypes, true},
    {{kPad, kPadv2}, 1, "paddings", {kInt32}, true},
    {{kResizeBilinear, kResizeNearestNeighbor}, 1, "size", {kInt32}, true},
    {{kSplit}, 0, "axis", kMicroTypes, true},
    {{kSplitV}, 2, "axis", kMicroTypes, true},
    {{kStridedSlice}, 1, "start", {kInt32}, true},
    {{kStridedSlice}, 2, "end", {kInt32}, true},
    {{kStridedSlice}, 3, "strides", {kInt32}, true},
    {{kTranspose}, 1, "permutation", kMicroTypes, true},
};

// A result whose quantisation is built into the kernel.
struct FixedResult {
  BuiltinSet kinds;
  TensorType data;
  TensorType result;
  int zero_point;
  int steps;             // In a real value of 1. 0 if the kernel does not check the scale.
  double tolerance = 0;  // Relative.
};

constexpr FixedResult kFixedResults[] = {
    {{kLogistic}, kInt8, kInt8, -128, 0},
    {{kLogistic, kTanh}, kInt16, kInt16, 0, 32768, 0.001},
    {{kLogSoftmax}, kInt8, kInt8, 127, 16},
    {{kSoftmax}, kInt8, kInt8, -128, 256},
    {{kSoftmax}, kInt8, kInt16, -32768, 65536, 0.001},
    {{kSoftmax}, kInt16, kInt16, 0, 32768, 0.001},
};

constexpr BuiltinSet kComparisons = {kEqual, kGreater, kGreaterEqual, kLess, kLessEqual, kNotEqual};
constexpr BuiltinSet kNeedScales = {kAdd, kAddN,         kConv2d, kCumsum, kDepthwiseConv2d, kSquaredDifference,
                                    kSub, kTransposeConv};
constexpr BuiltinSet kNeedSymmetricInt16 = {kAbs,  kBatchMatmul, kConcatenation, kLogistic,          kMul,
                                            kRelu, kRsqrt,       kSoftmax,       kSquaredDifference, kTanh};

constexpr size_t kMaxConcatenated = 10;

constexpr char kQuantiseAgain[] = "quantise the model again with the standard converter";
constexpr char kQuantiseFully[] =
    "quantise the activations too, with a representative data set, or leave the weights in float32";

// An operator, and the limits of its kernel.
struct Call : Operands {
  const MicroLimits& limits =
      op.code == kCustom && op.custom_code == kDetection ? kDetectionLimits : RowOf(op.code).micro;
  const size_t data_slot = RowOf(op.code).slots.first_data;

  // False if there is no kernel, or if the operator is too malformed.
  bool CanBeJudged() const { return !limits.data.empty() && has(data_slot) && !op.outputs.empty(); }
  bool IsAmong(const BuiltinSet& kinds) const { return kinds.Has(op.code); }
  const Tensor& data() const { return in(data_slot); }

  template <typename Predicate>
  const Tensor* Find(const std::vector<int>& tensors, Predicate holds) const {
    for (int index : tensors) {
      if (index != kNoTensor && holds(subgraph.tensors[index])) return &subgraph.tensors[index];
    }
    return nullptr;
  }

  // The first input or output for which `holds` is true, or null.
  template <typename Predicate>
  const Tensor* Find(Predicate holds) const {
    const Tensor* input = Find(op.inputs, holds);
    return input != nullptr ? input : Find(op.outputs, holds);
  }
};

std::string WrongType(const std::string& what, const TypeSet& taken, TensorType type) {
  const char* remedy = "export the model with a type that it takes there";
  if (type == kUint8 && taken.Has(kInt8)) {
    remedy = "convert the model with int8 in place of uint8";
  } else if ((type == kUint8 || type == kInt8 || type == kInt16) && taken.Has(kFloat32)) {
    remedy = "leave this operator in float32, behind a DEQUANTIZE";
  }
  return safe::StrFormat("its kernel takes %s in %s, not %s; %s", what, TypesText(taken), NameOf(type), remedy);
}

std::string CheckTypes(const Call& call) {
  const TensorType data = call.data().type;
  if (!call.limits.data.Has(data)) return WrongType("data", call.limits.data, data);
  const auto breaks = [&](const Pairing& pairing, TensorType partner) {
    return call.IsAmong(pairing.kinds) && pairing.data.Has(data) && !pairing.partner.Has(partner);
  };
  for (const Pairing& pairing : kWeights) {
    if (!call.has(1) || !breaks(pairing, call.in(1).type)) continue;
    if (data != kFloat32) return WrongType("the weights for " + NameOf(data), pairing.partner, call.in(1).type);
    return safe::StrFormat("its kernel does not take float32 data with %s weights; %s", NameOf(call.in(1).type),
                           kQuantiseFully);
  }
  for (const Pairing& pairing : kResults) {
    if (!breaks(pairing, call.out().type)) continue;
    return safe::StrFormat("from %s its kernel gives %s, not %s; export the model with such a result", NameOf(data),
                           TypesText(pairing.partner), NameOf(call.out().type));
  }
  return "";
}

std::string CheckRank(const Call& call) {
  const bool float_prelu = call.op.code == kPrelu && call.data().type == kFloat32;
  const int limit = float_prelu ? 4 : call.limits.max_rank;
  const int rank = std::max(call.data().rank(), call.out().rank());
  if (limit == 0 || rank <= limit) return "";
  return safe::StrFormat("its kernel takes at most %d dimensions, not %d; reshape to fewer around it", limit, rank);
}

std::string CheckParameters(const Call& call) {
  for (const Parameter& parameter : kParameters) {
    if (!call.IsAmong(parameter.kinds) || !call.has(parameter.slot)) continue;
    const Tensor& tensor = call.in(parameter.slot);
    const std::string name = std::string("the ") + parameter.name;
    if (!parameter.types.Has(tensor.type)) return WrongType(name, parameter.types, tensor.type);
    if (parameter.constant && !tensor.is_constant) {
      return "its kernel needs " + name + " as a constant; export the model with fixed shapes";
    }
  }
  return "";
}

bool QuantisedAlike(const Tensor& a, const Tensor& b, double tolerance = 0) {
  return a.quantization.zero_point() == b.quantization.zero_point() &&
         std::abs(a.quantization.scale() - b.quantization.scale()) <= tolerance;
}

// Whether the kernel would have to rescale, and cannot.
bool NeedsRescale(const Call& call) {
  const auto any_input_unlike = [&](const Tensor& model) {
    return call.Find(call.op.inputs, [&](const Tensor& input) { return !QuantisedAlike(input, model); }) != nullptr;
  };
  if (call.IsAmong({kAveragePool2d, kMaxPool2d})) return !QuantisedAlike(call.data(), call.out(), 1e-6);
  if (call.data().type != kInt8) return false;
  if (call.IsAmong({kReduceMax, kReduceMin})) return !QuantisedAlike(call.data(), call.out());
  if (call.op.code == kPadv2) return call.has(2) && !QuantisedAlike(call.in(2), call.out());
  if (call.op.code == kAddN) return any_input_unlike(call.data());
  return call.op.code == kConcatenation && any_input_unlike(call.out());
}

// What the kernel needs and the tensors lack, or "".
std::string MissingQuantisation(const Call& call) {
  const TensorType type = call.data().type;
  const Quantization& data = call.data().quantization;
  const Quantization& result = call.out().quantization;
  if (call.op.code == kQuantize && result.scales.size() != 1) return "a result with one scale";
  if (type == kInt32 && call.IsAmong({kAdd, kDiv, kSub}) && !data.scales.empty()) return "int32 data without a scale";
  if (type != kInt8 && type != kInt16) return "";

  if (data.scales.empty() && (call.IsAmong(kNeedScales) || (type == kInt8 && call.IsAmong({kAbs, kRsqrt})))) {
    return "a scale for its " + NameOf(type) + " data";
  }
  const auto out_of_range = [](const Tensor& t) { return t.quantization.scale() <= 0 || t.quantization.scale() >= 1; };
  if (type == kInt8 && call.IsAmong(kComparisons) && call.Find(call.op.inputs, out_of_range) != nullptr) {
    return "scales between 0 and 1";
  }
  const auto is_offset = [](const Tensor& t) { return t.type == kInt16 && t.quantization.zero_point() != 0; };
  if (type == kInt16 && call.IsAmong(kNeedSymmetricInt16) && call.Find(is_offset) != nullptr) {
    return "a zero point of 0 for int16";
  }
  for (const FixedResult& fixed : kFixedResults) {
    if (!call.IsAmong(fixed.kinds) || type != fixed.data || call.out().type != fixed.result) continue;
    if (result.zero_point() != fixed.zero_point)
      return safe::StrFormat("a result with zero point %d", fixed.zero_point);
    if (fixed.steps != 0 && std::abs(double{result.scale()} * fixed.steps - 1) > fixed.tolerance) {
      return safe::StrFormat("a result with scale 1/%d", fixed.steps);
    }
  }
  if (call.op.code == kFullyConnected && call.has(1) && call.has(2) && call.in(1).quantization.scales.size() <= 1) {
    const double error = double{data.scale()} * call.in(1).quantization.scale() - call.in(2).quantization.scale();
    if (std::abs(error) > 0.02 * result.scale()) return "a bias whose scale is the data's times the weights'";
  }
  return NeedsRescale(call) ? "one scale and zero point for its data and its result" : "";
}

std::string CheckQuantisation(const Call& call) {
  const std::string need = MissingQuantisation(call);
  return need.empty() ? "" : "its kernel needs " + need + "; " + kQuantiseAgain;
}

bool IsPlainLstm(const Call& call) {
  bool plain = call.op.inputs.size() == lstm_slot::kCount;
  for (size_t slot = 0; slot < lstm_slot::kCount; ++slot) plain = plain && call.has(slot) == lstm_slot::IsPlain(slot);
  return plain;
}

bool ReversesApart(const Call& call) {
  const StatusOr<std::vector<bool>> axes = call.AxisSet(1, call.data().rank());
  if (!axes.ok()) return false;
  const auto after_first_run = std::find(std::find(axes->begin(), axes->end(), true), axes->end(), false);
  return std::find(after_first_run, axes->end(), true) != axes->end();
}

bool HasNegative(const Tensor& list) {
  return std::ranges::any_of(list.Integers().value_or(Shape()), [](int64_t value) { return value < 0; });
}

// The limits that one kind of operator has.
std::string CheckForm(const Call& call) {
  const Options& options = call.options;
  if (call.IsAmong({kConcatenation, kL2Normalization}) && options.activation != Activation::kNone) {
    return "its kernel takes no fused activation; make that an operator of its own";
  }
  if (call.op.code == kConcatenation && call.op.inputs.size() > kMaxConcatenated) {
    return safe::StrFormat("its kernel joins at most %d tensors, not %d; join them in groups", kMaxConcatenated,
                           call.op.inputs.size());
  }
  if (call.op.code == kReshape && call.data().ElementCount() != call.out().ElementCount()) {
    return "it works out no shape at run time, and those in the file disagree; export the model with fixed shapes";
  }
  if (call.op.code == kStridedSlice &&
      (options.new_axis_mask != 0 || (options.ellipsis_mask & ~(options.begin_mask & options.end_mask)) != 0)) {
    return "its kernel knows neither an ellipsis nor new axes; slice each axis by itself, and reshape afterwards";
  }
  if (call.op.code == kUnidirectionalSequenceLstm && !IsPlainLstm(call)) {
    return "its kernel takes 24 inputs and four gates, with no peepholes, projection or normalisation; export a "
           "plain LSTM with a current converter";
  }
  if (call.op.code == kResizeBilinear && options.align_corners && options.half_pixel_centers) {
    return "its kernel takes align_corners or half_pixel_centers, not both; choose one";
  }
  if (!call.has(1)) return "";
  if (call.op.code == kFullyConnected && call.in(1).type == kInt4 && call.in(1).quantization.scales.size() > 1) {
    return "its kernel takes int4 weights with only one scale; quantise them per tensor, or to int8";
  }
  if (call.op.code == kGatherNd && call.in(1).rank() > 0 && call.shape(1).back() > 5) {
    return "its kernel takes indices into at most 5 dimensions; reshape to fewer around it";
  }
  if (call.op.code == kReverseV2 && ReversesApart(call)) {
    return "its kernel reverses only neighbouring axes; reverse one axis at a time";
  }
  if (call.op.code == kTranspose && HasNegative(call.in(1))) {
    return "its kernel takes no negative axis; count the axes from the front";
  }
  return "";
}

}  // namespace

std::string WhyMicroRefuses(const Subgraph& subgraph, const Operator& op) {
  const Call call = {{subgraph, op}};
  if (!call.CanBeJudged()) return "";
  if (const Tensor* tensor = call.Find([](const Tensor& t) { return !kMicroTypes.Has(t.type); })) {
    return "it cannot hold a tensor of type " + NameOf(tensor->type) + "; export the model without one";
  }
  for (const auto check : {CheckTypes, CheckRank, CheckParameters, CheckQuantisation, CheckForm}) {
    if (std::string reason = check(call); !reason.empty()) return reason;
  }
  return "";
}

std::string WhyMicroMisreads(const Subgraph& subgraph, const Operator& op) {
  const Call call = {{subgraph, op}};
  if (!call.CanBeJudged()) return "";
  const TensorType data = call.data().type;
  if (call.op.code == kUnidirectionalSequenceLstm && data == kFloat32 && call.has(1) && call.in(1).type != data) {
    return safe::StrFormat("its kernel would read the %s weights as float32; %s", NameOf(call.in(1).type),
                           kQuantiseFully);
  }
  const std::vector<float>& scales = call.data().quantization.scales;
  if (call.op.code == kDequantize && std::ranges::any_of(scales, [&](float scale) { return scale != scales[0]; })) {
    return safe::StrFormat("its kernel would use the first channel's scale for all; %s", kQuantiseFully);
  }
  if (call.op.code == kTransposeConv && data == kInt16 && call.has(3) && call.in(3).type == kInt32) {
    return "its kernel would read the int32 bias as int64; convert the model with int64 biases";
  }
  return "";
}

}  // namespace markeb::tflite
