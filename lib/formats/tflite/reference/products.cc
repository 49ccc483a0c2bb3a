#include "formats/tflite/reference/products.h"

#include <cmath>

namespace markeb::reference {

StatusOr<std::vector<int16_t>> Centred(const Tensor& tensor, int64_t row_length) {
  MARKEB_ASSIGN_OR_RETURN(const Affine affine, AffineOf(tensor));
  const std::vector<int64_t>& zeros = tensor.quantization.zero_points;
  if (!IsQuantizedType(tensor.type) || (tensor.type == TensorType::kInt16 && affine.zero != 0) ||
      (zeros.size() > 1 && std::count(zeros.begin(), zeros.end(), 0) != std::ssize(zeros))) {
    return Unsupported("tensor '%s' (%s) has a type or zero point that the kernel does not take", tensor.name,
                       NameOf(tensor.type));
  }
  const Ints values = IntsOf(tensor);
  const int64_t rows = std::ssize(values) / row_length;
  const int64_t padded = PaddedLength(row_length);
  std::vector<int16_t> centred(rows * padded);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < row_length; ++i)
      centred[row * padded + i] = static_cast<int16_t>(values[row * row_length + i] - affine.zero);
  }
  return centred;
}

int64_t Dot(const int16_t* values, const int16_t* weights, int64_t length) {
  constexpr int64_t kSafeLength = 256;  // So many products fit an int32.
  int64_t sum = 0;
  for (int64_t start = 0; start < length; start += kSafeLength) {
    const int64_t count = std::min(kSafeLength, length - start) & ~int64_t{7};
    int32_t part = 0;
    for (int64_t i = 0; i < count; ++i) part += values[start + i] * weights[start + i];
    sum += part;
  }
  return sum;
}

StatusOr<SumScaler> SumScaler::Make(const Tensor& input, const Tensor& weights, const Tensor* bias, int64_t channels,
                                    const Affine& output, Limits limits, SumRounding rounding) {
  const std::vector<float>& scales = weights.quantization.scales;
  if (BitsOf(weights.type) != 8 || (scales.size() != 1 && std::ssize(scales) != channels)) {
    return Unsupported("its weights (%s) are not 8-bit with one scale, or one for each output channel",
                       NameOf(weights.type));
  }
  SumScaler scaler;
  scaler.biases_ = bias == nullptr ? std::vector<int64_t>(channels) : bias->Integers().value_or(std::vector<int64_t>());
  if (scaler.biases_.empty()) return Unsupported("its bias is not of an integer type");
  for (int64_t channel = 0; channel < channels; ++channel) {
    scaler.reals_.push_back(static_cast<double>(input.quantization.scale()) * scales[scales.size() == 1 ? 0 : channel] /
                            output.scale);
    scaler.factors_.push_back(Factor::Of(scaler.reals_.back()));
  }
  scaler.zero_ = output.zero;
  scaler.limits_ = limits;
  scaler.rounding_ = rounding;
  return scaler;
}

int32_t SumScaler::ScaleOnce(const Call& call, int64_t total, int64_t channel) const {
  if (rounding_ == SumRounding::kWide) return call.ScaleWide(factors_[channel], total);
  if (rounding_ == SumRounding::kReal) total = call.Wrap(total);
  return static_cast<int32_t>(
      std::clamp<double>(std::round(static_cast<double>(total) * reals_[channel]), INT32_MIN, INT32_MAX));
}

}  // namespace markeb::reference
