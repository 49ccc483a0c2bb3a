// A false refusal stops a good model, so each limit here has a model in tests/model_files/micro_cases.py that the real
// TFLite Micro refuses. An operator that breaks none of them is taken to run.
#include "formats/tflite/micro/kernels.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_join.h"
#include "formats/tflite/file/operands.h"

namespace markeb::tflite {
namespace {

using enum TensorType;

class Types {
 public:
  constexpr Types(std::initializer_list<TensorType> types) {
    for (TensorType type : types) bits_ |= 1U << static_cast<int>(type);
  }

  bool Has(TensorType type) const { return static_cast<uint8_t>(type) < 32 && (bits_ >> static_cast<int>(type) & 1U); }

  // "int8, int16 or float32". It leaves out the types that no kernel computes with.
  std::string Text() const {
    std::vector<std::string> names;
    for (TensorType type : {kBool, kInt4, kInt8, kUint8, kInt16, kInt32, kUint32, kInt64, kFloat32}) {
      if (Has(type)) names.push_back(NameOf(type));
    }
    return names.size() == 1 ? names[0] : absl::StrJoin(names.begin(), names.end() - 1, ", ") + " or " + names.back();
  }

 private:
  uint32_t bits_ = 0;
};

// It knows the size of no other type.
constexpr Types kAllocatable = {kFloat32,  kFloat16,   kBfloat16,   kFloat64,    kInt4,      kInt8,   kUint8,
                                kInt16,    kUint16,    kInt32,      kUint32,     kInt64,     kUint64, kBool,
                                kResource, kComplex64, kComplex128, kFloat8E4M3, kFloat8E5M2};

// Each table names operators in a list with spaces between them.
struct Kernel {
  std::string_view kinds;
  Types data;
  int max_rank = 0;  // Of the data and the result. 0 for no limit.
};

constexpr std::string_view kDetection = "TFLite_Detection_PostProcess";

constexpr Kernel kKernels[] = {
    {"CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE", {kFloat32}},
    {kDetection, {kFloat32}},
    {"ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU EMBEDDING_LOOKUP GATHER GATHER_ND HARD_SWISH "
     "LOG_SOFTMAX MIRROR_PAD REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH SVDF",
     {kFloat32, kInt8}},
    {"L2_NORMALIZATION", {kFloat32, kInt8}, 4},
    {"ABS AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN "
     "PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT SELECT_V2 SOFTMAX SUM TANH TRANSPOSE_CONV "
     "UNIDIRECTIONAL_SEQUENCE_LSTM",
     {kFloat32, kInt8, kInt16}},
    {"BATCH_MATMUL TRANSPOSE", {kFloat32, kInt8, kInt16}, 5},
    {"DIV FILL", {kFloat32, kInt8, kInt32}},
    {"ADD MUL SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK", {kFloat32, kInt8, kInt16, kInt32}},
    {"PAD PADV2", {kFloat32, kInt8, kInt16, kInt32}, 5},
    {"DYNAMIC_UPDATE_SLICE", {kFloat32, kInt8, kInt16, kInt32}, 6},
    {"STRIDED_SLICE", {kFloat32, kInt8, kInt16, kInt32, kBool}, 4},
    {"SLICE", {kFloat32, kInt8, kInt16, kInt32, kBool}, 5},
    {"GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE", {kFloat32, kInt8, kInt32, kInt64}},
    {"EQUAL NOT_EQUAL", {kFloat32, kInt8, kInt32, kInt64, kBool}},
    {"GREATER MAXIMUM MINIMUM PACK", {kFloat32, kInt8, kInt16, kInt32, kInt64}},
    {"CONCATENATION", {kFloat32, kInt8, kInt16, kInt32, kInt64, kBool}, 6},
    {"REVERSE_V2", {kFloat32, kInt8, kUint8, kInt16, kInt32, kInt64, kBool}, 6},
    {"CAST", {kFloat32, kInt8, kInt16, kInt32, kUint32, kBool}},
    {"QUANTIZE", {kFloat32, kInt8, kUint8, kInt16, kInt32}},
    {"DEQUANTIZE", {kInt8, kUint8, kInt16}},
    {"LOGICAL_NOT REDUCE_ALL", {kBool}},
    {"BROADCAST_ARGS", {kInt32, kInt64}},
    {"BROADCAST_TO", kAllocatable, 5},
    {"IF LOGICAL_AND LOGICAL_OR READ_VARIABLE RESHAPE SHAPE SQUEEZE WHILE", kAllocatable},
};

// The types that go with some types of data.
struct Pairing {
  std::string_view kinds;
  Types data;
  Types partner;
};

// Weights are in slot 1.
constexpr Pairing kWeights[] = {
    {"BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED SVDF TRANSPOSE_CONV", {kFloat32}, {kFloat32}},
    {"CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", {kInt8}, {kInt8, kInt4}},
    {"BATCH_MATMUL SVDF TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM", {kInt8}, {kInt8}},
    {"CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED PRELU UNIDIRECTIONAL_SEQUENCE_LSTM", {kInt16}, {kInt8}},
    {"TRANSPOSE_CONV", {kInt16}, {kInt8, kInt16}},
    {"BATCH_MATMUL", {kInt16}, {kInt16}},
};

constexpr Pairing kResults[] = {
    {"ARG_MAX ARG_MIN SHAPE", kAllocatable, {kInt32}},
    {"CAST", kAllocatable, {kFloat32, kInt8, kInt16, kInt32, kUint32, kBool}},
    {"DEQUANTIZE", kAllocatable, {kFloat32}},
    {"QUANTIZE", {kFloat32, kInt32}, {kInt8, kInt16}},
    {"QUANTIZE", {kInt8}, {kInt8, kUint8, kInt16, kInt32}},
    {"QUANTIZE", {kInt16}, {kInt8, kInt16, kInt32}},
    {"QUANTIZE", {kUint8}, {kInt8}},
    {"BATCH_MATMUL CONV_2D FULLY_CONNECTED", {kInt8}, {kInt8}},
    {"BATCH_MATMUL CONV_2D FULLY_CONNECTED", {kInt16}, {kInt16}},
};

// An input that holds axes, bounds or indices.
struct Parameter {
  std::string_view kinds;
  size_t slot;
  const char* name;
  Types types;
  bool constant = false;
};

constexpr Parameter kParameters[] = {
    {"ARG_MAX ARG_MIN CUMSUM MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN REVERSE_V2 SUM", 1, "axis", {kInt32}},
    {"GATHER GATHER_ND", 1, "indices", {kInt32}},
    {"EMBEDDING_LOOKUP", 0, "indices", {kInt32}},
    {"BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", 1, "block shape", {kInt32}},
    {"BROADCAST_TO", 1, "shape", {kInt32, kInt64}, true},
    {"EXPAND_DIMS", 1, "axis", {kInt32}, true},
    {"FILL", 0, "shape", kAllocatable, true},
    {"PAD PADV2", 1, "paddings", {kInt32}, true},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 1, "size", {kInt32}, true},
    {"SPLIT", 0, "axis", kAllocatable, true},
    {"SPLIT_V", 2, "axis", kAllocatable, true},
    {"STRIDED_SLICE", 1, "start", {kInt32}, true},
    {"STRIDED_SLICE", 2, "end", {kInt32}, true},
    {"STRIDED_SLICE", 3, "strides", {kInt32}, true},
    {"TRANSPOSE", 1, "permutation", kAllocatable, true},
};

// A result whose quantisation is built into the kernel.
struct FixedResult {
  std::string_view kinds;
  TensorType data;
  TensorType result;
  int zero_point;
  int steps;             // In a real value of 1. 0 if the kernel does not check the scale.
  double tolerance = 0;  // Relative.
};

constexpr FixedResult kFixedResults[] = {
    {"LOGISTIC", kInt8, kInt8, -128, 0},
    {"LOGISTIC TANH", kInt16, kInt16, 0, 32768, 0.001},
    {"LOG_SOFTMAX", kInt8, kInt8, 127, 16},
    {"SOFTMAX", kInt8, kInt8, -128, 256},
    {"SOFTMAX", kInt8, kInt16, -32768, 65536, 0.001},
    {"SOFTMAX", kInt16, kInt16, 0, 32768, 0.001},
};

constexpr std::string_view kComparisons = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL";
constexpr std::string_view kNeedScales =
    "ADD ADD_N CONV_2D CUMSUM DEPTHWISE_CONV_2D SQUARED_DIFFERENCE SUB TRANSPOSE_CONV";
constexpr std::string_view kNeedSymmetricInt16 =
    "ABS BATCH_MATMUL CONCATENATION LOGISTIC MUL RELU RSQRT SOFTMAX SQUARED_DIFFERENCE TANH";

constexpr size_t kMaxConcatenated = 10;
constexpr size_t kLstmInputs = 24;

constexpr char kQuantiseAgain[] = "quantise the model again with the standard converter";
constexpr char kQuantiseFully[] =
    "quantise the activations too, with a representative data set, or leave the weights in float32";

// An operator of a kind that has a kernel.
struct Call : Operands {
  std::string kind = op.Name();

  bool IsAmong(std::string_view kinds) const {
    for (size_t at = kinds.find(kind); at != std::string_view::npos; at = kinds.find(kind, at + 1)) {
      const size_t end = at + kind.size();
      if ((at == 0 || kinds[at - 1] == ' ') && (end == kinds.size() || kinds[end] == ' ')) return true;
    }
    return false;
  }

  size_t data_slot() const {
    return op.code == Builtin::kTransposeConv ? 2 : IsAmong("EMBEDDING_LOOKUP FILL SELECT_V2 SPLIT") ? 1 : 0;
  }
  const Tensor& data() const { return in(data_slot()); }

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

std::string WrongType(const std::string& what, const Types& taken, TensorType type) {
  const char* remedy = "export the model with a type that it takes there";
  if (type == kUint8 && taken.Has(kInt8)) {
    remedy = "convert the model with int8 in place of uint8";
  } else if ((type == kUint8 || type == kInt8 || type == kInt16) && taken.Has(kFloat32)) {
    remedy = "leave this operator in float32, behind a DEQUANTIZE";
  }
  return safe::StrFormat("its kernel takes %s in %s, not %s; %s", what, taken.Text(), NameOf(type), remedy);
}

std::string CheckTypes(const Call& call, const Kernel& kernel) {
  const TensorType data = call.data().type;
  if (!kernel.data.Has(data)) return WrongType("data", kernel.data, data);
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
                           pairing.partner.Text(), NameOf(call.out().type));
  }
  return "";
}

std::string CheckRank(const Call& call, const Kernel& kernel) {
  const bool float_prelu = call.op.code == Builtin::kPrelu && call.data().type == kFloat32;
  const int limit = float_prelu ? 4 : kernel.max_rank;
  const int rank = std::max(call.data().rank(), call.out().rank());
  if (limit == 0 || rank <= limit) return "";
  return safe::StrFormat("its kernel takes at most %d dimensions, not %d; reshape to fewer around it", limit, rank);
}

std::string CheckParameters(const Call& call, const Kernel& /*kernel*/) {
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
  if (call.IsAmong("AVERAGE_POOL_2D MAX_POOL_2D")) return !QuantisedAlike(call.data(), call.out(), 1e-6);
  if (call.data().type != kInt8) return false;
  if (call.IsAmong("REDUCE_MAX REDUCE_MIN")) return !QuantisedAlike(call.data(), call.out());
  if (call.IsAmong("PADV2")) return call.has(2) && !QuantisedAlike(call.in(2), call.out());
  if (call.IsAmong("ADD_N")) return any_input_unlike(call.data());
  return call.IsAmong("CONCATENATION") && any_input_unlike(call.out());
}

// What the kernel needs and the tensors lack, or "".
std::string MissingQuantisation(const Call& call) {
  const TensorType type = call.data().type;
  const Quantization& data = call.data().quantization;
  const Quantization& result = call.out().quantization;
  if (call.IsAmong("QUANTIZE") && result.scales.size() != 1) return "a result with one scale";
  if (type == kInt32 && call.IsAmong("ADD DIV SUB") && !data.scales.empty()) return "int32 data without a scale";
  if (type != kInt8 && type != kInt16) return "";

  if (data.scales.empty() && (call.IsAmong(kNeedScales) || (type == kInt8 && call.IsAmong("ABS RSQRT")))) {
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
  if (call.IsAmong("FULLY_CONNECTED") && call.has(1) && call.has(2) && call.in(1).quantization.scales.size() <= 1) {
    const double error = double{data.scale()} * call.in(1).quantization.scale() - call.in(2).quantization.scale();
    if (std::abs(error) > 0.02 * result.scale()) return "a bias whose scale is the data's times the weights'";
  }
  return NeedsRescale(call) ? "one scale and zero point for its data and its result" : "";
}

std::string CheckQuantisation(const Call& call, const Kernel& /*kernel*/) {
  const std::string need = MissingQuantisation(call);
  return need.empty() ? "" : "its kernel needs " + need + "; " + kQuantiseAgain;
}

bool IsPlainLstm(const Call& call) {
  // Peepholes, the projection and layer normalisation. Slot 1 has the input gate's weights.
  constexpr size_t kExtras[] = {9, 10, 11, 16, 17, 20, 21, 22, 23};
  return call.op.inputs.size() == kLstmInputs && call.has(1) &&
         std::ranges::none_of(kExtras, [&](size_t slot) { return call.has(slot); });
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
std::string CheckForm(const Call& call, const Kernel& /*kernel*/) {
  const Options& options = call.options;
  if (call.IsAmong("CONCATENATION L2_NORMALIZATION") && options.activation != Activation::kNone) {
    return "its kernel takes no fused activation; make that an operator of its own";
  }
  if (call.IsAmong("CONCATENATION") && call.op.inputs.size() > kMaxConcatenated) {
    return safe::StrFormat("its kernel joins at most %d tensors, not %d; join them in groups", kMaxConcatenated,
                           call.op.inputs.size());
  }
  if (call.IsAmong("RESHAPE") && call.data().ElementCount() != call.out().ElementCount()) {
    return "it works out no shape at run time, and those in the file disagree; export the model with fixed shapes";
  }
  if (call.IsAmong("STRIDED_SLICE") &&
      (options.new_axis_mask != 0 || (options.ellipsis_mask & ~(options.begin_mask & options.end_mask)) != 0)) {
    return "its kernel knows neither an ellipsis nor new axes; slice each axis by itself, and reshape afterwards";
  }
  if (call.IsAmong("UNIDIRECTIONAL_SEQUENCE_LSTM") && !IsPlainLstm(call)) {
    return "its kernel takes 24 inputs and four gates, with no peepholes, projection or normalisation; export a "
           "plain LSTM with a current converter";
  }
  if (call.IsAmong("RESIZE_BILINEAR") && options.align_corners && options.half_pixel_centers) {
    return "its kernel takes align_corners or half_pixel_centers, not both; choose one";
  }
  if (!call.has(1)) return "";
  if (call.IsAmong("FULLY_CONNECTED") && call.in(1).type == kInt4 && call.in(1).quantization.scales.size() > 1) {
    return "its kernel takes int4 weights with only one scale; quantise them per tensor, or to int8";
  }
  if (call.IsAmong("GATHER_ND") && call.in(1).rank() > 0 && call.shape(1).back() > 5) {
    return "its kernel takes indices into at most 5 dimensions; reshape to fewer around it";
  }
  if (call.IsAmong("REVERSE_V2") && ReversesApart(call)) {
    return "its kernel reverses only neighbouring axes; reverse one axis at a time";
  }
  if (call.IsAmong("TRANSPOSE") && HasNegative(call.in(1))) {
    return "its kernel takes no negative axis; count the axes from the front";
  }
  return "";
}

// Null if there is none, or if the operator is too malformed to judge.
const Kernel* KernelFor(const Call& call) {
  if (call.op.code == Builtin::kCustom && call.kind != kDetection) return nullptr;
  if (!call.has(call.data_slot()) || call.op.outputs.empty()) return nullptr;
  const auto* kernel = std::ranges::find_if(kKernels, [&](const Kernel& k) { return call.IsAmong(k.kinds); });
  return kernel == std::end(kKernels) ? nullptr : kernel;
}

}  // namespace

std::string WhyMicroRefuses(const Subgraph& subgraph, const Operator& op) {
  const Call call = {{subgraph, op}};
  const Kernel* kernel = KernelFor(call);
  if (kernel == nullptr) return "";
  if (const Tensor* tensor = call.Find([](const Tensor& t) { return !kAllocatable.Has(t.type); })) {
    return "it cannot hold a tensor of type " + NameOf(tensor->type) + "; export the model without one";
  }
  for (const auto check : {CheckTypes, CheckRank, CheckParameters, CheckQuantisation, CheckForm}) {
    if (std::string reason = check(call, *kernel); !reason.empty()) return reason;
  }
  return "";
}

std::string WhyMicroMisreads(const Subgraph& subgraph, const Operator& op) {
  const Call call = {{subgraph, op}};
  if (KernelFor(call) == nullptr) return "";
  const TensorType data = call.data().type;
  if (call.IsAmong("UNIDIRECTIONAL_SEQUENCE_LSTM") && data == kFloat32 && call.has(1) && call.in(1).type != data) {
    return safe::StrFormat("its kernel would read the %s weights as float32; %s", NameOf(call.in(1).type),
                           kQuantiseFully);
  }
  const std::vector<float>& scales = call.data().quantization.scales;
  if (call.IsAmong("DEQUANTIZE") && std::ranges::any_of(scales, [&](float scale) { return scale != scales[0]; })) {
    return safe::StrFormat("its kernel would use the first channel's scale for all; %s", kQuantiseFully);
  }
  if (call.IsAmong("TRANSPOSE_CONV") && data == kInt16 && call.has(3) && call.in(3).type == kInt32) {
    return "its kernel would read the int32 bias as int64; convert the model with int64 biases";
  }
  return "";
}

}  // namespace markeb::tflite
