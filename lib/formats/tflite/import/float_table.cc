#include "formats/tflite/import/float_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/int16_function.h"

namespace markeb::tflite {
namespace {

constexpr TypeSet kQuantizedTypes = {TensorType::kInt8, TensorType::kUint8, TensorType::kInt16};
constexpr TypeSet kCastTypes = kQuantizedTypes | TypeSet{TensorType::kBool, TensorType::kInt32};

bool IsOrdinary(const Tensor& tensor) { return !tensor.is_dynamic && !tensor.is_variable && !tensor.is_sparse; }

bool HasOrdinaryTensors(const Subgraph& subgraph, const Operator& op, size_t inputs) {
  const auto is_ordinary = [&](int index) { return index != kNoTensor && IsOrdinary(subgraph.tensors[index]); };
  return op.inputs.size() == inputs && op.outputs.size() == 1 && is_ordinary(op.outputs[0]) &&
         std::ranges::all_of(op.inputs, is_ordinary) && !op.options.unknown_field;
}

bool IsQuantized(const Tensor& tensor) { return kQuantizedTypes.Has(tensor.type) && CheckQuantized(tensor).ok(); }

float FloatOf(const Operator& source, const Tensor& tensor, int64_t q) {
  if (source.code == Builtin::kCast) return static_cast<float>(q);
  return static_cast<float>(double{tensor.quantization.scale()} *
                            static_cast<double>(q - tensor.quantization.zero_point()));
}

int64_t Quantized(float real, const Affine& output) {
  return std::clamp(RoundToInteger(real / output.scale) + output.zero_point, MinOf(output.type), MaxOf(output.type));
}

constexpr BuiltinSet kComparisons = {Builtin::kEqual,     Builtin::kNotEqual, Builtin::kLess,
                                     Builtin::kLessEqual, Builtin::kGreater,  Builtin::kGreaterEqual};

bool IsFloatComparison(const Subgraph& subgraph, const Operator& op) {
  const auto is_float = [&](int tensor) { return subgraph.tensors[tensor].type == TensorType::kFloat32; };
  return kComparisons.Has(op.code) && HasOrdinaryTensors(subgraph, op, 2) && std::ranges::all_of(op.inputs, is_float) &&
         subgraph.tensors[op.outputs[0]].type == TensorType::kBool;
}

// Of an operator with one input, `b` is `a`.
float Apply(const Operator& op, float a, float b) {
  using enum Builtin;
  if (op.code == kQuantize) return a;
  if (!kComparisons.Has(op.code))
    return op.inputs.size() == 1 ? FloatFunction(op, a).value_or(0) : CombineFloats(op, a, b);
  const bool takes_equal = op.code == kEqual || op.code == kLessEqual || op.code == kGreaterEqual;
  const bool takes_less = op.code == kLess || op.code == kLessEqual;
  const bool takes_greater = op.code == kGreater || op.code == kGreaterEqual;
  return (a == b ? takes_equal : op.code == kNotEqual || (a < b && takes_less) || (a > b && takes_greater)) ? 1 : 0;
}

// The tensor that the row starts from, or kNoTensor if there are several.
int ArgumentOf(const Subgraph& subgraph, std::span<const int> operators) {
  int argument = kNoTensor;
  for (int index : operators) {
    const Operator& op = subgraph.operators[index];
    if (!IsFloatSource(subgraph, op) || subgraph.tensors[op.inputs[0]].is_constant) continue;
    if (argument != kNoTensor && argument != op.inputs[0]) return kNoTensor;
    argument = op.inputs[0];
  }
  return argument;
}

// 1 unless a constant has a value for each of the argument's channels.
StatusOr<int64_t> ChannelsOf(const Subgraph& subgraph, std::span<const int> operators, const Tensor& argument) {
  int64_t channels = 1;
  for (int index : operators) {
    for (int input : subgraph.operators[index].inputs) {
      const Tensor& tensor = subgraph.tensors[input];
      if (!tensor.is_constant || tensor.ElementCount() == 1) continue;
      channels = tensor.ElementCount();
      if (argument.shape.empty() || tensor.shape.back() != channels || argument.shape.back() != channels)
        return Unsupported("constant '%s' is neither one number nor one for each channel", tensor.name);
    }
  }
  // A channel's table takes about as long to load and to start as the CPU takes for this many values.
  constexpr int64_t kValuesWorthATable = 32;
  const bool is_wide = BitsOf(argument.type) > 8;
  if (channels == 1 || (!is_wide && argument.ElementCount() / channels >= kValuesWorthATable)) return channels;
  return Unsupported("a table for each of %d channels would cost more than the floats do", channels);
}

// The floats that reach the QUANTIZE in one channel, or a comparison's 0 and 1, for each of `arguments`.
std::vector<float> Evaluate(const Subgraph& subgraph, std::span<const int> operators, int64_t channel,
                            std::span<const int64_t> arguments) {
  std::map<int, std::vector<float>> reals;
  for (int index : operators) {
    const Operator& op = subgraph.operators[index];
    std::vector<float>& result = reals[op.outputs[0]];
    if (IsFloatSource(subgraph, op)) {
      const Tensor& source = subgraph.tensors[op.inputs[0]];
      const Dims constant = source.Integers().value_or(Dims());
      for (const int64_t q : arguments)
        result.push_back(FloatOf(op, source, constant.empty() ? q : constant[channel % std::ssize(constant)]));
      continue;
    }
    for (int input : op.inputs) {
      const Tensor& tensor = subgraph.tensors[input];
      if (tensor.is_constant)
        reals[input].assign(arguments.size(),
                            Load<float>(&tensor.data[channel % tensor.ElementCount() * sizeof(float)]));
    }
    const std::vector<float>& first = reals[op.inputs.front()];
    const std::vector<float>& last = reals[op.inputs.back()];
    for (size_t i = 0; i < arguments.size(); ++i) result.push_back(Apply(op, first[i], last[i]));
  }
  return reals[subgraph.operators[operators.back()].outputs[0]];
}

StatusOr<ValueId> AddFunction(PartBuilder& part, ValueId x, std::span<const int> operators, int64_t channel) {
  const Tensor& result = part.subgraph.tensors[part.subgraph.operators[operators.back()].outputs[0]];
  const bool is_wide = SizeOf(part.element(x)) > 1;
  if (is_wide && result.type == TensorType::kBool) return Unsupported("it compares floats that have more than 8 bits");
  const Affine output =
      result.type == TensorType::kBool ? Affine{.type = ElementOf(result), .scale = 1} : AffineOf(result);
  if (is_wide &&
      std::ranges::any_of(operators, [&](int index) { return DependsOnCLibrary(part.subgraph.operators[index]); }))
    return Unsupported("its results for 16-bit data depend on how the C library rounds");
  Dims arguments(is_wide ? 65536 : 256);
  std::iota(arguments.begin(), arguments.end(), is_wide ? INT16_MIN : MinOf(part.element(x)));
  const std::vector<float> reals = Evaluate(part.subgraph, operators, channel, arguments);
  std::vector<int32_t> results;
  for (const float real : reals) results.push_back(static_cast<int32_t>(Quantized(real, output)));
  if (part.element(x) == DataType::kInt32) {
    if (operators.size() > 2 || results.front() != MinOf(output.type) || results.back() != MaxOf(output.type))
      return Unsupported("its int32 values matter beyond 16 bits");
    x = part.AddConvert(x, {}, DataType::kInt16);
  }
  if (std::ranges::equal(results, arguments) && part.element(x) == output.type) return x;
  if (is_wide) {
    std::vector<double> unrounded;
    for (const float real : reals) unrounded.push_back(double{real / output.scale} + output.zero_point);
    return AddInt16Function(part, x, results, unrounded, output.type);
  }
  const DataType entry = output.type == DataType::kInt16 ? DataType::kInt32 : output.type;
  const ValueId y = ir::AddByteTable(part, x, std::move(results), entry);
  return entry == output.type ? y : part.AddConvert(y, {}, output.type);
}

Status ImportFloatTable(PartBuilder& part, std::span<const int> operators) {
  const int argument = ArgumentOf(part.subgraph, operators);
  MARKEB_ASSIGN_OR_RETURN(const int64_t channels,
                          ChannelsOf(part.subgraph, operators, part.subgraph.tensors[argument]));
  const ValueId x = part.ReadTensor(argument);
  const size_t axis = part.shape(x).size() - 1;
  std::vector<ValueId> results(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const ValueId channel = channels == 1 ? x : part.AddAxisSlice(x, axis, c, 1);
    MARKEB_ASSIGN_OR_RETURN(results[c], AddFunction(part, channel, operators, c));
  }
  return part.WriteTensor(channels == 1 ? results[0] : part.AddConcat(std::move(results), axis),
                          part.subgraph.operators[operators.back()].outputs[0]);
}

}  // namespace

bool IsFloatSource(const Subgraph& subgraph, const Operator& op) {
  if ((op.code != Builtin::kDequantize && op.code != Builtin::kCast) || !HasOrdinaryTensors(subgraph, op, 1))
    return false;
  const Tensor& integers = subgraph.tensors[op.inputs[0]];
  return subgraph.tensors[op.outputs[0]].type == TensorType::kFloat32 &&
         (op.code == Builtin::kCast ? kCastTypes.Has(integers.type) : IsQuantized(integers));
}

bool IsFloatFunction(const Subgraph& subgraph, const Operator& op) {
  using enum Builtin;
  constexpr BuiltinSet kPairs = {kAdd, kSub, kMul, kDiv, kMaximum, kMinimum, kPow, kSquaredDifference};
  const bool is_pair = kPairs.Has(op.code) && op.options.activation <= Activation::kRelu6;
  const auto is_float = [&](int tensor) { return subgraph.tensors[tensor].type == TensorType::kFloat32; };
  return (is_pair || FloatFunction(op, 1)) && HasOrdinaryTensors(subgraph, op, is_pair ? 2 : 1) &&
         is_float(op.outputs[0]) && std::ranges::all_of(op.inputs, is_float);
}

bool IsFloatQuantize(const Subgraph& subgraph, const Operator& op) {
  return op.code == Builtin::kQuantize && HasOrdinaryTensors(subgraph, op, 1) &&
         subgraph.tensors[op.inputs[0]].type == TensorType::kFloat32 && IsQuantized(subgraph.tensors[op.outputs[0]]);
}

bool DependsOnCLibrary(const Operator& op) {
  using enum Builtin;
  return BuiltinSet{kCos, kElu, kExp, kGelu, kLog, kLogistic, kPow, kSin, kTanh}.Has(op.code);
}

// A float has 24 bits for a value of 17, unless the product leaves the normal range.
bool SurvivesFloat(const Tensor& integers) {
  return std::isnormal(integers.quantization.scale()) && std::isnormal(integers.quantization.scale() * 131072);
}

bool GivesBack(const Subgraph& subgraph, const Operator& op, const Tensor& integers) {
  if (op.code != Builtin::kDequantize || !IsFloatSource(subgraph, op)) return false;
  const Tensor& own = subgraph.tensors[op.inputs[0]];
  return own.type == integers.type && own.quantization == integers.quantization && SurvivesFloat(own);
}

Bytes FloatData(const Operator& source, const Tensor& integers) {
  Bytes data;
  for (const int64_t q : integers.Integers().value_or(Dims())) Append(data, FloatOf(source, integers, q));
  return data;
}

Bytes QuantizedData(const Tensor& floats, const Tensor& integers) {
  const Affine output = AffineOf(integers);
  Bytes data(floats.ElementCount() * SizeOf(output.type));
  for (int64_t i = 0; i < floats.ElementCount(); ++i)
    StoreElement(output.type, &data[i * SizeOf(output.type)],
                 Quantized(Load<float>(&floats.data[i * sizeof(float)]), output));
  return data;
}

std::optional<Pattern> FindFloatTable(const Subgraph& subgraph, const TensorUses& uses, int last) {
  if (!IsFloatQuantize(subgraph, subgraph.operators[last]) && !IsFloatComparison(subgraph, subgraph.operators[last]))
    return std::nullopt;
  Pattern pattern{{last}, last, ImportFloatTable};
  std::map<int, int> reads;
  for (size_t next = 0; next < pattern.operators.size(); ++next) {
    const Operator& op = subgraph.operators[pattern.operators[next]];
    if (IsFloatSource(subgraph, op)) continue;
    if (next > kMostFloatOperators || (next > 0 && !IsFloatFunction(subgraph, op))) return std::nullopt;
    if (next == 1 && subgraph.operators[last].code == Builtin::kQuantize) pattern.main = pattern.operators[next];
    for (int tensor : op.inputs) {
      if (op.code != Builtin::kQuantize && subgraph.tensors[tensor].is_constant &&
          subgraph.tensors[tensor].ElementCount() > 0)
        continue;
      if (uses.writer[tensor] < 0) return std::nullopt;
      if (reads[tensor]++ == 0) pattern.operators.push_back(uses.writer[tensor]);
    }
  }
  for (const auto& [tensor, count] : reads) {
    if (count != uses.reads[tensor]) return std::nullopt;
  }
  if (ArgumentOf(subgraph, pattern.operators) == kNoTensor) return std::nullopt;
  std::sort(pattern.operators.begin(), pattern.operators.end());
  return pattern;
}

}  // namespace markeb::tflite
