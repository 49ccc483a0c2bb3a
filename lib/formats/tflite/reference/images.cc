// Pools and resizes. They work on the stored values, and ignore the quantisation.
#include <cmath>

#include "formats/tflite/reference/call.h"

namespace markeb::reference {
namespace {

// The part of an output's window that lies inside the input.
std::pair<int64_t, int64_t> InsideRange(const WindowAxis& window, int64_t output) {
  return {std::max<int64_t>(window.Position(output, 0), 0),
          std::min(window.Position(output, window.taps), window.size)};
}

int64_t DivideRounding(int64_t sum, int64_t count) { return (sum > 0 ? sum + count / 2 : sum - count / 2) / count; }

// `finish` takes a window's sum or maximum, and the number of its elements.
template <typename Sum, typename T, typename Finish>
StatusOr<std::vector<T>> PoolValues(const Call& call, const std::vector<T>& values, Finish finish) {
  const Shape& in = call.shape(0);
  const Shape& out = call.out().shape;
  const WindowAxis rows = MakeWindowAxis(call.options, 1, in[1], call.options.filter_h);
  const WindowAxis columns = MakeWindowAxis(call.options, 2, in[2], call.options.filter_w);
  const bool is_max = call.op.code == Builtin::kMaxPool2d;
  std::vector<T> results;
  std::vector<Sum> sums;
  int64_t work = 0;
  for (int64_t at = 0; at < out[0] * out[1] * out[2]; ++at) {
    const auto [top, bottom] = InsideRange(rows, at / out[2] % out[1]);
    const auto [left, right] = InsideRange(columns, at % out[2]);
    sums.assign(in[3], is_max ? std::numeric_limits<Sum>::lowest() : 0);
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) {
        const T* pixel = &values[((at / out[2] / out[1] * in[1] + y) * in[2] + x) * in[3]];
        for (int64_t c = 0; c < in[3]; ++c) sums[c] = is_max ? std::max<Sum>(sums[c], pixel[c]) : sums[c] + pixel[c];
      }
    }
    const int64_t count = (bottom - top) * (right - left);
    for (Sum sum : sums) results.push_back(finish(sum, is_max ? 1 : count));
    if ((work += count * in[3]) < 1 << 22) continue;
    work = 0;
    MARKEB_RETURN_IF_ERROR(call.context.Progress("run", 0));
  }
  return results;
}

// The two input positions around an output position, and the weight of the second.
template <typename Weight>
struct Neighbours {
  int64_t first = 0;
  int64_t second = 0;
  Weight weight = 0;
};

// The lengths whose ratio is the step through the input.
std::pair<int64_t, int64_t> ResizeRatio(const Call& call, int axis) {
  const int64_t corners = call.options.align_corners && call.out().shape[axis] > 1;
  return {call.shape(0)[axis] - corners, call.out().shape[axis] - corners};
}

float RealStep(const Call& call, int axis) {
  const auto [from, to] = ResizeRatio(call, axis);
  return static_cast<float>(from) / static_cast<float>(to);
}

Neighbours<float> RealNeighbours(const Call& call, int axis, int64_t index) {
  const float step = RealStep(call, axis);
  const auto at = static_cast<float>(index);
  const float position = call.options.half_pixel_centers ? (at + 0.5f) * step - 0.5f : at * step;
  const int64_t last = call.shape(0)[axis] - 1;
  const int64_t first = std::clamp<int64_t>(static_cast<int64_t>(std::floor(position)), 0, last);
  return {first, std::clamp<int64_t>(static_cast<int64_t>(std::ceil(position)), 0, last),
          position - static_cast<float>(first)};
}

constexpr int64_t kResizeOne = 1 << 10;

Neighbours<int64_t> FixedNeighbours(const Call& call, int axis, int64_t index) {
  const auto [from, to] = ResizeRatio(call, axis);
  const int64_t step = (kResizeOne * from + to / 2) / to;
  const int64_t position = index * step + (call.options.half_pixel_centers ? step / 2 - kResizeOne / 2 : 0);
  const int64_t last = call.shape(0)[axis] - 1;
  const int64_t first = std::clamp<int64_t>(position / kResizeOne, 0, last);
  return {first, std::min((position + kResizeOne - 1) / kResizeOne, last), position - first * kResizeOne};
}

template <typename T, typename Weight, typename Finish>
auto Interpolate(const Call& call, const std::vector<T>& values,
                 Neighbours<Weight> (*neighbours)(const Call&, int, int64_t), Weight one, Finish finish) {
  const Shape& in = call.shape(0);
  const Shape& out = call.out().shape;
  std::vector<T> results;
  for (int64_t line = 0; line < out[0] * out[1]; ++line) {
    const Neighbours<Weight> y = neighbours(call, 1, line % out[1]);
    for (int64_t column = 0; column < out[2]; ++column) {
      const Neighbours<Weight> x = neighbours(call, 2, column);
      const auto pixel = [&](int64_t i, int64_t j) {
        return &values[((line / out[1] * in[1] + i) * in[2] + j) * in[3]];
      };
      const T* corners[] = {pixel(y.first, x.first), pixel(y.second, x.first), pixel(y.first, x.second),
                            pixel(y.second, x.second)};
      for (int64_t c = 0; c < in[3]; ++c) {
        const auto at = [&](int corner) { return static_cast<Weight>(corners[corner][c]); };
        results.push_back(finish(at(0) * (one - y.weight) * (one - x.weight) + at(1) * y.weight * (one - x.weight) +
                                 at(2) * (one - y.weight) * x.weight + at(3) * y.weight * x.weight));
      }
    }
  }
  return results;
}

int64_t NearestIndex(const Call& call, int axis, int64_t index) {
  const float position =
      (static_cast<float>(index) + (call.options.half_pixel_centers ? 0.5f : 0.0f)) * RealStep(call, axis);
  return std::min(static_cast<int64_t>(call.options.align_corners ? std::round(position) : std::floor(position)),
                  call.shape(0)[axis] - 1);
}

}  // namespace

Output Pool(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(0).type != type) return NoKernel(call);
  if (type == TensorType::kFloat32) {
    MARKEB_ASSIGN_OR_RETURN(const auto limits, FloatLimits(call.options.activation));
    const auto finish = [&](float sum, int64_t count) {
      return std::clamp(sum / static_cast<float>(count), limits.first, limits.second);
    };
    MARKEB_ASSIGN_OR_RETURN(const std::vector<float> results, PoolValues<float>(call, FloatsOf(call.in(0)), finish));
    return BytesOf(results);
  }
  if (!IsQuantizedType(type)) return NoKernel(call);
  Limits limits = LimitsOf(type);
  if (call.options.activation != tflite::Activation::kNone) {
    MARKEB_ASSIGN_OR_RETURN(const Affine output, AffineOf(call.out()));
    MARKEB_ASSIGN_OR_RETURN(limits, ActivationLimits(call.options.activation, output));
  }
  const auto finish = [&](int64_t sum, int64_t count) { return limits.Clamp(DivideRounding(call.Wrap(sum), count)); };
  MARKEB_ASSIGN_OR_RETURN(const Ints results, PoolValues<int64_t>(call, IntsOf(call.in(0)), finish));
  return BytesOf(results, type);
}

Output ResizeBilinear(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(0).type != type) return NoKernel(call);
  if (type == TensorType::kFloat32)
    return BytesOf(Interpolate(call, FloatsOf(call.in(0)), RealNeighbours, 1.0f, [](float sum) { return sum; }));
  if (!IsQuantizedType(type)) return NoKernel(call);
  const Ints values = IntsOf(call.in(0));
  if (type == TensorType::kUint8) {
    const auto finish = [](float sum) { return static_cast<int32_t>(std::clamp(sum + 0.5f, 0.0f, 256.0f)); };
    return BytesOf(Interpolate(call, values, RealNeighbours, 1.0f, finish), type);
  }
  const auto finish = [](int64_t sum) { return static_cast<int32_t>(DivideRounding(sum, kResizeOne * kResizeOne)); };
  return BytesOf(Interpolate(call, values, FixedNeighbours, kResizeOne, finish), type);
}

Output ResizeNearest(const Call& call) {
  const Shape& in = call.shape(0);
  const Shape& out = call.out().shape;
  if (call.in(0).type != call.out().type || BitsOf(call.out().type) < 8) return NoKernel(call);
  const size_t pixel_bytes = in[3] * BitsOf(call.out().type) / 8;
  Bytes result;
  for (int64_t line = 0; line < out[0] * out[1]; ++line) {
    const int64_t row = line / out[1] * in[1] + NearestIndex(call, 1, line % out[1]);
    for (int64_t x = 0; x < out[2]; ++x) {
      const ByteSpan pixel =
          call.in(0).data.subspan((row * in[2] + NearestIndex(call, 2, x)) * pixel_bytes, pixel_bytes);
      result.insert(result.end(), pixel.begin(), pixel.end());
    }
  }
  return result;
}

}  // namespace markeb::reference
