#include "run/verify/edges.h"

#include <algorithm>
#include <cmath>

namespace markeb::run {
namespace {

bool IsQuantisedFloat(const model::Tensor& source, const model::Tensor& compiled) {
  const std::optional<DataType> type = IntegerTypeOf(compiled.type);
  return source.type == TensorType::kFloat32 && type && SizeOf(*type) <= 2 && compiled.quantization.scales.size() == 1;
}

bool IsUnsignedByte(const model::Tensor& source, const model::Tensor& compiled) {
  const Quantization& own = source.quantization;
  if (source.type != TensorType::kInt8 || compiled.type != TensorType::kUint8) return false;
  return own.scales.empty() ||
         (compiled.quantization.scale() == own.scale() &&
          static_cast<double>(compiled.quantization.zero_point()) == static_cast<double>(own.zero_point()) + 128);
}

Bytes WithOtherSign(ByteSpan data) {
  Bytes result(data.begin(), data.end());
  for (uint8_t& byte : result) byte ^= 0x80;
  return result;
}

}  // namespace

bool IsOtherForm(const model::Tensor& source, const model::Tensor& compiled) {
  return source.ElementCount() == compiled.ElementCount() &&
         (IsQuantisedFloat(source, compiled) || IsUnsignedByte(source, compiled));
}

Bytes ToCompiledForm(const model::Tensor& source, const model::Tensor& compiled, ByteSpan data) {
  if (!IsOtherForm(source, compiled)) return {data.begin(), data.end()};
  if (IsUnsignedByte(source, compiled)) return WithOtherSign(data);
  const DataType type = *IntegerTypeOf(compiled.type);
  Bytes result(data.size() / sizeof(float) * SizeOf(type));
  for (size_t i = 0; i < data.size() / sizeof(float); ++i) {
    const float steps = std::round(Load<float>(&data[i * sizeof(float)]) / compiled.quantization.scale());
    const double element = (std::isnan(steps) ? 0 : steps) + static_cast<double>(compiled.quantization.zero_point());
    const double clamped = std::clamp(element, static_cast<double>(MinOf(type)), static_cast<double>(MaxOf(type)));
    StoreElement(type, &result[i * SizeOf(type)], static_cast<int64_t>(clamped));
  }
  return result;
}

Bytes ToSourceForm(const model::Tensor& source, const model::Tensor& compiled, ByteSpan data) {
  if (!IsOtherForm(source, compiled)) return {data.begin(), data.end()};
  if (IsUnsignedByte(source, compiled)) return WithOtherSign(data);
  const DataType type = *IntegerTypeOf(compiled.type);
  Bytes result;
  for (size_t at = 0; at + SizeOf(type) <= data.size(); at += SizeOf(type)) {
    const double steps =
        static_cast<double>(LoadElement(type, &data[at])) - static_cast<double>(compiled.quantization.zero_point());
    Append(result, static_cast<float>(double{compiled.quantization.scale()} * steps));
  }
  return result;
}

}  // namespace markeb::run
