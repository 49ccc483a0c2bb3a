// Convolutions, matrix products, pools and resizing.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "sim/units.h"
#include "support/math.h"

namespace markeb::sim {
namespace {

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();

// The taps of one window that fall on the input, and where each reads.
class AxisTaps {
 public:
  AxisTaps(const WindowAxis& axis, Upscale upscale, int64_t outputs, int64_t output)
      : origin_(output * axis.stride - axis.pad_before), dilation_(axis.dilation), upscale_(upscale) {
    const int64_t length = (outputs - 1) * axis.stride + axis.Extent() - axis.pad_before - axis.pad_after;
    const int64_t round = dilation_ - 1;  // The dilation is 1 or 2, so this is also its logarithm.
    taps_ = {std::max<int64_t>((round - origin_) >> round, 0),
             std::min((length - origin_ + round) >> round, axis.taps)};
  }

  Range taps() const { return taps_; }
  // -1 at a zero that upscaling has inserted.
  int64_t Input(int64_t tap) const {
    const int64_t position = origin_ + tap * dilation_;
    if (upscale_ == Upscale::kNone) return position;
    return upscale_ == Upscale::kZeros && position % 2 != 0 ? -1 : position / 2;
  }

 private:
  int64_t origin_;
  int64_t dilation_;
  Upscale upscale_;
  Range taps_;
};

class PixelWindow {
 public:
  PixelWindow(const Kernel& kernel, int64_t y, int64_t x)
      : rows_(kernel.window.y, kernel.window.upscale, kernel.shape.h, y),
        columns_(kernel.window.x, kernel.window.upscale, kernel.shape.w, x),
        width_(kernel.window.x.taps) {}

  int64_t real_taps() const {
    return std::max<int64_t>(rows_.taps().size(), 0) * std::max<int64_t>(columns_.taps().size(), 0);
  }

  // Calls visit(tap, channels) for each tap that reads the input, row by row.
  template <typename T, typename Visit>
  void ForEachTap(const Patch<T>& input, Visit visit) const {
    for (int64_t ky = rows_.taps().begin; ky < rows_.taps().end; ++ky) {
      const int64_t y = rows_.Input(ky);
      for (int64_t kx = columns_.taps().begin; kx < columns_.taps().end && y >= 0; ++kx) {
        if (const int64_t x = columns_.Input(kx); x >= 0) visit(ky * width_ + kx, input.At(y, x));
      }
    }
  }

 private:
  AxisTaps rows_;
  AxisTaps columns_;
  int64_t width_;
};

// Calls visit(window, accumulators of its channels) for each pixel.
template <typename Visit>
void ForEachPixel(const Kernel& kernel, Values& accumulators, Visit visit) {
  const Box& box = accumulators.box;
  int64_t* pixel = accumulators.values.data();
  for (int64_t y = box.begin.h; y < box.begin.h + box.size.h; ++y) {
    for (int64_t x = box.begin.w; x < box.begin.w + box.size.w; ++x, pixel += box.size.c) {
      visit(PixelWindow(kernel, y, x), pixel);
    }
  }
}

// The largest magnitude of an element less its zero point.
int64_t Magnitude(const FeatureMap& map) {
  if (SizeOf(map.type) > 2) return kMaxInt32;
  return std::max(MaxOf(map.type) - map.zero_point, map.zero_point - MinOf(map.type) - 1) + 1;
}

// Adds to each of `sums` the dot product of `terms` with one row of `weights`. No sum of `chunk` products overflows
// 32 bits, which lets the compiler use its 16-bit vector instructions.
void AddDotProducts(const int16_t* terms, const int16_t* weights, int64_t length, int64_t chunk, int64_t outputs,
                    int64_t* sums) {
  for (int64_t begin = 0; begin < length; begin += chunk) {
    const int64_t count = std::min(chunk, length - begin) & -kDotStep;
    const int16_t* x = terms + begin;
    for (int64_t output = 0; output < outputs; output += 4) {
      const int64_t last = std::min(output + 3, outputs - 1);
      const auto row = [&](int64_t i) { return weights + std::min(output + i, last) * length + begin; };
      const int16_t *w0 = row(0), *w1 = row(1), *w2 = row(2), *w3 = row(3);
      int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
      for (int64_t i = 0; i < count; ++i) {
        s0 += x[i] * w0[i];
        s1 += x[i] * w1[i];
        s2 += x[i] * w2[i];
        s3 += x[i] * w3[i];
      }
      const int32_t four[] = {s0, s1, s2, s3};
      for (int64_t i = 0; output + i <= last; ++i) sums[output + i] += four[i];
    }
  }
}

void ConvolveNarrow(const Kernel& kernel, const int16_t* weights, int64_t chunk, Workspace& workspace,
                    Values& accumulators) {
  const int64_t depth = kernel.ifm.shape.c;
  const int64_t taps = kernel.window.y.taps * kernel.window.x.taps;
  std::vector<int16_t>& terms = workspace.window;
  terms.assign(RoundUp(taps * depth, kDotStep), 0);
  ForEachPixel(kernel, accumulators, [&](const PixelWindow& window, int64_t* sums) {
    if (window.real_taps() < taps || kernel.window.upscale == Upscale::kZeros) std::fill(terms.begin(), terms.end(), 0);
    window.ForEachTap(workspace.narrow,
                      [&](int64_t tap, const int16_t* x) { std::copy_n(x, depth, terms.data() + tap * depth); });
    AddDotProducts(terms.data(), weights, std::ssize(terms), chunk, kernel.shape.c, sums);
  });
}

// For any input. A damaged stream may overflow 64 bits, so the sums are unsigned.
template <typename Weight>
void ConvolveWide(const Kernel& kernel, const Values& input, const Weight* weights, int64_t row_length,
                  Values& accumulators) {
  const int64_t depth = kernel.ifm.shape.c;
  ForEachPixel(kernel, accumulators, [&](const PixelWindow& window, int64_t* sums) {
    window.ForEachTap(input, [&](int64_t tap, const int64_t* x) {
      for (int64_t output = 0; output < kernel.shape.c; ++output) {
        const Weight* w = weights + output * row_length + tap * depth;
        auto sum = static_cast<uint64_t>(sums[output]);
        for (int64_t i = 0; i < depth; ++i) sum += static_cast<uint64_t>(x[i]) * static_cast<uint64_t>(w[i]);
        sums[output] = static_cast<int64_t>(sum);
      }
    });
  });
}

template <typename Input, typename Sum>
void ConvolveDepthwise(const Kernel& kernel, const Patch<Input>& input, const int16_t* weights, std::vector<Sum>& sums,
                       Values& accumulators) {
  const int64_t depth = kernel.shape.c;
  ForEachPixel(kernel, accumulators, [&](const PixelWindow& window, int64_t* pixel) {
    sums.assign(depth, 0);
    Sum* sum = sums.data();
    window.ForEachTap(input, [=](int64_t tap, const Input* x) {
      const int16_t* w = weights + tap * depth;
      for (int64_t c = 0; c < depth; ++c) sum[c] += static_cast<Sum>(x[c]) * static_cast<Sum>(w[c]);
    });
    for (int64_t c = 0; c < depth; ++c) pixel[c] += sum[c];
  });
}

void Convolve(const Kernel& kernel, const DecodedFilter& filter, const Box& input, Machine& machine,
              Workspace& workspace, Values& accumulators) {
  const int64_t magnitude = Magnitude(kernel.ifm);
  const bool depthwise = kernel.function == Function::kDepthwise;
  const bool sums_fit = filter.largest_sum <= kMaxInt32 / magnitude;
  const int16_t* weights = filter.values.data();
  if (magnitude > 32768 || (depthwise && !sums_fit)) {
    machine.Load(kernel.ifm, input, workspace.wide);
    if (depthwise) {
      ConvolveDepthwise(kernel, workspace.wide, weights, workspace.wide_weights.values, accumulators);
    } else {
      ConvolveWide(kernel, workspace.wide, weights, std::ssize(filter.values) / kernel.shape.c, accumulators);
    }
    return;
  }
  machine.Load(kernel.ifm, input, workspace.narrow);
  if (depthwise) {
    ConvolveDepthwise(kernel, workspace.narrow, weights, workspace.sums, accumulators);
  } else {
    ConvolveNarrow(kernel, weights, RoundDown(kMaxInt32 / (sums_fit ? 1 : magnitude * 255), kDotStep), workspace,
                   accumulators);
  }
}

void MultiplyMatrices(const Kernel& kernel, const Box& input, Machine& machine, Workspace& workspace,
                      Values& accumulators) {
  const int64_t depth = kernel.ifm.shape.c;
  const Box whole = {{}, kernel.ifm2.shape};
  const int64_t largest = std::max(Magnitude(kernel.ifm), Magnitude(kernel.ifm2));
  if (largest > 256 || depth % kDotStep != 0) {
    machine.Load(kernel.ifm, input, workspace.wide);
    machine.Load(kernel.ifm2, whole, workspace.wide_weights);
    ConvolveWide(kernel, workspace.wide, workspace.wide_weights.values.data(), depth, accumulators);
    return;
  }
  machine.Load(kernel.ifm, input, workspace.narrow);
  machine.Load(kernel.ifm2, whole, workspace.narrow_weights);
  ConvolveNarrow(kernel, workspace.narrow_weights.values.data(), 16384, workspace, accumulators);
}

// The U55 divides. The U85 multiplies by TOSA's reciprocal.
void Average(const Kernel& kernel, bool is_u85, int64_t count, int64_t* sums) {
  if (count == 0) return;
  const int bits = std::bit_width(static_cast<uint64_t>(count - 1));
  const Scaler reciprocal(
      {static_cast<uint32_t>((((int64_t{1} << 30) + 1) << bits) / count), 30 + bits, kernel.ofm_scaling.rounding});
  for (int64_t c = 0; c < kernel.shape.c; ++c) {
    sums[c] = is_u85 ? reciprocal(sums[c]) : (sums[c] + (sums[c] < 0 ? -count : count) / 2) / count;
  }
}

// The accumulator holds the index above 16 bits whose meaning is not known.
void FindMaximum(const PixelWindow& window, const Values& input, std::vector<int64_t>& best, int64_t* indices) {
  best.assign(input.box.size.c, std::numeric_limits<int64_t>::min());
  window.ForEachTap(input, [&](int64_t tap, const int64_t* x) {
    for (size_t c = 0; c < best.size(); ++c) {
      if (x[c] <= best[c]) continue;
      best[c] = x[c];
      indices[c] = tap << 16 | (x[c] & 0xFFFF);
    }
  });
}

void Pool(const Kernel& kernel, bool is_u85, Workspace& workspace, Values& accumulators) {
  const Values& input = workspace.wide;
  const int64_t depth = kernel.ifm.shape.c;
  const Function f = kernel.function;
  ForEachPixel(kernel, accumulators, [&](const PixelWindow& window, int64_t* pixel) {
    if (f == Function::kArgMaxPool) return FindMaximum(window, input, workspace.wide_weights.values, pixel);
    window.ForEachTap(input, [=](int64_t, const int64_t* x) {
      if (f == Function::kMaxPool) {
        for (int64_t c = 0; c < depth; ++c) pixel[c] = std::max(pixel[c], x[c]);
      } else if (f == Function::kMinPool) {
        for (int64_t c = 0; c < depth; ++c) pixel[c] = std::min(pixel[c], x[c]);
      } else if (f == Function::kDepthSum) {
        for (int64_t c = 0; c < depth; ++c) pixel[0] += x[c];
      } else {
        for (int64_t c = 0; c < depth; ++c) pixel[c] += x[c];
      }
    });
    if (f == Function::kAveragePool) Average(kernel, is_u85, window.real_taps(), pixel);
  });
}

// The two inputs that an output of a resize lies between, and the weight of each.
struct Neighbours {
  int64_t index[2];
  int64_t weight[2];
};

Neighbours NeighboursOf(const Kernel& kernel, const ResizeAxis& axis, int64_t output, int64_t inputs) {
  const int64_t position = output * axis.denominator + axis.offset;
  const int64_t before = FloorDiv(position, axis.numerator);
  const int64_t fraction = position - before * axis.numerator;
  Neighbours neighbours = {{std::max<int64_t>(before, 0), std::min(before + 1, inputs - 1)},
                           {axis.numerator - fraction, fraction}};
  if (kernel.function == Function::kResizeNearest) {
    neighbours.weight[1] = kernel.variant != Variant::kReplicate && 2 * fraction >= axis.numerator ? 1 : 0;
    neighbours.weight[0] = 1 - neighbours.weight[1];
  }
  return neighbours;
}

}  // namespace

int64_t NeutralAccumulator(Function function) {
  if (function == Function::kMaxPool) return std::numeric_limits<int32_t>::min();
  return function == Function::kMinPool ? kMaxInt32 : 0;
}

void Accumulate(const Kernel& kernel, const DecodedFilter* filter, Machine& machine, Workspace& workspace,
                Values& accumulators) {
  if (kernel.variant == Variant::kNoInput) return;
  const Box input = InputBox(kernel, kernel.ifm, accumulators.box);
  if (filter != nullptr) {
    Convolve(kernel, *filter, input, machine, workspace, accumulators);
  } else if (kernel.function == Function::kMatMul) {
    MultiplyMatrices(kernel, input, machine, workspace, accumulators);
  } else {
    machine.Load(kernel.ifm, input, workspace.wide);
    Pool(kernel, machine.is_u85(), workspace, accumulators);
  }
  const int bits = kernel.wide_accumulator ? (machine.is_u85() ? 48 : 40) : 32;
  int64_t changed = 0;
  for (int64_t& value : accumulators.values) {
    const int64_t wrapped = Wrap(value, bits);
    changed |= wrapped ^ value;
    value = wrapped;
  }
  if (changed != 0) machine.NoteUnknown("an accumulator overflows");
}

void Resize(const Kernel& kernel, const Values& input, Values& result) {
  const Box& box = result.box;
  int64_t* pixel = result.values.data();
  for (int64_t y = box.begin.h; y < box.begin.h + box.size.h; ++y) {
    const Neighbours rows = NeighboursOf(kernel, kernel.resize_y, y, kernel.ifm.shape.h);
    for (int64_t x = box.begin.w; x < box.begin.w + box.size.w; ++x, pixel += box.size.c) {
      const Neighbours columns = NeighboursOf(kernel, kernel.resize_x, x, kernel.ifm.shape.w);
      for (int corner = 0; corner < 4; ++corner) {
        const int64_t weight = rows.weight[corner / 2] * columns.weight[corner % 2];
        const int64_t* sample = input.At(rows.index[corner / 2], columns.index[corner % 2]);
        for (int64_t c = 0; c < box.size.c && weight != 0; ++c) pixel[c] += weight * sample[c];
      }
    }
  }
}

}  // namespace markeb::sim
