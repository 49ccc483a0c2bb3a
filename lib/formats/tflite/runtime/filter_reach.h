// Which output channels of a filter its input can move. Pruned and badly calibrated networks have many that it cannot.
#pragma once

#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// For each channel of a tensor, the element that it always holds, if one is known. It may be empty.
using FixedChannels = std::vector<std::optional<int64_t>>;

class FilterReach {
 public:
  // Empty unless `op` is a quantised CONV_2D, DEPTHWISE_CONV_2D or FULLY_CONNECTED with constant weights.
  static std::optional<FilterReach> Of(const Subgraph& subgraph, const Operator& op);

  int64_t outputs() const { return result_->shape.back(); }
  // Whether each weight meets one channel of the input's last axis, as InputOf says.
  bool follows_channels() const { return follows_channels_; }
  int64_t weights_each() const { return std::ssize(weights_) / outputs(); }
  int64_t InputOf(int64_t output, int64_t weight) const;
  int64_t Weight(int64_t output, int64_t weight) const;  // Less its zero point.

  // Whether every input with those fixed channels gives one result, but for ties in the rounding.
  bool IsFixed(int64_t output, const FixedChannels& input = {}) const;

 private:
  const Tensor* input_ = nullptr;
  const Tensor* filter_ = nullptr;
  const Tensor* result_ = nullptr;
  std::vector<int64_t> weights_;
  std::vector<int64_t> biases_;
  Activation activation_ = Activation::kNone;
  bool is_depthwise_ = false;
  bool is_padded_ = false;
  bool follows_channels_ = false;
};

// True only where that is certain: a product with zeros, or a filter whose every channel is fixed.
bool IgnoresItsInput(const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
