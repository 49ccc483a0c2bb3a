// A DEQUANTIZE or a CAST, float functions of that one value and of constants, and a QUANTIZE or a comparison are one
// function from integers to integers. It is worked out for every argument.
#pragma once

#include "formats/tflite/import/patterns.h"

namespace markeb::tflite {

inline constexpr size_t kMostFloatOperators = 64;

// The three kinds of operator in such a row.
bool IsFloatSource(const Subgraph& subgraph, const Operator& op);
bool IsFloatFunction(const Subgraph& subgraph, const Operator& op);
bool IsFloatQuantize(const Subgraph& subgraph, const Operator& op);

// Whether its kernel calls a function of the C library whose last bit differs between libraries. Among the 65,536
// values of an int16, that decides a few results, so no table is exact.
bool DependsOnCLibrary(const Operator& op);

// Whether each of its values is the same after a DEQUANTIZE and a QUANTIZE.
bool SurvivesFloat(const Tensor& integers);
// Whether quantising the result of `op` as `integers` gives that operator's own input.
bool GivesBack(const Subgraph& subgraph, const Operator& op, const Tensor& integers);
// What `source`, a DEQUANTIZE or a CAST, and what QUANTIZE make of a constant.
Bytes FloatData(const Operator& source, const Tensor& integers);
Bytes QuantizedData(const Tensor& floats, const Tensor& integers);

// The row that ends with operator `last`, if nothing else reads its floats.
std::optional<Pattern> FindFloatTable(const Subgraph& subgraph, const TensorUses& uses, int last);

}  // namespace markeb::tflite
