// Convolutions and matrix products.
#include "formats/tflite/reference/products.h"

namespace markeb::reference {
namespace {

// Where one tap of an output's window reads, or -1 if it reads nothing. A transposed convolution is the same window
// seen from the other side.
int64_t TapSource(const WindowAxis& window, bool transposed, int64_t input_size, int64_t output, int64_t tap) {
  int64_t position = window.Position(output, tap);
  if (transposed) {
    const int64_t spread = output + window.padding - tap;
    position = spread % window.stride == 0 ? spread / window.stride : -1;
  }
  return position >= 0 && position < input_size ? position : -1;
}

// The geometry of any of the four operators. FULLY_CONNECTED is a 1 x 1 convolution over a batch of single pixels.
struct ConvLayout {
  bool transposed = false;
  bool depthwise = false;
  size_t input_slot = transposed ? 2 : 0;
  size_t bias_slot = transposed ? 3 : 2;
  Shape input;
  Shape filter;
  Shape output;
  WindowAxis rows;
  WindowAxis columns;

  explicit ConvLayout(const Call& call)
      : transposed(call.op.code == Builtin::kTransposeConv),
        depthwise(call.op.code == Builtin::kDepthwiseConv2d),
        input(call.shape(input_slot)),
        filter(call.shape(1)),
        output(call.out().shape) {
    if (call.op.code == Builtin::kFullyConnected) {
      input = {call.in(0).ElementCount() / filter[1], 1, 1, filter[1]};
      output = {input[0], 1, 1, filter[0]};
      filter = {filter[0], 1, 1, filter[1]};
    }
    const Shape& covered = transposed ? output : input;
    rows = MakeWindowAxis(call.options, 1, covered[1], filter[1]);
    columns = MakeWindowAxis(call.options, 2, covered[2], filter[2]);
  }

  // Calls visit(pixels) for each output pixel in order, with the input pixel under each tap, or -1.
  template <typename Visit>
  Status ForEachWindow(const Context& context, Visit visit) const {
    std::vector<int64_t> pixels(rows.taps * columns.taps);
    const int64_t count = output[0] * output[1] * output[2];
    const int64_t report_every = 1 + (1 << 22) / (tflite::SizeBetween(filter, 0, 4));
    for (int64_t at = 0; at < count; ++at) {
      if (at % report_every == report_every - 1)
        MARKEB_RETURN_IF_ERROR(context.Progress("run", static_cast<double>(at) / static_cast<double>(count)));
      const int64_t line = at / output[2];
      for (int64_t i = 0; i < rows.taps; ++i) {
        const int64_t y = TapSource(rows, transposed, input[1], line % output[1], i);
        for (int64_t j = 0; j < columns.taps; ++j) {
          const int64_t x = TapSource(columns, transposed, input[2], at - line * output[2], j);
          pixels[i * columns.taps + j] = y < 0 || x < 0 ? -1 : (line / output[1] * input[1] + y) * input[2] + x;
        }
      }
      visit(pixels);
    }
    return OkStatus();
  }
};

SumRounding RoundingOf(const Call& call, const Tensor& input, const Tensor* bias) {
  // TFLite Micro has no uint8 FULLY_CONNECTED.
  const bool follows_litert = call.kernel_options.litert_rounding || input.type == TensorType::kUint8;
  const bool int32_bias = bias != nullptr ? bias->type == TensorType::kInt32 : call.options.int32_bias;
  const bool wide = input.type == TensorType::kInt16 && !int32_bias;
  if (call.op.code == Builtin::kFullyConnected && follows_litert)
    return wide ? SumRounding::kRealWide : SumRounding::kReal;
  return wide ? SumRounding::kWide : SumRounding::kTwice;
}

StatusOr<Ints> DenseSums(const Call& call, const ConvLayout& layout, const std::vector<int16_t>& input,
                         const SumScaler& scale) {
  const int64_t depth = layout.filter[3];
  const int64_t patch_length = layout.filter[1] * layout.filter[2] * depth;
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> weights, Centred(call.in(1), patch_length));
  const int64_t groups = layout.input[3] / depth;
  const int64_t group_channels = layout.output[3] / groups;
  std::vector<int16_t> patch(PaddedLength(patch_length));
  Ints results(call.out().ElementCount());
  int32_t* result = results.data();
  MARKEB_RETURN_IF_ERROR(layout.ForEachWindow(call.context, [&](const std::vector<int64_t>& pixels) {
    for (int64_t group = 0; group < groups; ++group) {
      for (size_t tap = 0; tap < pixels.size(); ++tap) {
        if (pixels[tap] < 0) {
          std::fill_n(&patch[tap * depth], depth, 0);
        } else {
          std::copy_n(&input[pixels[tap] * layout.input[3] + group * depth], depth, &patch[tap * depth]);
        }
      }
      for (int64_t channel = group * group_channels; channel < (group + 1) * group_channels; ++channel) {
        *result++ = scale(call, Dot(patch.data(), &weights[channel * patch.size()], std::ssize(patch)), channel);
      }
    }
  }));
  return results;
}

StatusOr<Ints> DepthwiseSums(const Call& call, const ConvLayout& layout, const std::vector<int16_t>& input,
                             const SumScaler& scale) {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> weights, Centred(call.in(1), call.in(1).ElementCount()));
  const int64_t depth = layout.input[3];
  const int64_t channels = layout.output[3];
  const int64_t multiplier = channels / depth;
  std::vector<int64_t> sums(channels);
  Ints results(call.out().ElementCount());
  int32_t* result = results.data();
  MARKEB_RETURN_IF_ERROR(layout.ForEachWindow(call.context, [&](const std::vector<int64_t>& pixels) {
    std::fill(sums.begin(), sums.end(), 0);
    for (size_t tap = 0; tap < pixels.size(); ++tap) {
      if (pixels[tap] < 0) continue;
      const int16_t* values = &input[pixels[tap] * depth];
      for (int64_t copy = 0; copy < multiplier; ++copy) {
        for (int64_t i = 0, channel = copy; i < depth; ++i, channel += multiplier)
          sums[channel] += values[i] * weights[tap * channels + channel];
      }
    }
    for (int64_t channel = 0; channel < channels; ++channel) *result++ = scale(call, sums[channel], channel);
  }));
  return results;
}

// Calls store(sum) for each element of a batch of matrix products.
template <typename Sum, typename T, typename Store>
Status MultiplyMatrices(const Call& call, const std::vector<T>& a, const std::vector<T>& b, Store store) {
  const Shape& shape = call.out().shape;
  const size_t last = shape.size() - 1;
  const int64_t depth = call.shape(0).rbegin()[call.options.adj_x];
  std::vector<int64_t> strides_a = tflite::BroadcastStrides(call.shape(0), shape);
  std::vector<int64_t> strides_b = tflite::BroadcastStrides(call.shape(1), shape);
  if (call.options.adj_x) std::swap(strides_a[last - 1], strides_a[last]);
  if (call.options.adj_y) std::swap(strides_b[last - 1], strides_b[last]);
  // The shared axis becomes the inner loop, and each operand stands still along the other's axis.
  const int64_t step_a = std::exchange(strides_a[last], 0);
  const int64_t step_b = std::exchange(strides_b[last - 1], 0);
  Status status;
  int64_t work = 0;
  tflite::ForEachOffset(shape, strides_a, strides_b, [&](int64_t i, int64_t j) {
    if (!status.ok()) return;
    Sum sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += static_cast<Sum>(a[i + k * step_a]) * b[j + k * step_b];
    store(sum);
    if ((work += depth) < 1 << 22) return;
    work = 0;
    status = call.context.Progress("run", 0);
  });
  return status;
}

// Two int4 weights share a byte, the first in its low half.
Output WithWidenedWeights(const Call& call) {
  tflite::Subgraph widened = call.subgraph;
  Tensor& weights = widened.tensors[call.op.inputs[1]];
  Bytes values(weights.ElementCount());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<uint8_t>(static_cast<int8_t>(weights.data[i / 2] << (i % 2 == 0 ? 4 : 0)) >> 4);
  }
  weights.type = TensorType::kInt8;
  weights.data = values;
  return Convolution({{widened, call.op}, call.kernel_options, call.context, call.result});
}

Output FloatConvolution(const Call& call) {
  const ConvLayout layout(call);
  const bool has_bias = call.has(layout.bias_slot);
  if (call.in(layout.input_slot).type != TensorType::kFloat32 || call.in(1).type != TensorType::kFloat32 ||
      (has_bias && call.in(layout.bias_slot).type != TensorType::kFloat32)) {
    return NoKernel(call);
  }
  MARKEB_ASSIGN_OR_RETURN(const auto limits, FloatLimits(call.options.activation));
  const std::vector<float> input = FloatsOf(call.in(layout.input_slot));
  const std::vector<float> weights = FloatsOf(call.in(1));
  const int64_t channels = layout.output[3];
  const std::vector<float> biases = has_bias ? FloatsOf(call.in(layout.bias_slot)) : std::vector<float>(channels);
  const int64_t depth = layout.depthwise ? 1 : layout.filter[3];
  const int64_t group_channels = channels / (layout.input[3] / depth);
  std::vector<float> results;
  MARKEB_RETURN_IF_ERROR(layout.ForEachWindow(call.context, [&](const std::vector<int64_t>& pixels) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      float sum = 0;
      for (int64_t tap = 0; tap < std::ssize(pixels); ++tap) {
        if (pixels[tap] < 0) continue;
        const float* values = &input[pixels[tap] * layout.input[3] + channel / group_channels * depth];
        const float* row =
            &weights[layout.depthwise ? tap * channels + channel : (channel * std::ssize(pixels) + tap) * depth];
        for (int64_t i = 0; i < depth; ++i) sum += values[i] * row[i];
      }
      results.push_back(std::min(std::max(sum + biases[channel], limits.first), limits.second));
    }
  }));
  return BytesOf(results);
}

}  // namespace

Output Convolution(const Call& call) {
  if (call.in(1).type == TensorType::kInt4) return WithWidenedWeights(call);
  if (call.options.shuffled_weights) return Unsupported("its weights are shuffled");
  if (call.out().type == TensorType::kFloat32) return FloatConvolution(call);
  const ConvLayout layout(call);
  const Tensor& input = call.in(layout.input_slot);
  const Tensor* bias = call.has(layout.bias_slot) ? &call.in(layout.bias_slot) : nullptr;
  MARKEB_ASSIGN_OR_RETURN(const Affine output, AffineOf(call.out()));
  MARKEB_ASSIGN_OR_RETURN(const Limits limits, ActivationLimits(call.options.activation, output));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> values, Centred(input, input.ElementCount()));
  MARKEB_ASSIGN_OR_RETURN(const SumScaler scale, SumScaler::Make(input, call.in(1), bias, layout.output[3], output,
                                                                 limits, RoundingOf(call, input, bias)));
  MARKEB_ASSIGN_OR_RETURN(const Ints results,
                          (layout.depthwise ? DepthwiseSums : DenseSums)(call, layout, values, scale));
  return BytesOf(results, call.out().type);
}

Output BatchMatmul(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(0).type != type || call.in(1).type != type) return NoKernel(call);
  if (type == TensorType::kFloat32) {
    std::vector<float> results;
    MARKEB_RETURN_IF_ERROR(MultiplyMatrices<float>(call, FloatsOf(call.in(0)), FloatsOf(call.in(1)),
                                                   [&](float sum) { results.push_back(sum); }));
    return BytesOf(results);
  }
  MARKEB_ASSIGN_OR_RETURN(const Affine output, AffineOf(call.out()));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> a, Centred(call.in(0), call.in(0).ElementCount()));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> b, Centred(call.in(1), call.in(1).ElementCount()));
  const Factor factor =
      Factor::Of(static_cast<double>(call.in(0).quantization.scale()) * call.in(1).quantization.scale() / output.scale);
  Ints results;
  MARKEB_RETURN_IF_ERROR(MultiplyMatrices<int64_t>(call, a, b, [&](int64_t sum) {
    const int64_t scaled = type == TensorType::kInt16 ? call.ScaleWide(factor, sum) : call.Scale(factor, sum);
    results.push_back(output.limits.Clamp(scaled + output.zero));
  }));
  return BytesOf(results, type);
}

}  // namespace markeb::reference
