#include "formats/tosa/import/import.h"

#include <algorithm>

#include "formats/tosa/import/site.h"
#include "ir/verifier.h"

namespace markeb::tosa {
namespace {

// The operators that are one elementwise function of their inputs. On truth values, AND and OR are MIN and MAX.
constexpr std::pair<Code, Function> kPlainFunctions[] = {
    {Code::kAbs, Function::kAbs},
    {Code::kAdd, Function::kAdd},
    {Code::kBitwiseAnd, Function::kAnd},
    {Code::kBitwiseOr, Function::kOr},
    {Code::kBitwiseXor, Function::kXor},
    {Code::kClz, Function::kCountLeadingZeros},
    {Code::kEqual, Function::kEqual},
    {Code::kGreater, Function::kGreater},
    {Code::kGreaterEqual, Function::kGreaterEqual},
    {Code::kIntdiv, Function::kDiv},
    {Code::kLogicalAnd, Function::kMin},
    {Code::kLogicalOr, Function::kMax},
    {Code::kMaximum, Function::kMax},
    {Code::kMinimum, Function::kMin},
    {Code::kSub, Function::kSub},
};

ValueId AddBinaryOf(const Site& site, Function function, OutputStage stage = {}) {
  const ValueId lhs = site.Read(0);
  return ir::AddPlain(site.builder, function, lhs, site.Read(1), site.result().element, std::move(stage));
}

ValueId AddPlainFunction(const Site& site, Function function) {
  if (!IsBinary(function)) return site.builder.AddUnary(site.Read(), {function}, site.result().element);
  if (function < Function::kEqual || function > Function::kGreaterEqual) return AddBinaryOf(site, function);
  const ValueId lhs = site.Read(0);
  return ir::AddComparison(site.builder, lhs, site.Read(1), {function}, site.result().element);
}

ValueId AddPoolOf(const Site& site) {
  const Attributes& a = site.op.attributes;
  ir::Pool pool{Function::kMaxPool,
                {{a.kernel[0], a.stride[0], 1, a.pad[0], a.pad[1]}, {a.kernel[1], a.stride[1], 1, a.pad[2], a.pad[3]}}};
  if (site.op.code == Code::kAvgPool2d) {
    pool.function = Function::kAveragePool;
    pool.input_zero_point = site.Number(1);
    pool.stage.zero_point = site.Number(2);
  }
  const int64_t count = a.kernel[0] * a.kernel[1];
  if (site.op.code == Code::kAvgPool2d && a.pad == Dims(4, 0)) {
    const auto bits = static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(count - 1)));
    pool.function = Function::kSumPool;
    pool.stage.scale = {static_cast<uint32_t>((int64_t{(1 << 30) + 1} << bits) / count), 30 + bits};
  }
  return site.builder.AddPool(site.Read(), std::move(pool), site.result().element);
}

StatusOr<ValueId> AddCheckedPool(const Site& site) {
  const Attributes& a = site.op.attributes;
  // TOSA's reciprocal is a shade too large. Below this count that only moves ties outwards, as the IR's average does.
  const int64_t most = (int64_t{1} << 27) / MaxOf(site.result().element);
  const int64_t count = std::min(a.kernel[0], site.input().shape[1]) * std::min(a.kernel[1], site.input().shape[2]);
  if (site.op.code == Code::kAvgPool2d && a.pad != Dims(4, 0) && count > most) {
    return Unsupported("a padded window of %d values is beyond the %d that average exactly; remove the padding", count,
                       most);
  }
  return AddPoolOf(site);
}

ValueId AddReduction(const Site& site, Function function) {
  const int64_t axis = site.op.attributes.axis;
  ir::Builder& builder = site.builder;
  if (site.input().shape[axis] > 1) return builder.AddReduce(site.Read(), {axis}, {function}, site.result().element);
  if (function != Function::kArgMaxPool) return site.Read();
  return builder.AddBroadcast(builder.AddScalar(DataType::kInt32, 0, site.input().shape.size()), site.input().shape);
}

ValueId AddTable(const Site& site) {
  const Dims entries = site.input(1).Values();
  const OutputStage stage{.lookup = site.input().type == Type::kInt8 ? Lookup::kInt8 : Lookup::kInt16ToInt32,
                          .table = {entries.begin(), entries.end()}};
  return site.builder.AddConvert(site.Read(), {.stage = stage}, site.result().element);
}

ValueId AddPadOf(const Site& site) {
  const Dims amounts = site.input(1).Values();
  Dims sides[2];
  for (size_t i = 0; i < amounts.size(); ++i) sides[i % 2].push_back(amounts[i]);
  return site.builder.AddPad(site.Read(), sides[0], sides[1], site.Number(2));
}

ValueId AddResizeOf(const Site& site) {
  const Dims scale = site.input(1).Values();
  const Dims offset = site.input(2).Values();
  const ir::Resize resize{site.op.attributes.bilinear ? Function::kResizeBilinear : Function::kResizeNearest,
                          {scale[0], scale[1], offset[0]},
                          {scale[2], scale[3], offset[1]}};
  return site.builder.Add(resize, {site.Read()}, site.result());
}

ValueId AddCastOf(const Site& site) {
  ValueId x = site.Read();
  const DataType element = site.result().element;
  if (site.output().type == Type::kBool) return ir::AddIsNonZero(site.builder, x, element);
  // The sign shows only in the bits that a wider type adds.
  if (site.op.attributes.input_unsigned && SizeOf(site.builder.element(x)) < SizeOf(element)) {
    x = site.builder.AddBitcast(x, site.input().type == Type::kInt8 ? DataType::kUint8 : DataType::kUint16);
  }
  return ir::AddCast(site.builder, x, element);
}

ValueId AddProduct(const Site& site, OutputStage stage, DataType element) {
  const Dims& rows = site.input().shape;
  const ValueId lhs = site.builder.AddBroadcast(site.Read(), {site.output().shape[0], rows[1], rows[2]});
  const ValueId rhs = site.builder.AddTranspose(site.Read(1), {0, 2, 1});
  return site.builder.AddMatMul(lhs, rhs, {site.Number(2), site.Number(3), std::move(stage)}, element);
}

std::vector<ValueId> ReadAll(const Site& site) {
  std::vector<ValueId> operands;
  for (size_t slot = 0; slot < site.op.inputs.size(); ++slot) operands.push_back(site.Read(slot));
  return operands;
}

// The result may still need the output's shape and sign.
StatusOr<ValueId> AddOperator(const Site& site) {
  for (const auto& [code, function] : kPlainFunctions) {
    if (code == site.op.code) return AddPlainFunction(site, function);
  }
  ir::Builder& builder = site.builder;
  const Attributes& attributes = site.op.attributes;
  const DataType element = site.result().element;
  const ValueId x = site.Read();
  switch (site.op.code) {
    case Code::kArgmax:
      return AddReduction(site, Function::kArgMaxPool);
    case Code::kReduceAll:
    case Code::kReduceMin:
      return AddReduction(site, Function::kMinPool);
    case Code::kReduceAny:
    case Code::kReduceMax:
      return AddReduction(site, Function::kMaxPool);
    case Code::kReduceSum:
      return AddReduction(site, Function::kSumPool);
    case Code::kAvgPool2d:
    case Code::kMaxPool2d:
      return AddCheckedPool(site);
    case Code::kMatmul:
      return AddProduct(site, {}, element);
    case Code::kClamp:
      return builder.AddConvert(x, {.stage = {.min = attributes.least, .max = attributes.most}}, element);
    case Code::kArithmeticRightShift:
      return AddBinaryOf(site, Function::kShiftRight,
                         {.rounding = attributes.round ? Rounding::kNatural : Rounding::kFloor});
    case Code::kLogicalLeftShift:
      return AddBinaryOf(site, Function::kShiftLeft, {.wrap = true});
    case Code::kLogicalRightShift:
      return AddBinaryOf(site, Function::kLogicalShiftRight, {.wrap = true});
    case Code::kMul:
      // Only the unshifted 32-bit product is defined beyond its range.
      return AddBinaryOf(
          site, Function::kMul,
          {.scale = {1, site.Number(2)}, .wrap = site.input().type == Type::kInt32 && site.Number(2) == 0});
    case Code::kTable:
      return AddTable(site);
    case Code::kBitwiseNot:
      return ir::AddPlain(builder, Function::kSub, -1, x, element);
    case Code::kLogicalXor:
      return ir::AddIsNonZero(builder, AddBinaryOf(site, Function::kSub), element);
    case Code::kLogicalNot:
      return ir::AddPlain(builder, Function::kSub, 1, x, element);
    case Code::kNegate:
      return builder.AddBinary(builder.AddScalar(element, 0, site.input().shape.size()), x,
                               {Function::kSub, {}, {site.Number(1)}, {.zero_point = site.Number(2)}}, element);
    case Code::kSelect: {
      const std::vector<ValueId> operands = ReadAll(site);
      return ir::AddSelect(builder, operands[0], operands[1], operands[2]);
    }
    case Code::kConcat:
      return builder.AddConcat(ReadAll(site), static_cast<size_t>(attributes.axis));
    case Code::kPad:
      return AddPadOf(site);
    case Code::kReverse:
      return builder.AddReverse(x, static_cast<size_t>(attributes.axis));
    case Code::kSlice:
      return builder.AddSlice(x, site.input(1).Values(), site.output().shape);
    case Code::kTile:
      return ir::AddTile(builder, x, site.input(1).Values());
    case Code::kTranspose:
      return builder.AddTranspose(x, attributes.permutation);
    case Code::kGather:
      return builder.Add(ir::Gather{}, ReadAll(site), site.result());
    case Code::kScatter:
      return builder.Add(ir::Scatter{}, ReadAll(site), site.result());
    case Code::kResize:
      return AddResizeOf(site);
    case Code::kCast:
      return AddCastOf(site);
    case Code::kRescale:
      return AddRescale(builder, x, RescalingOf(site.model, site.op));
    default:  // RESHAPE, IDENTITY, and the reads and writes of variables.
      return x;
  }
}

bool IsConvolution(Code code) {
  return code == Code::kConv2d || code == Code::kConv3d || code == Code::kDepthwiseConv2d ||
         code == Code::kTransposeConv2d;
}

// For each tensor, the RESCALE that alone reads it, or null.
std::vector<const Operator*> SoleRescales(const Model& model) {
  std::vector<int> reads(model.tensors.size());
  for (int output : model.outputs) ++reads[output];
  for (const Variable& variable : model.variables) ++reads[variable.last];
  for (const Operator& op : model.operators) {
    for (int input : op.inputs) ++reads[input];
  }
  std::vector<const Operator*> rescales(model.tensors.size());
  for (const Operator& op : model.operators) {
    if (op.code == Code::kRescale && reads[op.inputs[0]] == 1) rescales[op.inputs[0]] = &op;
  }
  return rescales;
}

// A convolution takes the RESCALE after it along, so that its wide sums are never stored. So does a product of int16.
std::optional<Rescaling> FusedRescaling(const Site& site, const Operator* rescale) {
  if (rescale == nullptr) return std::nullopt;
  Rescaling rescaling = RescalingOf(site.model, *rescale);
  const bool is_long = site.op.code == Code::kMatmul && site.output().type == Type::kInt48;
  if (!IsConvolution(site.op.code) && (!is_long || rescaling.scales.size() > 1)) return std::nullopt;
  return rescaling;
}

StatusOr<ValueId> AddWithRescaling(const Site& site, std::optional<Rescaling> rescaling) {
  if (IsConvolution(site.op.code)) return AddConvolution(site, rescaling);
  if (!rescaling) return AddOperator(site);
  rescaling->stage.scale = rescaling->scales[0];
  return AddProduct(site, rescaling->stage, rescaling->output);
}

Status ImportOperator(const Site& site, const Operator* rescale) {
  ir::Builder& builder = site.builder;
  const size_t first_node = builder.graph().nodes.size();
  const std::optional<Rescaling> rescaling = FusedRescaling(site, rescale);
  MARKEB_ASSIGN_OR_RETURN(ValueId result, AddWithRescaling(site, rescaling));
  const int tensor = rescaling ? rescale->output : site.op.output;
  const Tensor& output = site.model.tensors[tensor];
  result = builder.AddReshape(builder.AddBitcast(result, StorageOf(output.type)), output.shape);
  if (builder.graph().value(result).name.empty()) builder.SetName(result, output.name);
  site.values[tensor] = result;
  for (size_t node = first_node; node < builder.graph().nodes.size(); ++node) {
    const Status valid = ir::VerifyNode(builder.graph(), builder.graph().nodes[node]);
    if (!valid.ok()) return Unsupported("no NPU takes its parameters (%s); make them smaller", MessageOf(valid));
  }
  return OkStatus();
}

ValueId ValueOf(ir::Builder& builder, const Tensor& tensor, ValueId& value) {
  if (!value.valid()) {
    value = builder.Add(ir::Constant{tensor.data}, {}, {StorageOf(tensor.type), tensor.shape});
    builder.SetName(value, tensor.name);
  }
  return value;
}

}  // namespace

ValueId Site::Read(size_t slot) const { return ValueOf(builder, input(slot), values[op.inputs[slot]]); }

StatusOr<ir::Graph> Import(const Model& model, const Context& context) {
  ir::Builder builder;
  std::vector<ValueId> values(model.tensors.size());
  for (int input : model.inputs) {
    const Tensor& tensor = model.tensors[input];
    values[input] = builder.Bind(builder.AddInput({StorageOf(tensor.type), tensor.shape}), input, tensor.name);
  }
  for (const Variable& variable : model.variables) {
    const Tensor& tensor = model.tensors[variable.first];
    values[variable.first] =
        builder.Bind(builder.AddVariable({StorageOf(tensor.type), tensor.shape}), variable.first, tensor.name);
  }
  const std::vector<const Operator*> rescales = SoleRescales(model);
  for (size_t index = 0; index < model.operators.size(); ++index) {
    MARKEB_RETURN_IF_ERROR(
        context.Progress("import", static_cast<double>(index) / static_cast<double>(model.operators.size())));
    const Operator& op = model.operators[index];
    if (values[op.output].valid()) continue;
    builder.set_source_op(static_cast<int>(index));
    const Status status = ImportOperator({builder, model, op, values}, rescales[op.output]);
    if (!status.ok()) return WithContext(status, "%s", Describe(model, op));
  }

  std::vector<int> writers(model.tensors.size(), -1);
  for (size_t index = 0; index < model.operators.size(); ++index) {
    writers[model.operators[index].output] = static_cast<int>(index);
  }
  std::vector<bool> listed(model.tensors.size());
  for (int output : model.outputs) {
    if (listed[output]) continue;
    listed[output] = true;
    builder.set_source_op(writers[output]);
    ValueId x = ValueOf(builder, model.tensors[output], values[output]);
    if (builder.graph().Producer<ir::Constant>(x) != nullptr) x = builder.Add(ir::Reshape{}, {x}, builder.type(x));
    builder.AddOutput(builder.Bind(x, output, model.tensors[output].name));
  }
  for (const Variable& variable : model.variables) {
    const ValueId last = ValueOf(builder, model.tensors[variable.last], values[variable.last]);
    builder.set_source_op(writers[variable.last]);
    if (last != values[variable.first]) builder.AddAssign(values[variable.first], last);
  }
  return builder.Finish();
}

}  // namespace markeb::tosa
