// The reference kernels' functions of one value, step by step, from which the tables are made.
#pragma once

#include <functional>
#include <optional>

#include "formats/tflite/import/part_builder.h"

namespace markeb::tflite {

// A result for each stored value of the 8-bit `input`, from the least up, saturated to `output`.
std::vector<int32_t> Tabulate(DataType input, DataType output, const std::function<int64_t(int32_t)>& function);

// ---- Floating point. Functions are correctly rounded, so that no entry depends on the host's library.

// The float kernel of an operator with one input, or nothing if the operator is not of that kind.
std::optional<float> FloatFunction(const Operator& op, float x);
// Rounds half away from zero. Infinities saturate and NaN is 0, where the reference leaves the result open.
int64_t RoundToInteger(float x);
std::vector<int32_t> FloatTable(const Affine& input, const Affine& output, const std::function<float(float)>& function);
// The 513 samples that the int16 kernels interpolate.
std::vector<int32_t> SampleTable(const Affine& input, const Affine& output,
                                 const std::function<float(float)>& function);

// ---- Fixed point. The argument is a stored value less its zero point.

int64_t LogisticInt8(int32_t x, float input_scale);
int64_t TanhInt8(int32_t x, float input_scale);
// Before the output's zero point.
int64_t HardSwishByte(int32_t x, const Affine& input, float output_scale);
int64_t RsqrtInt8(int32_t x, Scale scale);
int64_t DivideBytes(int32_t dividend, int32_t divisor, Scale scale);
// exp(x * scale) for x <= 0, with 31 fraction bits. `scale` leads to 26 fraction bits.
int32_t SoftmaxExp(int32_t x, Scale scale);

}  // namespace markeb::tflite
