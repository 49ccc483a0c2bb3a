#include "formats/tflite/reference/call.h"

#include <cmath>
#include <limits>

#include "support/math.h"

namespace markeb::reference {
namespace {

template <typename T>
Ints Widened(ByteSpan bytes) {
  Ints values(bytes.size() / sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) values[i] = Load<T>(&bytes[i * sizeof(T)]);
  return values;
}

template <typename T, typename From>
Bytes Narrowed(const std::vector<From>& values) {
  Bytes bytes(values.size() * sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) Store(&bytes[i * sizeof(T)], static_cast<T>(values[i]));
  return bytes;
}

}  // namespace

int64_t Affine::Nearest(float real) const {
  const float steps = std::round(real / scale);
  return zero + (std::isnan(steps) ? 0 : static_cast<int64_t>(std::clamp(steps, -1e15f, 1e15f)));
}

Status NoKernel(const tflite::Operands& call) {
  return Unsupported("there is no kernel for %s from %s to %s", call.op.Name(), NameOf(call.in(0).type),
                     NameOf(call.out().type));
}

bool IsQuantizedType(TensorType type) {
  return type == TensorType::kInt8 || type == TensorType::kUint8 || type == TensorType::kInt16;
}

Limits LimitsOf(TensorType integer_type) {
  const DataType type = IntegerTypeOf(integer_type).value_or(DataType::kInt32);
  return {MinOf(type), MaxOf(type)};
}

StatusOr<Affine> AffineOf(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  const Limits limits = LimitsOf(tensor.type);
  // A channel that was pruned away may have the scale 0.
  const auto is_usable = [&](float scale) {
    return std::isfinite(scale) && (scale > 0 || (scale == 0 && quantization.scales.size() > 1));
  };
  const auto is_stored = [&](int64_t zero) { return zero >= limits.low && zero <= limits.high; };
  if ((!IsQuantizedType(tensor.type) && tensor.type != TensorType::kInt32) || quantization.scales.empty() ||
      quantization.has_details || !std::all_of(quantization.scales.begin(), quantization.scales.end(), is_usable) ||
      !std::all_of(quantization.zero_points.begin(), quantization.zero_points.end(), is_stored)) {
    return Unsupported("tensor '%s' (%s) has no usable quantisation", tensor.name, NameOf(tensor.type));
  }
  return Affine{quantization.scale(), static_cast<int32_t>(quantization.zero_point()), limits};
}

StatusOr<Limits> ActivationLimits(tflite::Activation activation, const Affine& output) {
  MARKEB_ASSIGN_OR_RETURN(const auto real, FloatLimits(activation));
  if (activation == tflite::Activation::kNone) return output.limits;
  return Limits{output.limits.Clamp(output.Nearest(real.first)), output.limits.Clamp(output.Nearest(real.second))};
}

StatusOr<std::pair<float, float>> FloatLimits(tflite::Activation activation) {
  constexpr float kMost = std::numeric_limits<float>::max();
  constexpr std::pair<float, float> kLimits[] = {{-kMost, kMost}, {0, kMost}, {-1, 1}, {0, 6}};
  if (activation > tflite::Activation::kRelu6) return Unsupported("its fused activation is not a clamp");
  return kLimits[static_cast<int>(activation)];
}

Ints IntsOf(const Tensor& tensor) {
  if (tensor.type == TensorType::kInt8) return Widened<int8_t>(tensor.data);
  if (tensor.type == TensorType::kInt16) return Widened<int16_t>(tensor.data);
  return tensor.type == TensorType::kInt32 ? Widened<int32_t>(tensor.data) : Widened<uint8_t>(tensor.data);
}

std::vector<float> FloatsOf(const Tensor& tensor) {
  std::vector<float> values(tensor.data.size() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), tensor.data.data(), values.size() * sizeof(float));
  return values;
}

Bytes BytesOf(const Ints& values, TensorType integer_type) {
  const int bits = BitsOf(integer_type);
  if (bits == 64) return Narrowed<int64_t>(values);
  return bits == 8 ? Narrowed<uint8_t>(values) : bits == 16 ? Narrowed<int16_t>(values) : Narrowed<int32_t>(values);
}

Bytes BytesOf(const std::vector<float>& values) { return Narrowed<float>(values); }

Output PlainArithmetic(const Call& call) { return ComputeUnquantised(call, call.result.overflowed); }

WindowAxis MakeWindowAxis(const tflite::Options& options, int axis, int64_t size, int64_t taps) {
  WindowAxis window{size, taps, axis == 1 ? options.stride_h : options.stride_w,
                    axis == 1 ? options.dilation_h : options.dilation_w};
  if (options.padding == tflite::Padding::kSame) {
    const int64_t reach = (CeilDiv(size, window.stride) - 1) * window.stride + (taps - 1) * window.dilation + 1;
    window.padding = std::max<int64_t>(reach - size, 0) / 2;
  }
  return window;
}

}  // namespace markeb::reference
