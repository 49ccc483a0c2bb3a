#include "driver/verify_inputs.h"

#include <algorithm>
#include <cmath>

#include "sim/simulator.h"

namespace markeb::driver {
namespace {

ValueRange RangeOfType(const tflite::Tensor& tensor) {
  if (tensor.type == tflite::TensorType::kBool) return {0, 1};
  const std::optional<DataType> type = IntegerTypeOf(tensor.type);
  if (!type) return {-1, 1};
  // Wider integers stay small enough not to overflow in a product.
  if (SizeOf(*type) > 2) return {-1000, 1000};
  return {static_cast<double>(MinOf(*type)), static_cast<double>(MaxOf(*type))};
}

// A triangle wave between 0 and 1, with a phase that each axis advances at its own slow rate.
double WaveAt(const tflite::Shape& shape, int64_t element, ByteSpan rates) {
  int64_t phase = 0;
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    phase += element % shape[axis] * (4 + rates[axis] % 64);
  return std::abs(static_cast<double>((phase + int64_t{4} * rates.back()) % 1024 - 512)) / 512;
}

Bytes MakeInput(const tflite::Tensor& tensor, ValueRange range, int style, uint64_t seed) {
  Bytes bytes(tensor.ByteSize());
  const std::optional<DataType> type = IntegerTypeOf(tensor.type);
  if (!type && tensor.type != tflite::TensorType::kFloat32) return bytes;
  const int64_t count = tensor.ElementCount();
  Bytes noise(2 * count);
  sim::FillWithNoise(noise, seed);
  Bytes rates(tensor.shape.size() + 1);
  sim::FillWithNoise(rates, ~seed);
  const double width = range.high - range.low + (type ? 1 : 0);
  const double zero =
      std::clamp(static_cast<double>(tensor.quantization.zero_point()), range.low, std::max(range.low, range.high));
  for (int64_t i = 0; i < count; ++i) {
    const double unit = Load<uint16_t>(&noise[2 * i]) / 65536.0;
    const double centred = 2 * unit - 1;
    const double share = style == 0 ? unit : 0.85 * WaveAt(tensor.shape, i, rates) + 0.15 * unit;
    double value = style == 2 && width > 8 ? zero + width / 4 * centred * centred * centred : range.low + width * share;
    value = std::min(std::max(value, range.low), range.high);
    if (type) {
      StoreElement(*type, &bytes[i * SizeOf(*type)], static_cast<int64_t>(std::floor(value)));
    } else {
      Store(&bytes[i * sizeof(float)], static_cast<float>(std::clamp(value, -1e30, 1e30)));
    }
  }
  return bytes;
}

}  // namespace

std::vector<Bytes> MakeInputs(const Session& session, int run, uint64_t seed) {
  std::vector<Bytes> inputs;
  for (const tflite::Tensor& tensor : session.inputs()) {
    const ValueRange range = session.RangeOfInput(inputs.size()).value_or(RangeOfType(tensor));
    inputs.push_back(MakeInput(tensor, range, run % 3, (seed * 1'000'003 + run) * 1'000'003 + inputs.size()));
  }
  return inputs;
}

}  // namespace markeb::driver
