#include "formats/tflite/import/patterns.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

constexpr size_t kMostFloatOperators = 64;

// ---- SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND are one dilated convolution.

Status ImportDilatedConvolution(PartBuilder& part, std::span<const int> operators) {
  for (int index : operators) MARKEB_RETURN_IF_ERROR(CheckOperator(part.subgraph, part.subgraph.operators[index]));
  const Operator& spread = part.subgraph.operators[operators[0]];
  const Operator& gather = part.subgraph.operators[operators[2]];
  const auto values = [&](int tensor) { return part.subgraph.tensors[tensor].Integers().value_or(Dims{}); };
  const Dims block = values(spread.inputs[1]);
  const Dims pads = values(spread.inputs[2]);
  const Dims crops = values(gather.inputs[2]);
  const Options& options = part.options;
  if (block.size() != 2 || block != values(gather.inputs[1]) || pads.size() != 4 || crops.size() != 4 ||
      options.padding != Padding::kValid || options.stride_h != 1 || options.stride_w != 1) {
    return Unsupported("the three operators are no dilated convolution");
  }
  ValueId x = part.ReadTensor(spread.inputs[0]);
  Window window{{part.input(1).shape[1], 1, options.dilation_h * block[0]},
                {part.input(1).shape[2], 1, options.dilation_w * block[1]}};
  for (size_t i = 0; i < 2; ++i) {
    // Cropping a result cancels padding, and after that rows of the input.
    const int64_t before = pads[2 * i] - crops[2 * i];
    const int64_t after = pads[2 * i + 1] - crops[2 * i + 1];
    WindowAxis& axis = i == 0 ? window.y : window.x;
    axis.pad_before = std::max<int64_t>(before, 0);
    axis.pad_after = std::max<int64_t>(after, 0);
    const int64_t size = part.shape(x)[i + 1] + (before - axis.pad_before) + (after - axis.pad_after);
    if (size < 1) return Unsupported("the result reads only padding");
    x = part.AddAxisSlice(x, i + 1, axis.pad_before - before, size);
  }
  MARKEB_ASSIGN_OR_RETURN(const ValueId result, AddConvolution(part, x, window));
  return part.WriteTensor(result, gather.outputs[0]);
}

std::optional<Pattern> FindDilatedConvolution(const Subgraph& subgraph, const TensorUses& uses, int last) {
  const auto sole_source = [&](int index) {
    const int tensor = index < 0 ? kNoTensor : subgraph.operators[index].input(0);
    return tensor != kNoTensor && uses.reads[tensor] == 1 ? uses.writer[tensor] : -1;
  };
  const int middle = sole_source(last);
  const int first = sole_source(middle);
  if (first < 0 || subgraph.operators[first].code != Builtin::kSpaceToBatchNd) return std::nullopt;
  const Builtin code = subgraph.operators[middle].code;
  if (code != Builtin::kConv2d && code != Builtin::kDepthwiseConv2d) return std::nullopt;
  return Pattern{{first, middle, last}, middle, ImportDilatedConvolution};
}

// ---- DEQUANTIZE or CAST, float functions of that one value, and QUANTIZE are one table.

std::optional<float> FloatResult(const Operator& op, std::span<const float> operands) {
  using enum Builtin;
  constexpr BuiltinSet kPairs = {kAdd, kSub, kMul, kDiv, kMaximum, kMinimum, kPow, kSquaredDifference};
  if (operands.size() == 1) return FloatFunction(op, operands[0]);
  if (operands.size() != 2 || !kPairs.Has(op.code) || op.options.activation > Activation::kRelu6) return std::nullopt;
  return CombineFloats(op, operands[0], operands[1]);
}

bool MakesFloats(const Operator& op) { return op.code == Builtin::kDequantize || op.code == Builtin::kCast; }

bool IsByte(const Operator& op, const Tensor& tensor) {
  const bool is_byte = tensor.type == TensorType::kInt8 || tensor.type == TensorType::kUint8;
  return is_byte && (op.code == Builtin::kCast || CheckQuantized(tensor).ok()) && !tensor.is_dynamic &&
         !tensor.is_variable && !tensor.is_sparse;
}

float FloatOf(const Operator& op, const Tensor& tensor, int64_t q) {
  if (op.code == Builtin::kCast) return static_cast<float>(q);
  return static_cast<float>(double{tensor.quantization.scale()} *
                            static_cast<double>(q - tensor.quantization.zero_point()));
}

bool IsFloatNumber(const Tensor& tensor) {
  return tensor.is_constant && !tensor.is_sparse && tensor.type == TensorType::kFloat32 && tensor.ElementCount() == 1;
}

// The tensor that the pattern starts from, other than single numbers.
int TableArgument(const Subgraph& subgraph, std::span<const int> operators) {
  int argument = kNoTensor;
  for (int index : operators) {
    const Operator& op = subgraph.operators[index];
    if (!MakesFloats(op)) continue;
    const Tensor& source = subgraph.tensors[op.inputs[0]];
    if (source.is_constant && source.ElementCount() == 1) continue;
    if (argument != kNoTensor && argument != op.inputs[0]) return kNoTensor;
    argument = op.inputs[0];
  }
  return argument;
}

Status ImportFloatTable(PartBuilder& part, std::span<const int> operators) {
  const std::vector<Tensor>& tensors = part.subgraph.tensors;
  const Operator& quantize = part.subgraph.operators[operators.back()];
  const int argument = TableArgument(part.subgraph, operators);
  const Affine output = AffineOf(tensors[quantize.outputs[0]]);
  std::map<int, float> reals;
  const auto entry = [&](int32_t q) {
    for (int index : operators.first(operators.size() - 1)) {
      const Operator& op = part.subgraph.operators[index];
      if (MakesFloats(op)) {
        const Tensor& source = tensors[op.inputs[0]];
        reals[op.outputs[0]] = FloatOf(op, source, op.inputs[0] == argument ? q : UniformValue(source).value_or(0));
        continue;
      }
      std::vector<float> operands;
      for (int tensor : op.inputs) {
        operands.push_back(tensors[tensor].is_constant ? Load<float>(tensors[tensor].data.data()) : reals[tensor]);
      }
      reals[op.outputs[0]] = FloatResult(op, operands).value_or(0);
    }
    return RoundToInteger(reals[quantize.inputs[0]] / output.scale) + output.zero_point;
  };
  std::vector<int32_t> table = Tabulate(ElementOf(tensors[argument]), output.type, entry);
  const ValueId result = ir::AddByteTable(part, part.ReadTensor(argument), std::move(table), output.type);
  return part.WriteTensor(result, quantize.outputs[0]);
}

std::optional<Pattern> FindFloatTable(const Subgraph& subgraph, const TensorUses& uses, int last) {
  const Operator& quantize = subgraph.operators[last];
  if (quantize.inputs.size() != 1 || quantize.outputs.size() != 1) return std::nullopt;
  if (!IsByte(quantize, subgraph.tensors[quantize.outputs[0]])) return std::nullopt;
  Pattern pattern{{last}, last, ImportFloatTable};
  std::map<int, int> reads;
  for (size_t next = 0; next < pattern.operators.size(); ++next) {
    const Operator& op = subgraph.operators[pattern.operators[next]];
    if (next > kMostFloatOperators || op.outputs.size() != 1 || op.inputs.size() > 2) return std::nullopt;
    if (std::count(op.inputs.begin(), op.inputs.end(), kNoTensor) > 0) return std::nullopt;
    if (MakesFloats(op)) {
      if (op.inputs.size() != 1 || !IsByte(op, subgraph.tensors[op.inputs[0]])) return std::nullopt;
      continue;
    }
    if (next > 0 && !FloatResult(op, std::vector<float>(op.inputs.size(), 1.0f))) return std::nullopt;
    if (next == 1) pattern.main = pattern.operators[next];
    for (int tensor : op.inputs) {
      if (next > 0 && IsFloatNumber(subgraph.tensors[tensor])) continue;
      if (subgraph.tensors[tensor].type != TensorType::kFloat32 || uses.writer[tensor] < 0) return std::nullopt;
      if (reads[tensor]++ == 0) pattern.operators.push_back(uses.writer[tensor]);
    }
  }
  for (const auto& [tensor, count] : reads) {
    if (count != uses.reads[tensor]) return std::nullopt;
  }
  if (TableArgument(subgraph, pattern.operators) == kNoTensor) return std::nullopt;
  std::sort(pattern.operators.begin(), pattern.operators.end());
  return pattern;
}

}  // namespace

TensorUses::TensorUses(const Subgraph& subgraph)
    : writer(subgraph.tensors.size(), -1), reads(subgraph.tensors.size(), 0) {
  for (size_t index = 0; index < subgraph.operators.size(); ++index) {
    for (int tensor : subgraph.operators[index].inputs) {
      if (tensor != kNoTensor) ++reads[tensor];
    }
    for (int tensor : subgraph.operators[index].outputs) {
      if (tensor != kNoTensor) writer[tensor] = static_cast<int>(index);
    }
  }
  for (int tensor : subgraph.outputs) ++reads[tensor];
}

std::optional<Pattern> FindPattern(const Subgraph& subgraph, const TensorUses& uses, int last) {
  const Builtin code = subgraph.operators[last].code;
  if (code == Builtin::kBatchToSpaceNd) return FindDilatedConvolution(subgraph, uses, last);
  if (code == Builtin::kQuantize) return FindFloatTable(subgraph, uses, last);
  return std::nullopt;
}

}  // namespace markeb::tflite
