#include "run/real_values.h"

#include <algorithm>
#include <cmath>

namespace markeb::run {
namespace {

float RealValue(const model::Tensor& tensor, int64_t element) {
  const Quantization& quantization = tensor.quantization;
  return static_cast<float>(double{quantization.scale()} *
                            (static_cast<double>(element) - static_cast<double>(quantization.zero_point())));
}

}  // namespace

bool IsQuantised(const model::Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  return IntegerTypeOf(tensor.type) && BitsOf(tensor.type) <= 32 && quantization.scales.size() == 1 &&
         std::isfinite(quantization.scale()) && quantization.scale() > 0;
}

StatusOr<Bytes> FromRealValues(const model::Tensor& tensor, ByteSpan values, bool are_doubles) {
  const size_t count = values.size() / (are_doubles ? sizeof(double) : sizeof(float));
  const DataType type = IntegerTypeOf(tensor.type).value_or(DataType::kInt32);
  const auto least = static_cast<double>(MinOf(type));
  const auto most = static_cast<double>(MaxOf(type));
  Bytes elements(count * SizeOf(type));
  size_t missing = 0;
  for (size_t i = 0; i < count; ++i) {
    const float value = are_doubles ? static_cast<float>(Load<double>(&values[8 * i])) : Load<float>(&values[4 * i]);
    if (tensor.type == TensorType::kFloat32) {
      Store(&elements[4 * i], value);
      continue;
    }
    if (std::isnan(value)) return InvalidArgument("value %d is NaN, which tensor '%s' cannot hold", i, tensor.name);
    const double element =
        double{std::round(value / tensor.quantization.scale())} + static_cast<double>(tensor.quantization.zero_point());
    // Calibration often clips a few values, but not by the width of the range again.
    missing += element < least - (most - least) || element > most + (most - least);
    StoreElement(type, &elements[i * SizeOf(type)], static_cast<int64_t>(std::clamp(element, least, most)));
  }
  if (2 * missing <= count) return elements;
  return InvalidArgument(
      "tensor '%s' holds real values from %g to %g, and %d of these %d are far outside; scale them as in training, or "
      "give the integers as %s",
      tensor.name, RealValue(tensor, MinOf(type)), RealValue(tensor, MaxOf(type)), missing, count, NameOf(tensor.type));
}

Bytes ToRealValues(const model::Tensor& tensor, ByteSpan elements) {
  const DataType type = IntegerTypeOf(tensor.type).value_or(DataType::kInt8);
  Bytes values(elements.size() / SizeOf(type) * sizeof(float));
  for (size_t i = 0; i < values.size() / sizeof(float); ++i)
    Store(&values[4 * i], RealValue(tensor, LoadElement(type, &elements[i * SizeOf(type)])));
  return values;
}

}  // namespace markeb::run
