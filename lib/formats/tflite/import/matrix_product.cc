// FULLY_CONNECTED and BATCH_MATMUL: a 1x1 convolution if the second operand is constant, else a MatMul.
#include <algorithm>

#include "formats/tflite/import/filter.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

FilterSource ProductSource(const PartBuilder& part, int bias, WeightOrder order) {
  const Affine input = AffineOf(part.input());
  // Only LiteRT has a uint8 kernel.
  const bool one_step = input.type == DataType::kUint8 ||
                        (part.import_options.litert_fully_connected && part.op.code == Builtin::kFullyConnected);
  return {part.op.input(1),
          bias,
          order,
          input,
          AffineOf(part.output()),
          one_step ? Precision::kOneStep : PrecisionOf(part, input.type, bias)};
}

Status WriteProductWithConstant(PartBuilder& part, ValueId x, const FilterSource& source) {
  MARKEB_ASSIGN_OR_RETURN(std::shared_ptr<const Filter> filter, ReadFilter(part, source));
  const ir::Type type = part.type(x);
  const bool image = type.shape.size() == 4 && type.shape[0] == 1 && type.shape[3] == filter->input_depth;
  if (!image) x = part.AddReshape(x, {type.Elements() / filter->input_depth, filter->input_depth});
  ir::Conv conv{.input_zero_point = source.input.zero_point, .filter = filter, .stage = FilterStage(part, source)};
  return part.Write(part.AddConv(x, std::move(conv), source.output.type));
}

Status CheckComputedOperand(const PartBuilder& part) {
  const Tensor& operand = part.input(1);
  const bool widened = part.input().type == TensorType::kInt16 && operand.type == TensorType::kInt8;
  if (operand.type != part.input().type && !widened) {
    return Unsupported("tensor '%s' is %s and must be %s; quantise both operands alike", operand.name,
                       NameOf(operand.type), NameOf(part.input().type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(operand));
  return CheckSymmetricInt16(operand);
}

// lhs [B,M,K] times rhs [B or 1,N,K].
Status WriteComputedProduct(PartBuilder& part, ValueId lhs, ValueId rhs, const FilterSource& source) {
  const Affine weights = AffineOf(part.input(1));
  const int64_t columns = part.shape(rhs)[1];
  MARKEB_ASSIGN_OR_RETURN(const Dims bias, ReadBias(part, source.bias, columns));
  ir::MatMul product{source.input.zero_point, weights.zero_point};
  if (weights.type != source.input.type) {
    rhs = part.AddConvert(rhs, {.input_zero_point = weights.zero_point}, source.input.type);
    product.rhs_zero_point = 0;
  }
  OutputStage stage = FilterStage(part, source);
  stage.scale = ProductScale(part, double{source.input.scale} * weights.scale / source.output.scale, source.precision);
  MARKEB_RETURN_IF_ERROR(part.status());
  const int64_t reach = part.shape(rhs)[2] * source.input.Reach() * weights.Reach();
  for (int64_t value : bias) MARKEB_RETURN_IF_ERROR(CheckSums(source, stage.scale, value, -reach, reach));
  if (std::all_of(bias.begin(), bias.end(), [](int64_t value) { return value == 0; })) {
    product.stage = std::move(stage);
    return part.Write(part.AddMatMul(lhs, rhs, std::move(product), source.output.type));
  }
  if (part.subgraph.tensors[source.bias].type != TensorType::kInt32) {
    return Unsupported("it has both run-time weights and a 64-bit bias; add the bias with a separate ADD");
  }
  for (int64_t value : bias)
    part.RequireHeadroom(0, std::min<int64_t>(value, 0) - reach, std::max<int64_t>(value, 0) + reach);
  const ValueId sums = part.AddMatMul(lhs, rhs, std::move(product), DataType::kInt32);
  const ValueId biased =
      ir::AddPlain(part, Function::kAdd, sums, part.AddIntegers({DataType::kInt32, {columns}}, bias), DataType::kInt32);
  return part.Write(part.AddConvert(biased, {.stage = std::move(stage)}, source.output.type));
}

ValueId SwapLastAxes(PartBuilder& part, ValueId x) {
  const Dims shape = part.shape(x);
  Dims permutation(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) permutation[axis] = static_cast<int64_t>(axis);
  std::swap(permutation[shape.size() - 1], permutation[shape.size() - 2]);
  return part.AddTranspose(x, std::move(permutation));
}

// [B, rows, columns], with one matrix for each of the result's.
ValueId AsMatrices(PartBuilder& part, ValueId x) {
  Dims batched = part.output().shape;
  const size_t rank = batched.size();
  const Dims own = ir::WithRank(part.shape(x), rank);
  std::copy(own.end() - 2, own.end(), batched.end() - 2);
  if (own != batched) x = part.AddBroadcast(part.AddReshape(x, own), batched);
  return part.AddReshape(x, {ir::AxesProduct(batched, 0, rank - 2), own[rank - 2], own[rank - 1]});
}

}  // namespace

Status ImportFullyConnected(PartBuilder& part) {
  if (part.options.shuffled_weights) return Unsupported("its weights are shuffled; convert with the default format");
  const bool widens = part.input().type == TensorType::kUint8 && part.output().type == TensorType::kInt16;
  if (part.input().type != part.output().type && !widens) {
    return Unsupported("its input is %s and its output %s; quantise both alike", NameOf(part.input().type),
                       NameOf(part.output().type));
  }
  const FilterSource source = ProductSource(part, part.op.input(2), WeightOrder::kOutputFirst);
  const Tensor& weights = part.input(1);
  if (weights.is_constant) return WriteProductWithConstant(part, part.Read(), source);
  MARKEB_RETURN_IF_ERROR(CheckComputedOperand(part));
  const int64_t depth = weights.shape.back();
  const ValueId lhs = part.AddReshape(part.Read(), {1, part.input().ElementCount() / depth, depth});
  const ValueId rhs = part.AddReshape(part.Read(1), {1, weights.ElementCount() / depth, depth});
  return WriteComputedProduct(part, lhs, rhs, source);
}

Status ImportBatchMatMul(PartBuilder& part) {
  const Tensor& second = part.input(1);
  const bool one_matrix = ir::AxesProduct(second.shape, 0, second.shape.size() - 2) == 1;
  const FilterSource source = ProductSource(part, kNoTensor, WeightOrder::kOutputLast);
  const ValueId lhs = part.options.adj_x ? SwapLastAxes(part, part.Read()) : part.Read();
  if (second.is_constant && one_matrix && second.type == TensorType::kInt8 && !part.options.adj_y) {
    return WriteProductWithConstant(part, lhs, source);
  }
  MARKEB_RETURN_IF_ERROR(CheckComputedOperand(part));
  const ValueId rhs = part.options.adj_y ? part.Read(1) : SwapLastAxes(part, part.Read(1));
  if (!one_matrix) {
    const ValueId left = AsMatrices(part, lhs);
    return WriteComputedProduct(part, left, AsMatrices(part, rhs), source);
  }
  const int64_t depth = part.shape(rhs).back();
  const ValueId rows = part.AddReshape(lhs, {1, part.input().ElementCount() / depth, depth});
  return WriteComputedProduct(part, rows, part.AddReshape(rhs, {1, second.ElementCount() / depth, depth}), source);
}

}  // namespace markeb::tflite
