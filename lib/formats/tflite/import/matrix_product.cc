// FULLY_CONNECTED and BATCH_MATMUL: a 1x1 convolution if the second operand is constant, else a MatMul.
#include <algorithm>

#include "formats/tflite/import/filter.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

FilterSource ProductSource(const Site& site, int bias, WeightOrder order) {
  const Affine input = AffineOf(site.input());
  // Only LiteRT has a uint8 kernel.
  const bool one_step = input.type == DataType::kUint8 ||
                        (site.import_options.litert_fully_connected && site.op.code == Builtin::kFullyConnected);
  return {site.op.input(1),
          bias,
          order,
          input,
          AffineOf(site.output()),
          one_step ? Precision::kOneStep : PrecisionOf(site, input.type, bias)};
}

Status WriteProductWithConstant(Site& site, ValueId x, const FilterSource& source) {
  MARKEB_ASSIGN_OR_RETURN(std::shared_ptr<const Filter> filter, ReadFilter(site, source));
  const ir::Type type = site.type(x);
  const bool image = type.shape.size() == 4 && type.shape[0] == 1 && type.shape[3] == filter->input_depth;
  if (!image) x = site.AddReshape(x, {type.Elements() / filter->input_depth, filter->input_depth});
  ir::Conv conv{.input_zero_point = source.input.zero_point, .filter = filter, .stage = FilterStage(site, source)};
  return site.Write(site.AddConv(x, std::move(conv), source.output.type));
}

Status CheckComputedOperand(const Site& site) {
  const Tensor& operand = site.input(1);
  const bool widened = site.input().type == TensorType::kInt16 && operand.type == TensorType::kInt8;
  if (operand.type != site.input().type && !widened) {
    return Unsupported("tensor '%s' is %s and must be %s; quantise both operands alike", operand.name,
                       NameOf(operand.type), NameOf(site.input().type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(operand));
  return CheckSymmetricInt16(operand);
}

// lhs [B,M,K] times rhs [B or 1,N,K].
Status WriteComputedProduct(Site& site, ValueId lhs, ValueId rhs, const FilterSource& source) {
  const Affine weights = AffineOf(site.input(1));
  const int64_t columns = site.shape(rhs)[1];
  MARKEB_ASSIGN_OR_RETURN(const Dims bias, ReadBias(site, source.bias, columns));
  ir::MatMul product{source.input.zero_point, weights.zero_point};
  if (weights.type != source.input.type) {
    rhs = site.AddConvert(rhs, {.input_zero_point = weights.zero_point}, source.input.type);
    product.rhs_zero_point = 0;
  }
  OutputStage stage = FilterStage(site, source);
  stage.scale = ProductScale(site, double{source.input.scale} * weights.scale / source.output.scale, source.precision);
  MARKEB_RETURN_IF_ERROR(site.status());
  const int64_t reach = site.shape(rhs)[2] * source.input.Reach() * weights.Reach();
  for (int64_t value : bias) MARKEB_RETURN_IF_ERROR(CheckSums(source, stage.scale, value, -reach, reach));
  if (std::all_of(bias.begin(), bias.end(), [](int64_t value) { return value == 0; })) {
    product.stage = std::move(stage);
    return site.Write(site.AddMatMul(lhs, rhs, std::move(product), source.output.type));
  }
  if (site.subgraph.tensors[source.bias].type != TensorType::kInt32) {
    return Unsupported("it has both run-time weights and a 64-bit bias; add the bias with a separate ADD");
  }
  for (int64_t value : bias)
    site.RequireHeadroom(0, std::min<int64_t>(value, 0) - reach, std::max<int64_t>(value, 0) + reach);
  const ValueId sums = site.AddMatMul(lhs, rhs, std::move(product), DataType::kInt32);
  const ValueId biased =
      ir::AddPlain(site, Function::kAdd, sums, site.AddIntegers({DataType::kInt32, {columns}}, bias), DataType::kInt32);
  return site.Write(site.AddConvert(biased, {.stage = std::move(stage)}, source.output.type));
}

ValueId SwapLastAxes(Site& site, ValueId x) {
  const Dims shape = site.shape(x);
  Dims permutation(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) permutation[axis] = static_cast<int64_t>(axis);
  std::swap(permutation[shape.size() - 1], permutation[shape.size() - 2]);
  return site.AddTranspose(x, std::move(permutation));
}

// [B, rows, columns], with one matrix for each of the result's.
ValueId AsMatrices(Site& site, ValueId x) {
  Dims batched = site.output().shape;
  const size_t rank = batched.size();
  const Dims own = ir::WithRank(site.shape(x), rank);
  std::copy(own.end() - 2, own.end(), batched.end() - 2);
  if (own != batched) x = site.AddBroadcast(site.AddReshape(x, own), batched);
  return site.AddReshape(x, {ir::AxesProduct(batched, 0, rank - 2), own[rank - 2], own[rank - 1]});
}

}  // namespace

Status ImportFullyConnected(Site& site) {
  if (site.options.shuffled_weights) return Unsupported("its weights are shuffled; convert with the default format");
  const bool widens = site.input().type == TensorType::kUint8 && site.output().type == TensorType::kInt16;
  if (site.input().type != site.output().type && !widens) {
    return Unsupported("its input is %s and its output %s; quantise both alike", NameOf(site.input().type),
                       NameOf(site.output().type));
  }
  const FilterSource source = ProductSource(site, site.op.input(2), WeightOrder::kOutputFirst);
  const Tensor& weights = site.input(1);
  if (weights.is_constant) return WriteProductWithConstant(site, site.Read(), source);
  MARKEB_RETURN_IF_ERROR(CheckComputedOperand(site));
  const int64_t depth = weights.shape.back();
  const ValueId lhs = site.AddReshape(site.Read(), {1, site.input().ElementCount() / depth, depth});
  const ValueId rhs = site.AddReshape(site.Read(1), {1, weights.ElementCount() / depth, depth});
  return WriteComputedProduct(site, lhs, rhs, source);
}

Status ImportBatchMatMul(Site& site) {
  const Tensor& second = site.input(1);
  const bool one_matrix = ir::AxesProduct(second.shape, 0, second.shape.size() - 2) == 1;
  const FilterSource source = ProductSource(site, kNoTensor, WeightOrder::kOutputLast);
  const ValueId lhs = site.options.adj_x ? SwapLastAxes(site, site.Read()) : site.Read();
  if (second.is_constant && one_matrix && second.type == TensorType::kInt8 && !site.options.adj_y) {
    return WriteProductWithConstant(site, lhs, source);
  }
  MARKEB_RETURN_IF_ERROR(CheckComputedOperand(site));
  const ValueId rhs = site.options.adj_y ? site.Read(1) : SwapLastAxes(site, site.Read(1));
  if (!one_matrix) {
    const ValueId left = AsMatrices(site, lhs);
    return WriteComputedProduct(site, left, AsMatrices(site, rhs), source);
  }
  const int64_t depth = site.shape(rhs).back();
  const ValueId rows = site.AddReshape(lhs, {1, site.input().ElementCount() / depth, depth});
  return WriteComputedProduct(site, rows, site.AddReshape(rhs, {1, second.ElementCount() / depth, depth}), source);
}

}  // namespace markeb::tflite
