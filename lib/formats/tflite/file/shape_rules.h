// The rules behind InferShapes, in two groups.
#pragma once

#include <span>

#include "formats/tflite/file/operands.h"

namespace markeb::tflite {

inline constexpr int kAnyCount = INT32_MAX;

// `infer` is called only when the operator has the required inputs, and one output unless `many_outputs`. It returns
// the outputs' shapes, or Unsupported when it needs a value that is not constant.
struct ShapeRule {
  Builtin code;
  int required_inputs;  // With `most_inputs` at kAnyCount, none may be left out.
  int most_inputs;
  StatusOr<std::vector<Shape>> (*infer)(const Operands&);
  bool many_outputs = false;
};

std::span<const ShapeRule> ComputeShapeRules();   // Operators that compute.
std::span<const ShapeRule> MovementShapeRules();  // Operators that only move elements.

using Shapes = StatusOr<std::vector<Shape>>;

inline Shapes OneShape(Shape shape) { return std::vector<Shape>{std::move(shape)}; }

Status RequireRank(const Shape& shape, const char* role, int lowest, int highest);
StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

}  // namespace markeb::tflite
