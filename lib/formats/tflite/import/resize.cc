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

ResizeSteps StepsOf(const Site& site, size_t axis) {
  const int64_t from = site.input().shape[axis];
  const int64_t to = site.output().shape[axis];
  return site.options.align_corners && to > 1 ? ResizeSteps{from - 1, to - 1} : ResizeSteps{from, to};
}

Status CheckResize(const Site& site) {
  if (site.options.align_corners && site.options.half_pixel_centers) {
    return Unsupported("it has both align_corners and half_pixel_centers; choose one");
  }
  for (const Tensor* tensor : {&site.input(), &site.output()}) {
    if (std::max(tensor->shape[1], tensor->shape[2]) > kLongestResize) {
      return Unsupported("tensor '%s' is %s and must be an image of at most %d a side; split it", tensor->name,
                         ShapeText(tensor->shape), kLongestResize);
    }
  }
  return OkStatus();
}

// Whether every axis either keeps its size or repeats a single value.
bool IsBroadcast(const Site& site) {
  const Dims& from = site.input().shape;
  const Dims& to = site.output().shape;
  return (from[1] == 1 || from[1] == to[1]) && (from[2] == 1 || from[2] == to[2]);
}

StatusOr<ResizeAxis> BilinearAxis(const Site& site, size_t axis) {
  constexpr int64_t kOne = 1024;
  const int64_t size = site.input().shape[axis];
  const int64_t outputs = site.output().shape[axis];
  // Any step reads the same, and with a power of two the result is scaled by a shift.
  if (size == 1) return ResizeAxis{static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(outputs))), 1, 0};
  const auto [from, to] = StepsOf(site, axis);
  // The signed kernels round the step to 10 fraction bits. The uint8 one works in floating point.
  const int64_t step = (kOne * from + to / 2) / to;
  const bool half = site.options.half_pixel_centers;
  if (site.input().type == TensorType::kUint8 && (step * to != kOne * from || (half && step % 2 != 0))) {
    return Unsupported("uint8 is exact only if %d / %d is a binary fraction; change the size or use int8", from, to);
  }
  const ResizeAxis result{kOne, step, half ? step / 2 - kOne / 2 : 0};
  if (step == 0 || ((outputs - 1) * step + result.offset) / kOne >= size) {
    return Unsupported("from %d to %d the kernel's 10-bit step misses the image; resize in two steps", size, outputs);
  }
  return InLowestTerms(result);
}

// The position that each output copies.
Dims NearestPositions(const Site& site, size_t axis) {
  const auto [from, to] = StepsOf(site, axis);
  const float step = static_cast<float>(from) / static_cast<float>(to);
  Dims positions(static_cast<size_t>(site.output().shape[axis]));
  for (size_t o = 0; o < positions.size(); ++o) {
    const float exact = (static_cast<float>(o) + (site.options.half_pixel_centers ? 0.5f : 0.0f)) * step;
    const float whole = site.options.align_corners ? std::round(exact) : std::floor(exact);
    positions[o] = std::min(static_cast<int64_t>(whole), site.input().shape[axis] - 1);
  }
  return positions;
}

// The ratio that reads `positions`, unless the kernel's float rounding strays from it.
std::optional<ResizeAxis> NearestAxis(const Site& site, size_t axis, const Dims& positions) {
  const auto [from, to] = StepsOf(site, axis);
  const int64_t size = site.input().shape[axis];
  const int64_t outputs = site.output().shape[axis];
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

Status ImportResizeBilinear(Site& site) {
  MARKEB_RETURN_IF_ERROR(CheckResize(site));
  const ValueId x = site.Read();
  if (IsBroadcast(site)) return site.Write(site.AddBroadcast(x, site.output().shape));
  MARKEB_ASSIGN_OR_RETURN(const ResizeAxis along_y, BilinearAxis(site, 1));
  MARKEB_ASSIGN_OR_RETURN(const ResizeAxis along_x, BilinearAxis(site, 2));
  const int32_t bits = std::countr_zero(static_cast<uint64_t>(along_y.numerator * along_x.numerator));
  // A float has 24 bits for uint8, and an accumulator 32 for the others.
  const int32_t most = site.input().type == TensorType::kInt8 ? 23 : 15;
  if (bits > most) {
    return Unsupported("its weights need %d fraction bits, and %s leaves %d; resize by a power of two", bits,
                       NameOf(site.input().type), most);
  }
  const ir::Resize resize{Function::kResizeBilinear, along_y, along_x, {{1, bits}, Rounding::kSymmetric}};
  return site.Write(site.Add(resize, {x}, {site.element(x), site.output().shape}));
}

Status ImportResizeNearest(Site& site) {
  MARKEB_RETURN_IF_ERROR(CheckResize(site));
  const ValueId x = site.Read();
  if (IsBroadcast(site)) return site.Write(site.AddBroadcast(x, site.output().shape));
  const Dims rows = NearestPositions(site, 1);
  const Dims columns = NearestPositions(site, 2);
  const std::optional<ResizeAxis> along_y = NearestAxis(site, 1, rows);
  const std::optional<ResizeAxis> along_x = NearestAxis(site, 2, columns);
  if (!along_y || !along_x) return site.Write(ir::AddTake(site, ir::AddTake(site, x, 2, columns), 1, rows));
  const ir::Resize resize{Function::kResizeNearest, *along_y, *along_x};
  return site.Write(site.Add(resize, {x}, {site.element(x), site.output().shape}));
}

}  // namespace markeb::tflite
