// Sums of products of activations and weights, and their way back to the output's scale.
#pragma once

#include "formats/tflite/reference/call.h"
#include "formats/tflite/reference/fixed_point.h"

namespace markeb::reference {

// The elements less their zero point, which must fit an int16: 8-bit tensors, and int16 ones with zero point 0. Each
// row of `row_length` elements is padded with zeros to PaddedLength.
StatusOr<std::vector<int16_t>> Centred(const Tensor& tensor, int64_t row_length);

// Whole vectors let the host's compiler use its vector instructions.
constexpr int64_t PaddedLength(int64_t length) { return (length + 7) / 8 * 8; }

// `length` is padded, and the weights are at most 255 in magnitude.
int64_t Dot(const int16_t* values, const int16_t* weights, int64_t length);

inline void ReportSum(const Call& call, const FilterSum& sum) {
  constexpr size_t kPart = 2048;
  call.result.sums.emplace_back() = sum;  // push_back would pass it through the stack, which stalls.
  if (call.result.sums.size() < kPart) return;
  call.kernel_options.on_sums(call.result.sums);
  call.result.sums.clear();
}

enum class SumRounding : uint8_t {
  kTwice,     // A 32-bit sum.
  kWide,      // A 64-bit sum.
  kReal,      // LiteRT's FULLY_CONNECTED, of a 32-bit sum.
  kRealWide,  // And of a 64-bit one.
};

// Adds the bias to a channel's sum, scales it and clamps it.
class SumScaler {
 public:
  // `bias` may be null. The weights have one scale, or one for each of `channels`.
  static StatusOr<SumScaler> Make(const Tensor& input, const Tensor& weights, const Tensor* bias, int64_t channels,
                                  const Affine& output, Limits limits, SumRounding rounding);

  int32_t operator()(const Call& call, int64_t sum, int64_t channel) const {
    const auto total = static_cast<int64_t>(static_cast<uint64_t>(sum) + static_cast<uint64_t>(biases_[channel]));
    const int32_t scaled =
        rounding_ == SumRounding::kTwice ? call.Scale(factors_[channel], total) : ScaleOnce(call, total, channel);
    // With a factor of 0 the sum has no say, so a compiler may change it.
    if (call.kernel_options.on_sums && factors_[channel].multiplier != 0)
      ReportSum(call, {sum, biases_[channel], scaled, static_cast<int32_t>(channel)});
    return limits_.Clamp(int64_t{scaled} + zero_);
  }

 private:
  int32_t ScaleOnce(const Call& call, int64_t total, int64_t channel) const;

  std::vector<int64_t> biases_;
  std::vector<double> reals_;
  std::vector<Factor> factors_;
  int32_t zero_ = 0;
  Limits limits_;
  SumRounding rounding_ = SumRounding::kTwice;
};

}  // namespace markeb::reference
