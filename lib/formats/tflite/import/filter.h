// Weights, biases and their scales, as the IR's filters.
#pragma once

#include "formats/tflite/import/part_builder.h"

namespace markeb::tflite {

// The order of the axes of a weight tensor.
enum class WeightOrder : uint8_t {
  kOutputFirst,  // [output][y][x][input], or [output][input].
  kDepthwise,    // [1][y][x][output]
  kOutputLast,   // [input][output], after any axes of size 1.
};

// How a reference kernel scales its sums.
enum class Precision : uint8_t {
  kTwoSteps,  // 32-bit sums.
  kReduced,   // 64-bit sums, with a 15-bit multiplier.
  kOneStep,   // LiteRT's FULLY_CONNECTED.
};

struct FilterSource {
  int weights = kNoTensor;
  int bias = kNoTensor;
  WeightOrder order = WeightOrder::kOutputFirst;
  Affine input;
  Affine output;
  Precision precision = Precision::kTwoSteps;
};

// The precision of TFLite Micro's kernel for this input and bias.
Precision PrecisionOf(const PartBuilder& part, DataType input, int bias);
Rounding RoundingOf(Precision precision);
Scale ProductScale(PartBuilder& part, double real, Precision precision);
// The stage after `filter`'s own scales.
OutputStage FilterStage(PartBuilder& part, const FilterSource& source);

// Refuses a channel whose products sum to anything from `least` to `most`, if the NPU might not give the true value:
// where a sum of 8-bit data, or any scaled sum, can pass 32 bits.
Status CheckSums(const FilterSource& source, Scale scale, int64_t bias, int64_t least, int64_t most);

// A constant bias of `count` values; zeros if there is none.
StatusOr<Dims> ReadBias(const PartBuilder& part, int bias, int64_t count);
StatusOr<std::shared_ptr<const Filter>> ReadFilter(PartBuilder& part, const FilterSource& source);

}  // namespace markeb::tflite
