// The TOSA operators that read their inputs at other indices than they write: windows, reductions and movement.
#include <algorithm>

#include "formats/tosa/reference/kernels.h"
#include "support/math.h"

namespace markeb::reference {
namespace {

// A tap along one axis, and the input position that it reads.
struct TosaTap {
  int64_t tap;
  int64_t position;
};

// For each output position along spatial axis `axis`, the taps that fall inside the input.
std::vector<std::vector<TosaTap>> TosaTaps(TosaCall& call, size_t axis, int64_t taps) {
  const tosa::Attributes& attributes = call.op.attributes;
  const int64_t size = call.input().shape[axis + 1];
  const int64_t stride = attributes.stride[axis];
  const int64_t pad = attributes.pad[2 * axis];
  const int64_t dilation = attributes.dilation.empty() ? 1 : attributes.dilation[axis];
  std::vector<std::vector<TosaTap>> all(static_cast<size_t>(call.output().shape[axis + 1]));
  constexpr int64_t kMostTaps = int64_t{1} << 26;
  if (taps * static_cast<int64_t>(all.size()) > kMostTaps) {
    call.status = LimitExceeded("its window is too large to run on the host");
  }
  for (int64_t o = 0; o < static_cast<int64_t>(all.size()) && call.Work(taps); ++o) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t position = o * stride - pad + tap * dilation;
      if (call.op.code == tosa::Code::kTransposeConv2d) {
        position = (o - pad - tap) % stride == 0 ? (o - pad - tap) / stride : -1;
      }
      if (position >= 0 && position < size) all[o].push_back({tap, position});
    }
  }
  return all;
}

// Every convolution as one of three axes, the first of which may be trivial.
void RunTosaConvolution(TosaCall& call) {
  const bool depthwise = call.op.code == tosa::Code::kDepthwiseConv2d;
  const size_t axes = call.input().shape.size() - 2;
  Shape image = call.input().shape;
  Shape kernel = call.input(1).shape;
  const int64_t multiplier = kernel.back();
  if (depthwise) kernel = {1, kernel[0], kernel[1], kernel[2] * kernel[3]};
  std::vector<std::vector<TosaTap>> taps[3] = {{{{0, 0}}}};
  for (size_t axis = 0; axis < axes; ++axis) taps[3 - axes + axis] = TosaTaps(call, axis, kernel[axis + 1]);
  if (axes == 2) {
    image.insert(image.begin() + 1, 1);
    kernel.insert(kernel.begin() + 1, 1);
  }
  const int64_t input_zero = call.values(3)[0];
  const int64_t weight_zero = call.values(4)[0];
  call.Fill([&](const Shape& index) {
    const int64_t channel = index.back();
    const int64_t count = depthwise ? 1 : image[4];
    int64_t sum = call.values(2)[call.values(2).size() > 1 ? channel : 0];
    for (const TosaTap& d : taps[0][axes == 3 ? index[1] : 0]) {
      for (const TosaTap& y : taps[1][index[axes - 1]]) {
        for (const TosaTap& x : taps[2][index[axes]]) {
          const int64_t pixel = ((index[0] * image[1] + d.position) * image[2] + y.position) * image[3] + x.position;
          const int64_t tap = (((depthwise ? 0 : channel) * kernel[1] + d.tap) * kernel[2] + y.tap) * kernel[3] + x.tap;
          const int64_t* inputs = call.values(0).data() + pixel * image[4] + (depthwise ? channel / multiplier : 0);
          const int64_t* weights = call.values(1).data() + tap * kernel[4] + (depthwise ? channel : 0);
          for (int64_t i = 0; i < count; ++i) sum += (inputs[i] - input_zero) * (weights[i] - weight_zero);
          call.unreported_steps += count;
        }
      }
    }
    return sum;
  });
}

void RunTosaPool(TosaCall& call) {
  const auto rows = TosaTaps(call, 0, call.op.attributes.kernel[0]);
  const auto columns = TosaTaps(call, 1, call.op.attributes.kernel[1]);
  const Shape& image = call.input().shape;
  const DataType storage = StorageOf(call.output().type);
  call.Fill([&](const Shape& index) {
    int64_t sum = 0;
    int64_t count = 0;
    int64_t largest = MinOf(storage);
    for (const TosaTap& y : rows[index[1]]) {
      for (const TosaTap& x : columns[index[2]]) {
        const int64_t value =
            call.values()[((index[0] * image[1] + y.position) * image[2] + x.position) * image[3] + index[3]];
        sum += value;
        ++count;
        largest = std::max(largest, value);
      }
    }
    call.unreported_steps += count;
    if (call.op.code == tosa::Code::kMaxPool2d || !call.Require(count > 0, "a window is empty")) return largest;
    const int64_t centred = sum - count * call.values(1)[0];
    call.Require(centred == static_cast<int32_t>(centred), "a sum overflows");
    int64_t bits = 0;
    while (int64_t{1} << bits < count) ++bits;
    const int64_t mean = TosaScale(centred, (int64_t{(1 << 30) + 1} << bits) / count, 30 + bits, false);
    return std::clamp(mean + call.values(2)[0], MinOf(storage), MaxOf(storage));
  });
}

void RunTosaMatMul(TosaCall& call) {
  const Shape& lhs = call.input(0).shape;
  const int64_t width = call.input(1).shape[2];
  call.Fill([&](const Shape& index) {
    // A batch of 1 is broadcast.
    const int64_t lhs_batch = index[0] % lhs[0];
    const int64_t rhs_batch = index[0] % call.input(1).shape[0];
    int64_t sum = 0;
    for (int64_t c = 0; c < lhs[2]; ++c) {
      sum += (call.values(0)[(lhs_batch * lhs[1] + index[1]) * lhs[2] + c] - call.values(2)[0]) *
             (call.values(1)[(rhs_batch * lhs[2] + c) * width + index[2]] - call.values(3)[0]);
    }
    call.unreported_steps += lhs[2];
    return sum;
  });
}

void RunTosaReduction(TosaCall& call) {
  using tosa::Code;
  const Code code = call.op.code;
  const Shape& shape = call.input().shape;
  const int64_t size = shape[call.op.attributes.axis];
  const int64_t inner = Product(std::span(shape).subspan(call.op.attributes.axis + 1));
  for (int64_t o = 0; o < static_cast<int64_t>(call.result.size()) && call.Work(size); ++o) {
    const int64_t* line = call.values().data() + o / inner * size * inner + o % inner;
    int64_t sum = 0;
    int64_t best = 0;
    for (int64_t i = 0; i < size; ++i) {
      sum += line[i * inner];
      call.Require(code != Code::kReduceSum || sum == static_cast<int32_t>(sum), "a sum overflows");
      const bool least = code == Code::kReduceMin || code == Code::kReduceAll;
      if (least ? line[i * inner] < line[best * inner] : line[i * inner] > line[best * inner]) best = i;
    }
    call.result[o] = code == Code::kArgmax ? best : line[best * inner];
    if (code == Code::kReduceSum) call.result[o] = sum;
  }
}

void RunTosaResize(TosaCall& call) {
  const Shape& image = call.input().shape;
  const TosaValues& scale = call.values(1);
  call.Fill([&](const Shape& index) {
    int64_t positions[2][2];
    int64_t weights[2][2];
    for (size_t axis = 0; axis < 2; ++axis) {
      const int64_t unit = scale[2 * axis];
      const int64_t fine = index[axis + 1] * scale[2 * axis + 1] + call.values(2)[axis];
      const int64_t whole = FloorDiv(fine, unit);
      const int64_t fraction = fine - whole * unit;
      for (int side = 0; side < 2; ++side) {
        positions[axis][side] = std::clamp<int64_t>(whole + side, 0, image[axis + 1] - 1);
        const int64_t share = side == 0 ? unit - fraction : fraction;
        weights[axis][side] = call.op.attributes.bilinear ? share : (2 * fraction >= unit) == (side == 1);
      }
    }
    int64_t sum = 0;
    for (int y = 0; y < 2; ++y) {
      for (int x = 0; x < 2; ++x) {
        const int64_t pixel = (index[0] * image[1] + positions[0][y]) * image[2] + positions[1][x];
        sum += call.values()[pixel * image[3] + index[3]] * weights[0][y] * weights[1][x];
      }
    }
    return sum;
  });
}

void RunTosaConcat(TosaCall& call) {
  const int64_t outer = Product(std::span(call.output().shape).first(call.op.attributes.axis));
  auto next = call.result.begin();
  for (int64_t o = 0; o < outer; ++o) {
    for (const TosaValues* piece : call.operands) {
      const int64_t run = static_cast<int64_t>(piece->size()) / outer;
      next = std::copy_n(piece->data() + o * run, run, next);
    }
  }
}

// PAD, REVERSE, SLICE, TILE and TRANSPOSE.
void RunTosaMovement(TosaCall& call) {
  using tosa::Code;
  const Shape& shape = call.input().shape;
  const tosa::Attributes& attributes = call.op.attributes;
  Shape from(shape.size());
  call.Fill([&](const Shape& index) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t i = index[axis];
      if (call.op.code == Code::kTranspose) from[attributes.permutation[axis]] = i;
      if (call.op.code == Code::kReverse) from[axis] = axis == attributes.axis ? shape[axis] - 1 - i : i;
      if (call.op.code == Code::kSlice) from[axis] = i + call.values(1)[axis];
      if (call.op.code == Code::kTile) from[axis] = i % shape[axis];
      if (call.op.code == Code::kPad) {
        from[axis] = i - call.values(1)[2 * axis];
        if (from[axis] < 0 || from[axis] >= shape[axis]) return call.values(2)[0];
      }
    }
    return call.values()[TosaOffset(shape, from)];
  });
}

void RunTosaIndexed(TosaCall& call) {
  const bool scatter = call.op.code == tosa::Code::kScatter;
  const int64_t rows = call.input().shape[1];
  const int64_t depth = call.input().shape[2];
  const int64_t count = call.input(1).shape[1];
  if (scatter) call.result = call.values(0);
  std::vector<bool> written(call.values(0).size() / static_cast<size_t>(depth));
  for (int64_t i = 0; i < static_cast<int64_t>(call.values(1).size()); ++i) {
    const int64_t index = call.values(1)[i];
    if (!call.Require(index >= 0 && index < rows, "an index is out of range")) return;
    const int64_t row = i / count * rows + index;
    if (scatter) {
      call.Require(!written[row], "an index is repeated");
      written[row] = true;
      std::copy_n(call.values(2).data() + i * depth, depth, call.result.data() + row * depth);
    } else {
      std::copy_n(call.values(0).data() + row * depth, depth, call.result.data() + i * depth);
    }
  }
}

void RunTosaCopy(TosaCall& call) { call.result = call.values(); }

}  // namespace

bool RunTosaStructured(TosaCall& call) {
  using enum tosa::Code;
  const std::pair<void (*)(TosaCall&), std::vector<tosa::Code>> kernels[] = {
      {RunTosaConvolution, {kConv2d, kConv3d, kDepthwiseConv2d, kTransposeConv2d}},
      {RunTosaPool, {kAvgPool2d, kMaxPool2d}},
      {RunTosaMatMul, {kMatmul}},
      {RunTosaReduction, {kArgmax, kReduceAll, kReduceAny, kReduceMax, kReduceMin, kReduceSum}},
      {RunTosaResize, {kResize}},
      {RunTosaConcat, {kConcat}},
      {RunTosaMovement, {kPad, kReverse, kSlice, kTile, kTranspose}},
      {RunTosaIndexed, {kGather, kScatter}},
      {RunTosaCopy, {kReshape, kIdentity, kVariableRead, kVariableWrite}},
  };
  for (const auto& [kernel, codes] : kernels) {
    if (std::find(codes.begin(), codes.end(), call.op.code) == codes.end()) continue;
    kernel(call);
    return true;
  }
  return false;
}

}  // namespace markeb::reference
