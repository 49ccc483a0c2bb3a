#include <algorithm>
#include <set>

#include "formats/tosa/import/site.h"

namespace markeb::tosa {
namespace {

DataType UnsignedIf(bool is_unsigned, Type type) {
  if (!is_unsigned) return StorageOf(type);
  return type == Type::kInt8 ? DataType::kUint8 : DataType::kUint16;
}

// A 1x1 depthwise convolution has a scale for each channel.
ValueId AddByFilter(ir::Builder& builder, ValueId x, const Rescaling& rescaling) {
  const Dims shape = builder.shape(x);
  const auto depth = static_cast<size_t>(shape.back());
  if (shape.size() != 4) x = builder.AddReshape(x, {Product(shape) / shape.back(), shape.back()});
  const Filter ones{shape.back(), 1, 1, 1, std::vector<int16_t>(depth, 1), Dims(depth, 0), rescaling.scales};
  const ir::Conv conv{.depthwise = true,
                      .input_zero_point = rescaling.input_zero_point,
                      .filter = std::make_shared<const Filter>(ones),
                      .stage = rescaling.stage};
  return builder.AddReshape(builder.AddConv(x, conv, rescaling.output), shape);
}

// A product has one shift, so there is one product for each distinct shift, with zeros in the other channels.
ValueId AddByProducts(ir::Builder& builder, ValueId x, const Rescaling& rescaling) {
  std::set<int32_t> shifts;
  for (const Scale& scale : rescaling.scales) shifts.insert(scale.shift);
  ValueId sum;
  for (int32_t shift : shifts) {
    Dims multipliers;
    for (const Scale& scale : rescaling.scales) multipliers.push_back(scale.shift == shift ? scale.multiplier : 0);
    const ValueId factors = builder.AddIntegers({DataType::kInt32, {builder.shape(x).back()}}, multipliers);
    const ValueId part =
        ir::AddPlain(builder, Function::kMul, x, factors, DataType::kInt32, {{1, shift}, rescaling.stage.rounding});
    sum = sum.valid() ? ir::AddPlain(builder, Function::kAdd, sum, part, DataType::kInt32) : part;
  }
  if (rescaling.output == DataType::kInt32) return sum;
  return builder.AddConvert(sum, {.stage = {.zero_point = rescaling.stage.zero_point}}, rescaling.output);
}

ValueId AddByChannels(ir::Builder& builder, ValueId x, const Rescaling& rescaling) {
  const size_t axis = builder.shape(x).size() - 1;
  std::vector<ValueId> channels;
  ir::Convert convert{rescaling.input_zero_point, rescaling.stage};
  for (const Scale& scale : rescaling.scales) {
    convert.stage.scale = scale;
    const ValueId channel = builder.AddAxisSlice(x, axis, static_cast<int64_t>(channels.size()), 1);
    channels.push_back(builder.AddConvert(channel, convert, rescaling.output));
  }
  return builder.AddConcat(std::move(channels), axis);
}

}  // namespace

Rescaling RescalingOf(const Model& model, const Operator& rescale) {
  const auto input = [&](size_t slot) -> const Tensor& { return model.tensors[rescale.inputs[slot]]; };
  Rescaling result{UnsignedIf(rescale.attributes.input_unsigned, input(0).type),
                   UnsignedIf(rescale.attributes.output_unsigned, model.tensors[rescale.output].type)};
  result.input_zero_point = static_cast<int32_t>(LoadElement(result.input, input(3).data->data()));
  result.stage.zero_point = static_cast<int32_t>(LoadElement(result.output, input(4).data->data()));
  result.stage.rounding = rescale.attributes.double_round ? Rounding::kDouble : Rounding::kNatural;
  const Dims shifts = input(2).Values();
  for (int64_t multiplier : input(1).Values()) {
    result.scales.push_back({static_cast<uint32_t>(multiplier), static_cast<int32_t>(shifts[result.scales.size()])});
  }
  if (std::equal(result.scales.begin() + 1, result.scales.end(), result.scales.begin())) result.scales.resize(1);
  return result;
}

ValueId AddRescale(ir::Builder& builder, ValueId x, const Rescaling& rescaling) {
  x = builder.AddBitcast(x, rescaling.input);
  if (rescaling.scales.size() == 1) {
    ir::Convert convert{rescaling.input_zero_point, rescaling.stage};
    const Scale scale = rescaling.scales[0];
    if (scale.multiplier == uint64_t{1} << scale.shift) {
      convert.stage.rounding = Rounding::kNatural;
    } else {
      convert.stage.scale = scale;
    }
    return builder.AddConvert(x, std::move(convert), rescaling.output);
  }
  if (rescaling.input == DataType::kUint16) {  // No convolution reads it.
    return AddByProducts(builder, builder.AddConvert(x, {rescaling.input_zero_point}, DataType::kInt32), rescaling);
  }
  if (SizeOf(rescaling.input) <= 2) return AddByFilter(builder, x, rescaling);
  return rescaling.input == DataType::kInt32 ? AddByProducts(builder, x, rescaling)
                                             : AddByChannels(builder, x, rescaling);
}

}  // namespace markeb::tosa
