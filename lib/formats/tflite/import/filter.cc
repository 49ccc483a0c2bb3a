#include "formats/tflite/import/filter.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {
namespace {

// The filter's sizes, without its contents.
Filter EmptyFilter(const Tensor& weights, WeightOrder order) {
  const Dims& shape = weights.shape;
  if (order == WeightOrder::kDepthwise) return Filter{shape[3], shape[1], shape[2], 1};
  if (order == WeightOrder::kOutputLast) return Filter{shape.back(), 1, 1, weights.ElementCount() / shape.back()};
  if (shape.size() == 4) return Filter{shape[0], shape[1], shape[2], shape[3]};
  return Filter{weights.ElementCount() / shape.back(), 1, 1, shape.back()};
}

Status CheckWeightScales(const PartBuilder& part, const Tensor& weights, WeightOrder order, int64_t channels) {
  const Quantization& quantization = weights.quantization;
  if (quantization.scales.size() <= 1 || quantization.has_details) return CheckQuantized(weights);
  if (part.op.code == Builtin::kBatchMatmul || part.op.code == Builtin::kUnidirectionalSequenceLstm) {
    return Unsupported("weights '%s' have %d scales, and the kernel reads only one; quantise them per tensor",
                       weights.name, quantization.scales.size());
  }
  const int axis = order == WeightOrder::kOutputFirst ? 0 : weights.rank() - 1;
  if (quantization.scales.size() != channels || quantization.axis != axis) {
    return Unsupported("weights '%s' have %d scales along axis %d; give them one, or %d along axis %d", weights.name,
                       quantization.scales.size(), quantization.axis, channels, axis);
  }
  // A channel that was pruned to zeros may have the scale 0.
  for (float scale : quantization.scales) {
    if (!std::isfinite(scale) || scale < 0) {
      return AboutQuantization(
          Unsupported("weights '%s' have the scale %g; quantise the model again", weights.name, scale));
    }
  }
  return OkStatus();
}

StatusOr<int32_t> WeightZeroPoint(const PartBuilder& part, const Tensor& weights) {
  const Quantization& quantization = weights.quantization;
  const std::vector<int64_t>& points = quantization.zero_points;
  const auto other = std::find_if(points.begin(), points.end(), [](int64_t point) { return point != 0; });
  if (other == points.end()) return 0;
  if (weights.type != TensorType::kUint8 && part.import_options.force_symmetric_int_weights) return 0;
  // Only these kernels take a zero point off the weights. The others assume that there is none.
  const bool product = part.op.code == Builtin::kFullyConnected || part.op.code == Builtin::kBatchMatmul;
  if (points.size() == 1 && (product || weights.type == TensorType::kUint8)) return static_cast<int32_t>(*other);
  return Unsupported(
      "weights '%s' have the zero point %d, which must be 0; quantise them symmetrically, or set "
      "force-symmetric-int-weights to ignore it",
      weights.name, *other);
}

std::vector<int16_t> StoredWeights(const Tensor& weights, int32_t zero_point) {
  std::vector<int16_t> values(static_cast<size_t>(weights.ElementCount()));
  const uint8_t* data = weights.data.data();
  if (weights.type == TensorType::kInt4) {
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<int16_t>((((data[i / 2] >> (i % 2 * 4)) & 15) ^ 8) - 8 - zero_point);
    }
    return values;
  }
  // Flipping the sign bit adds 128 to a signed byte, so one loop serves both types.
  const int flip = weights.type == TensorType::kInt8 ? 128 : 0;
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int16_t>((data[i] ^ flip) - flip - zero_point);
  return values;
}

std::vector<int16_t> LastAxisFirst(const std::vector<int16_t>& values, size_t last) {
  std::vector<int16_t> moved(values.size());
  const size_t rest = values.size() / last;
  for (size_t i = 0; i < rest; ++i) {
    for (size_t o = 0; o < last; ++o) moved[o * rest + i] = values[i * last + o];
  }
  return moved;
}

bool SumsFit(const FilterSource& source, Scale scale, int64_t bias, int64_t least, int64_t most) {
  if (scale.multiplier == 0) return true;
  bias = std::clamp(bias, INT64_MIN / 4, INT64_MAX / 4);
  least += bias;
  most += bias;
  const bool two_steps = source.precision == Precision::kTwoSteps;
  // Every NPU sums 16-bit data in more than 32 bits, so that it has the true value even where the kernel overflows.
  const bool checks_sum = SizeOf(source.input.type) == 1 || (two_steps && scale.shift < 31);
  if (checks_sum && !SurvivesLeftShift(two_steps ? scale : Scale{1, 31}, least, most)) return false;
  const Rounding rounding = RoundingOf(source.precision);
  return Rescale(least, scale, rounding) >= int64_t{INT32_MIN} - std::min(source.output.zero_point, 0) &&
         Rescale(most, scale, rounding) <= int64_t{INT32_MAX} - std::max(source.output.zero_point, 0);
}

Status CheckFilterSums(const Filter& filter, const FilterSource& source) {
  const size_t depth = filter.values.size() / filter.biases.size();
  const int64_t low = MinOf(source.input.type) - source.input.zero_point;
  const int64_t high = MaxOf(source.input.type) - source.input.zero_point;
  // Most channels pass with any weights, which saves summing theirs.
  const int64_t reach = static_cast<int64_t>(depth) * 255 * source.input.Reach();
  for (size_t channel = 0; channel < filter.biases.size(); ++channel) {
    if (SumsFit(source, filter.scales[channel], filter.biases[channel], -reach, reach)) continue;
    int64_t positive = 0;
    int64_t negative = 0;
    for (const int16_t weight : std::span(filter.values).subspan(channel * depth, depth)) {
      (weight > 0 ? positive : negative) += weight;
    }
    MARKEB_RETURN_IF_ERROR(CheckSums(source, filter.scales[channel], filter.biases[channel],
                                     low * positive + high * negative, high * positive + low * negative));
  }
  return OkStatus();
}

}  // namespace

Precision PrecisionOf(const PartBuilder& part, DataType input, int bias) {
  if (input != DataType::kInt16) return Precision::kTwoSteps;
  const bool narrow =
      bias == kNoTensor ? part.options.int32_bias : part.subgraph.tensors[bias].type == TensorType::kInt32;
  return narrow ? Precision::kTwoSteps : Precision::kReduced;
}

Rounding RoundingOf(Precision precision) {
  return precision == Precision::kTwoSteps ? Rounding::kDouble : Rounding::kNatural;
}

Scale ProductScale(PartBuilder& part, double real, Precision precision) {
  const Scale scale = part.ScaleFor(real);
  if (precision != Precision::kReduced) return scale;
  if (scale.shift > 16) return ReducedScale(scale);
  part.Refuse(Unsupported("its scales give a factor of %g, which must be below 2^14; calibrate the model again", real));
  return {};
}

OutputStage FilterStage(PartBuilder& part, const FilterSource& source) {
  OutputStage stage = part.StageFor(1, source.output, part.options.activation);
  stage.rounding = RoundingOf(source.precision);
  return stage;
}

Status CheckSums(const FilterSource& source, Scale scale, int64_t bias, int64_t least, int64_t most) {
  if (SumsFit(source, scale, bias, least, most)) return OkStatus();
  return Unsupported(
      "sums up to %d, with the bias %d and the factor %g, overflow the kernel's 32 bits; calibrate the model again",
      std::max(most, -least), bias, std::ldexp(scale.multiplier, -scale.shift));
}

StatusOr<Dims> ReadBias(const PartBuilder& part, int bias, int64_t count) {
  if (bias == kNoTensor) return Dims(static_cast<size_t>(count), 0);
  const Tensor& tensor = part.subgraph.tensors[bias];
  // TFLite Micro reads the bytes as the type that it expects, whatever they are.
  const bool wide = part.input(RowOf(part.op.code).slots.first_data).type == TensorType::kInt16;
  const bool either =
      wide && part.op.code != Builtin::kDepthwiseConv2d && part.op.code != Builtin::kUnidirectionalSequenceLstm;
  const TensorType wanted = wide ? TensorType::kInt64 : TensorType::kInt32;
  if (tensor.type != wanted && !(either && tensor.type == TensorType::kInt32)) {
    return Unsupported("bias '%s' is %s and must be %s; convert the model with full integer quantisation and that type",
                       tensor.name, NameOf(tensor.type), NameOf(wanted));
  }
  std::optional<Dims> values = tensor.Integers();
  if (!values)
    return Unsupported("bias '%s' must be a constant of %d values; freeze it when exporting", tensor.name, count);
  return *std::move(values);
}

StatusOr<std::shared_ptr<const Filter>> ReadFilter(PartBuilder& part, const FilterSource& source) {
  const Tensor& weights = part.subgraph.tensors[source.weights];
  if (!weights.is_constant) {
    return Unsupported("weights '%s' are computed at run time; freeze them when exporting", weights.name);
  }
  const TensorType wanted = source.input.type == DataType::kUint8 ? TensorType::kUint8 : TensorType::kInt8;
  if (weights.type != wanted && (weights.type != TensorType::kInt4 || wanted != TensorType::kInt8)) {
    return Unsupported("weights '%s' are %s and must be %s; quantise them to 8 bits", weights.name,
                       NameOf(weights.type), NameOf(wanted));
  }
  Filter filter = EmptyFilter(weights, source.order);
  MARKEB_RETURN_IF_ERROR(CheckWeightScales(part, weights, source.order, filter.output_depth));
  MARKEB_ASSIGN_OR_RETURN(const int32_t zero_point, WeightZeroPoint(part, weights));
  MARKEB_ASSIGN_OR_RETURN(filter.biases, ReadBias(part, source.bias, filter.output_depth));
  for (float scale : weights.quantization.scales) {
    filter.scales.push_back(
        ProductScale(part, double{source.input.scale} * scale / source.output.scale, source.precision));
  }
  MARKEB_RETURN_IF_ERROR(part.status());
  filter.scales.resize(static_cast<size_t>(filter.output_depth), Scale(filter.scales[0]));
  // The converter saturates the bias of a channel whose scale is next to nothing. It cannot show, but could overflow.
  for (size_t channel = 0; channel < filter.scales.size(); ++channel) {
    if (filter.scales[channel].multiplier == 0) filter.biases[channel] = 0;
  }

  // The steps of an unrolled network repeat their filters.
  const bool reordered = source.order != WeightOrder::kOutputFirst;
  auto& earlier = part.shared.filters[source.weights];
  if (!reordered && earlier && earlier->scales == filter.scales && earlier->biases == filter.biases) {
    MARKEB_RETURN_IF_ERROR(CheckFilterSums(*earlier, source));
    return earlier;
  }
  filter.values = StoredWeights(weights, zero_point);
  if (reordered) filter.values = LastAxisFirst(filter.values, static_cast<size_t>(filter.output_depth));
  MARKEB_RETURN_IF_ERROR(CheckFilterSums(filter, source));
  auto made = std::make_shared<const Filter>(std::move(filter));
  if (!reordered) earlier = made;
  return made;
}

}  // namespace markeb::tflite
