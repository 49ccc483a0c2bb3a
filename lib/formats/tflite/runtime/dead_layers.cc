#include "formats/tflite/runtime/dead_layers.h"

#include <algorithm>
#include <cstdlib>

namespace markeb::tflite {
namespace {

bool IsAllZero(const Tensor& tensor) {
  const std::optional<std::vector<int64_t>> values = tensor.Integers();
  return values && std::count(values->begin(), values->end(), tensor.quantization.zero_point()) == std::ssize(*values);
}

bool FilterIgnoresInput(const Tensor& input, const Tensor& filter, const Tensor* bias, const Tensor& result,
                        const Operator& op) {
  const std::optional<DataType> input_type = IntegerTypeOf(input.type);
  const std::optional<DataType> result_type = IntegerTypeOf(result.type);
  if (!input_type || !result_type || result.shape.empty() || result.shape.back() < 1) return false;
  const std::optional<std::vector<int64_t>> weights = filter.Integers();
  const int64_t channels = result.shape.back();
  const std::vector<int64_t> biases =
      bias ? bias->Integers().value_or(std::vector<int64_t>()) : std::vector<int64_t>(channels);
  const std::vector<float>& scales = filter.quantization.scales;
  if (!weights || weights->empty() || std::ssize(*weights) % channels != 0 || std::ssize(biases) != channels ||
      (scales.size() != 1 && std::ssize(scales) != channels)) {
    return false;
  }
  const int64_t taps = std::ssize(*weights) / channels;
  const double input_span = static_cast<double>(MaxOf(*input_type)) - static_cast<double>(MinOf(*input_type));
  const auto zero = static_cast<double>(result.quantization.zero_point());
  const bool is_rectified = op.options.activation == Activation::kRelu || op.options.activation == Activation::kRelu6;
  const double lowest = is_rectified ? zero : static_cast<double>(MinOf(*result_type));
  for (int64_t c = 0; c < channels; ++c) {
    double reach = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t weight = (*weights)[op.code == Builtin::kDepthwiseConv2d ? tap * channels + c : c * taps + tap];
      reach +=
          input_span * std::abs(static_cast<double>(weight) - static_cast<double>(filter.quantization.zero_point()));
    }
    const double scale =
        double{input.quantization.scale()} * scales[scales.size() == 1 ? 0 : c] / result.quantization.scale();
    const auto centre = static_cast<double>(biases[c]);
    const bool is_held = zero + (centre + reach) * scale <= lowest ||
                         zero + (centre - reach) * scale >= static_cast<double>(MaxOf(*result_type));
    if (reach > 0 && !(scale > 0 && is_held)) return false;
  }
  return true;
}

}  // namespace

bool IgnoresItsInput(const Subgraph& subgraph, const Operator& op) {
  if (op.outputs.empty() || op.input(0) == kNoTensor || op.input(1) == kNoTensor) return false;
  const Tensor& first = subgraph.tensors[op.inputs[0]];
  const Tensor& second = subgraph.tensors[op.inputs[1]];
  if (op.code == Builtin::kMul) return IsAllZero(first) || IsAllZero(second);
  if (op.code != Builtin::kConv2d && op.code != Builtin::kDepthwiseConv2d && op.code != Builtin::kFullyConnected)
    return false;
  const Tensor* bias = op.input(2) == kNoTensor ? nullptr : &subgraph.tensors[op.inputs[2]];
  return FilterIgnoresInput(first, second, bias, subgraph.tensors[op.outputs[0]], op);
}

}  // namespace markeb::tflite
