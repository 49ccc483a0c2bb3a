#include "formats/tflite/runtime/filter_reach.h"

#include <algorithm>
#include <cmath>

namespace markeb::tflite {
namespace {

bool IsAllZero(const Tensor& tensor) {
  const std::optional<std::vector<int64_t>> values = tensor.Integers();
  return values && std::count(values->begin(), values->end(), tensor.quantization.zero_point()) == std::ssize(*values);
}

bool IsPadded(const Operator& op, const Tensor& input, const Tensor& filter, const Tensor& result) {
  if (op.code == Builtin::kFullyConnected) return false;
  const auto passes_edge = [&](int axis, int64_t stride, int64_t dilation) {
    return (result.shape[axis] - 1) * stride + (filter.shape[axis] - 1) * dilation >= input.shape[axis];
  };
  return passes_edge(1, op.options.stride_h, op.options.dilation_h) ||
         passes_edge(2, op.options.stride_w, op.options.dilation_w);
}

std::pair<double, double> ClampOf(Activation activation, const Tensor& result) {
  const DataType type = IntegerTypeOf(result.type).value();
  const auto stored = [&](double real) {
    const double value =
        static_cast<double>(result.quantization.zero_point()) + std::round(real / result.quantization.scale());
    return std::clamp(value, static_cast<double>(MinOf(type)), static_cast<double>(MaxOf(type)));
  };
  if (activation == Activation::kRelu) return {stored(0), stored(HUGE_VAL)};
  if (activation == Activation::kRelu6) return {stored(0), stored(6)};
  if (activation == Activation::kReluN1To1) return {stored(-1), stored(1)};
  return {stored(-HUGE_VAL), stored(HUGE_VAL)};
}

}  // namespace

std::optional<FilterReach> FilterReach::Of(const Subgraph& subgraph, const Operator& op) {
  const bool has_window = op.code == Builtin::kConv2d || op.code == Builtin::kDepthwiseConv2d;
  if ((!has_window && op.code != Builtin::kFullyConnected) || op.outputs.empty() || op.input(0) == kNoTensor ||
      op.input(1) == kNoTensor) {
    return std::nullopt;
  }
  FilterReach reach;
  const Tensor& input = *(reach.input_ = &subgraph.tensors[op.inputs[0]]);
  const Tensor& filter = *(reach.filter_ = &subgraph.tensors[op.inputs[1]]);
  const Tensor& result = *(reach.result_ = &subgraph.tensors[op.outputs[0]]);
  if (!IntegerTypeOf(input.type) || !IntegerTypeOf(result.type) || !(result.quantization.scale() > 0) ||
      std::min({input.rank(), filter.rank(), result.rank()}) < (has_window ? 4 : 1) || reach.outputs() < 1) {
    return std::nullopt;
  }
  const int64_t outputs = reach.outputs();
  const std::vector<int64_t> none;
  reach.weights_ = filter.Integers().value_or(none);
  reach.biases_ = op.input(2) == kNoTensor ? std::vector<int64_t>(outputs)
                                           : subgraph.tensors[op.inputs[2]].Integers().value_or(none);
  const int64_t scales = std::ssize(filter.quantization.scales);
  if (reach.weights_.empty() || std::ssize(reach.weights_) % outputs != 0 || std::ssize(reach.biases_) != outputs ||
      (scales != 1 && scales != outputs)) {
    return std::nullopt;
  }
  reach.activation_ = op.options.activation;
  reach.is_depthwise_ = op.code == Builtin::kDepthwiseConv2d;
  reach.is_padded_ = IsPadded(op, input, filter, result);
  reach.follows_channels_ = !input.is_dynamic && filter.shape.back() == input.shape.back() &&
                            (!reach.is_depthwise_ || outputs == input.shape.back());
  return reach;
}

int64_t FilterReach::InputOf(int64_t output, int64_t weight) const {
  return is_depthwise_ ? output : weight % filter_->shape.back();
}

int64_t FilterReach::Weight(int64_t output, int64_t weight) const {
  return weights_[is_depthwise_ ? weight * outputs() + output : output * weights_each() + weight] -
         filter_->quantization.zero_point();
}

bool FilterReach::IsFixed(int64_t output, const FixedChannels& input) const {
  const DataType type = IntegerTypeOf(input_->type).value();
  const auto zero = static_cast<double>(input_->quantization.zero_point());
  const double lowest = std::min(0.0, static_cast<double>(MinOf(type)) - zero);
  const double highest = std::max(0.0, static_cast<double>(MaxOf(type)) - zero);
  const std::vector<float>& scales = filter_->quantization.scales;
  const double scale =
      double{input_->quantization.scale()} * scales[scales.size() == 1 ? 0 : output] / result_->quantization.scale();
  if (!(scale >= 0 && std::isfinite(scale))) return false;

  auto least = static_cast<double>(biases_[output]);
  double most = least;
  const bool knows_input = follows_channels_ && !input.empty();
  for (int64_t index = 0, count = weights_each(); index < count; ++index) {
    const auto weight = static_cast<double>(Weight(output, index));
    const std::optional<int64_t> fixed = knows_input ? input[InputOf(output, index)] : std::nullopt;
    // Padding reads as the zero point.
    const bool is_fixed = fixed && (!is_padded_ || static_cast<double>(*fixed) == zero);
    const double first = weight * (is_fixed ? static_cast<double>(*fixed) - zero : lowest);
    const double last = is_fixed ? first : weight * highest;
    least += std::min(first, last);
    most += std::max(first, last);
  }
  // The kernels round twice, which moves a tie by less than one unit of the sum.
  const auto [low, high] = ClampOf(activation_, *result_);
  const auto stored = [&, low = low, high = high](double sum) {
    return std::clamp(static_cast<double>(result_->quantization.zero_point()) + std::round(sum * scale), low, high);
  };
  const double slack = std::min(1.0, 0.25 / scale);
  return stored(least + slack) >= stored(most - slack);
}

bool IgnoresItsInput(const Subgraph& subgraph, const Operator& op) {
  if (op.code == Builtin::kMul) {
    return std::ranges::any_of(op.inputs,
                               [&](int input) { return input != kNoTensor && IsAllZero(subgraph.tensors[input]); });
  }
  const std::optional<FilterReach> reach = FilterReach::Of(subgraph, op);
  for (int64_t output = 0; reach && output < reach->outputs(); ++output) {
    if (!reach->IsFixed(output)) return false;
  }
  return reach.has_value();
}

}  // namespace markeb::tflite
