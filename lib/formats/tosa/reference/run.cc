#include "formats/tosa/reference/run.h"

#include "formats/tosa/reference/kernels.h"

namespace markeb::reference {
namespace {

bool FitsTosaType(int64_t value, tosa::Type type) {
  if (type == tosa::Type::kBool) return value == 0 || value == 1;
  if (type == tosa::Type::kInt4) return value >= -8 && value < 8;
  if (type == tosa::Type::kInt48) return value >= -(int64_t{1} << 47) && value < int64_t{1} << 47;
  return value >= MinOf(StorageOf(type)) && value <= MaxOf(StorageOf(type));
}

StatusOr<TosaValues> DecodeTosaInput(const tosa::Tensor& tensor, ByteSpan data) {
  if (static_cast<int64_t>(data.size()) != tensor.SizeBytes()) {
    return InvalidArgument("input '%s' has %d bytes and must have %d", tensor.name, data.size(), tensor.SizeBytes());
  }
  const DataType storage = StorageOf(tensor.type);
  TosaValues values(static_cast<size_t>(tensor.Elements()));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = LoadElement(storage, data.data() + i * SizeOf(storage));
    if (!FitsTosaType(values[i], tensor.type)) {
      return InvalidArgument("input '%s' holds %d, which is no %s", tensor.name, values[i], NameOf(tensor.type));
    }
  }
  return values;
}

Bytes EncodeTosaValues(const tosa::Tensor& tensor, const TosaValues& values) {
  const DataType storage = StorageOf(tensor.type);
  Bytes bytes(static_cast<size_t>(tensor.SizeBytes()));
  for (size_t i = 0; i < values.size(); ++i) StoreElement(storage, &bytes[i * SizeOf(storage)], values[i]);
  return bytes;
}

}  // namespace

bool TosaCall::Require(bool holds, const char* rule) {
  if (!holds && status.ok()) status = Unsupported("TOSA leaves its result undefined for this input: %s", rule);
  return holds;
}

bool TosaCall::Work(int64_t steps) {
  constexpr int64_t kStepsBetweenReports = 1 << 18;
  if ((unreported_steps += steps) > kStepsBetweenReports) {
    unreported_steps = 0;
    status.Update(context.Progress("reference", 0));
  }
  return status.ok();
}

void TosaCall::Fill(const std::function<int64_t(const Shape&)>& element) {
  const Shape& shape = output().shape;
  Shape index(shape.size(), 0);
  for (size_t i = 0; i < result.size() && Work(1); ++i) {
    result[i] = element(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

size_t TosaOffset(const Shape& shape, const Shape& index) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset = offset * shape[axis] + (shape[axis] > 1 ? index[axis] : 0);
  return static_cast<size_t>(offset);
}

int64_t TosaScale(int64_t value, int64_t multiplier, int64_t shift, bool double_round) {
  __extension__ using Wide = __int128;
  Wide round = shift > 0 ? Wide{1} << (shift - 1) : 0;
  if (double_round && shift > 31) round += value >= 0 ? 1 << 30 : -(1 << 30);
  return static_cast<int64_t>((Wide{value} * multiplier + round) >> shift);
}

StatusOr<std::vector<Bytes>> RunTosa(const tosa::Model& model, std::span<const ByteSpan> inputs, const Context& context,
                                     const std::function<void(int, ByteSpan)>& on_result) {
  if (inputs.size() != model.inputs.size()) {
    return InvalidArgument("the model takes %d inputs, not %d", model.inputs.size(), inputs.size());
  }
  std::vector<TosaValues> values(model.tensors.size());
  std::vector<int64_t> reads_left(model.tensors.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    MARKEB_ASSIGN_OR_RETURN(values[model.inputs[i]], DecodeTosaInput(model.tensors[model.inputs[i]], inputs[i]));
  }
  for (int output : model.outputs) ++reads_left[output];
  for (const tosa::Operator& op : model.operators) {
    for (int input : op.inputs) ++reads_left[input];
  }
  const auto read = [&](int tensor) {
    if (values[tensor].empty() && model.tensors[tensor].data) values[tensor] = model.tensors[tensor].Values();
    return &values[tensor];
  };

  for (const tosa::Operator& op : model.operators) {
    TosaCall call{model, op, context};
    for (int input : op.inputs) call.operands.push_back(read(input));
    call.result.resize(static_cast<size_t>(call.output().Elements()));
    if (!RunTosaStructured(call) && !RunTosaElementwise(call)) call.status = Internal("it has no reference kernel");
    for (int64_t value : call.result) call.Require(FitsTosaType(value, call.output().type), "the result overflows");
    MARKEB_RETURN_IF_ERROR(WithContext(call.status, "%s", Describe(model, op)));
    if (on_result)
      on_result(static_cast<int>(&op - model.operators.data()), EncodeTosaValues(call.output(), call.result));
    values[op.output] = std::move(call.result);
    for (int input : op.inputs) {
      if (--reads_left[input] == 0) TosaValues().swap(values[input]);
    }
  }

  std::vector<Bytes> outputs;
  outputs.reserve(model.outputs.size());
  for (int output : model.outputs) outputs.push_back(EncodeTosaValues(model.tensors[output], *read(output)));
  return outputs;
}

}  // namespace markeb::reference
