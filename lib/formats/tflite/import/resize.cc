// The two resizes. Both work on the stored integers.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

constexpr int64_t kLongestResize = 65536;

ResizeAxis InLowestTerms(const ResizeAxis& axis) {
  const int64_t divisor = std::gcd(std::gcd(axis.numerator, axis.denominator), axis.offset);
  return {axis.numerator / divisor, axis.denominator / divisor, axis.offset / divisor};
}

// The input moves by `from` while the output moves by `to`.
struct ResizeSteps {
  int64_t from;
  int64_t to;
};

ResizeSteps StepsOf(const PartBuilder& part, size_t axis) {
  const int64_t from = part.input().shape[axis];
  const int64_t to = part.output().shape[axis];
  return part.options.align_corners && to > 1 ? ResizeSteps{from - 1, to - 1} : ResizeSteps{from, to};
}

Status CheckResize(const PartBuilder& part) {
  if (part.options.align_corners && part.options.half_pixel_centers) {
    return Unsupported("it has both align_corners and half_pixel_centers; choose one");
  }
  for (const Tensor* tensor : {&part.input(), &part.output()}) {
    if (std::max(tensor->shape[1], tensor->shape[2]) > kLongestResize) {
      return Unsupported("tensor '%s' is %s and must be an image of at most %d a side; split it", tensor->name,
                         ShapeText(tensor->shape), kLongestResize);
    }
  }
  return OkStatus();
}

// Whether every axis either keeps its size or repeats a single value.
bool IsBroadcast(const PartBuilder& part) {
  const Dims& from = part.input().shape;
  const Dims& to = part.output().shape;
  return (from[1] == 1 || from[1] == to[1]) && (from[2] == 1 || from[2] == to[2]);
}

StatusOr<ResizeAxis> BilinearAxis(const PartBuilder& part, size_t axis) {
  constexpr int64_t kOne = 1024;
  const int64_t size = part.input().shape[axis];
  const int64_t outputs = part.output().shape[axis];
  // Any step reads the same, and with a power of two the result is scaled by a shift.
  if (size == 1) return ResizeAxis{static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(outputs))), 1, 0};
  const auto [from, to] = StepsOf(part, axis);
  // The signed kernels round the step to 10 fraction bits. The uint8 one works in floating point.
  const int64_t step = (kOne * from + to / 2) / to;
  const bool half = part.options.half_pixel_centers;
  if (part.input().type == TensorType::kUint8 && (step * to != kOne * from || (half && step % 2 != 0))) {
    return Unsupported("uint8 is exact only if %d / %d is a binary fraction; change the size or use int8", from, to);
  }
  const ResizeAxis result{kOne, step, half ? step / 2 - kOne / 2 : 0};
  if (step == 0 || ((outputs - 1) * step + result.offset) / kOne >= size) {
    return Unsupported("from %d to %d the kernel's 10-bit step misses the image; resize in two steps", size, outputs);
  }
  return InLowestTerms(result);
}

// The position that each output copies.
Dims NearestPositions(const PartBuilder& part, size_t axis) {
  const auto [from, to] = StepsOf(part, axis);
  const float step = static_cast<float>(from) / static_cast<float>(to);
  Dims positions(static_cast<size_t>(part.output().shape[axis]));
  for (size_t o = 0; o < positions.size(); ++o) {
    const float exact = (static_cast<float>(o) + (part.options.half_pixel_centers ? 0.5f : 0.0f)) * step;
    const float whole = part.options.align_corners ? std::round(exact) : std::floor(exact);
    positions[o] = std::min(static_cast<int64_t>(whole), part.input().shape[axis] - 1);
  }
  return positions;
}

// The ratio that reads `positions`, unless the kernel's float rounding strays from it.
std::optional<ResizeAxis> NearestAxis(const PartBuilder& part, size_t axis, const Dims& positions) {
  const auto [from, to] = StepsOf(part, axis);
  const int64_t size = part.input().shape[axis];
  const int64_t outputs = part.output().shape[axis];
  // A whole factor repeats each pixel in both the plain and the half-pixel mode.
  const ResizeAxis candidates[] = {
      {2 * outputs, 2 * size, size - outputs}, {2 * outputs, 2 * size, -outputs}, {to, std::max<int64_t>(from, 1), 0}};
  for (const ResizeAxis& ratio : candidates) {
    bool same = true;
    for (int64_t o = 0; same && o < outputs; ++o) {
      const int64_t nearest =
          FloorDiv(2 * (o * ratio.denominator + ratio.offset) + ratio.numerator, 2 * ratio.numerator);
      same = std::clamp<int64_t>(nearest, 0, size - 1) == positions[o];
    }
    if (same) return size == outputs ? ResizeAxis{} : InLowestTerms(ratio);
  }
  return std::nullopt;
}

}  // namespace

Status ImportResizeBilinear(PartBuilder& part) {
  MARKEB_RETURN_IF_ERROR(CheckResize(part));
  const ValueId x = part.Read();
  if (IsBroadcast(part)) return part.Write(part.AddBroadcast(x, part.output().shape));
  MARKEB_ASSIGN_OR_RETURN(const ResizeAxis along_y, BilinearAxis(part, 1));
  MARKEB_ASSIGN_OR_RETURN(const ResizeAxis along_x, BilinearAxis(part, 2));
  const int32_t bits = std::countr_zero(static_cast<uint64_t>(along_y.numerator * along_x.numerator));
  // A float has 24 bits for uint8, and an accumulator 32 for the others.
  const int32_t most = part.input().type == TensorType::kInt8 ? 23 : 15;
  if (bits > most) {
    return Unsupported("its weights need %d fraction bits, and %s leaves %d; resize by a power of two", bits,
                       NameOf(part.input().type), most);
  }
  const ir::Resize resize{Function::kResizeBilinear, along_y, along_x, {{1, bits}, Rounding::kSymmetric}};
  return part.Write(part.Add(resize, {x}, {part.element(x), part.output().shape}));
}

Status ImportResizeNearest(PartBuilder& part) {
  MARKEB_RETURN_IF_ERROR(CheckResize(part));
  const ValueId x = part.Read();
  if (IsBroadcast(part)) return part.Write(part.AddBroadcast(x, part.output().shape));
  const Dims rows = NearestPositions(part, 1);
  const Dims columns = NearestPositions(part, 2);
  const std::optional<ResizeAxis> along_y = NearestAxis(part, 1, rows);
  const std::optional<ResizeAxis> along_x = NearestAxis(part, 2, columns);
  if (!along_y || !along_x) return part.Write(ir::AddTake(part, ir::AddTake(part, x, 2, columns), 1, rows));
  const ir::Resize resize{Function::kResizeNearest, *along_y, *along_x};
  return part.Write(part.Add(resize, {x}, {part.element(x), part.output().shape}));
}

}  // namespace markeb::tflite
