// The closed set of operators. All arithmetic and all padding is explicit. A node's result type says the rest.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "support/arithmetic.h"
#include "support/bytes.h"
#include "support/geometry.h"

namespace markeb::ir {

using Dims = std::vector<int64_t>;

// ---- The graph's edges

// A model input, or with `variable` set, state that lasts from one inference to the next.
struct Input {
  bool variable = false;
};

struct Constant {
  std::shared_ptr<const Bytes> data;  // Dense, in the result's type.
};

// (variable, value): replaces the state, after all its readers. No result.
struct Assign {};

// A source operator that stays on the CPU. Its constant operands are left out.
struct Opaque {
  // Each element of its one result depends only on the same element of each operand and on its last index. Its data of
  // four bytes is float, and any other is integer.
  bool pointwise = false;
  // If it does only a band of the operator's work: the source tensor that each operand, and then the result, is part
  // of.
  std::vector<int> band_of;
  bool only_renames = false;  // Its result has the bytes of its one operand, and may lie where that does.
};

// ---- Arithmetic. Within an NPU's limits, each is one operation of it for every image of the batch.

// (x [N,H,W,C]). Output o reads from o * stride - pad_before; rows and columns that no window reaches are ignored.
// Without a window, x may be a list of pixels, [P,C], which the passes fold into an image.
struct Conv {
  Window window;
  int64_t groups = 1;  // With `depthwise` it is 1, and output channel c reads input c / multiplier.
  bool depthwise = false;
  int32_t input_zero_point = 0;
  std::shared_ptr<const Filter> filter;
  OutputStage stage;
};

// (x [N,H,W,C]).
struct Pool {
  Function function = Function::kMaxPool;
  Window window;
  int32_t input_zero_point = 0;
  OutputStage stage;
};

// (x), any rank: only an output stage. Requantisation, casts, clamps and tables.
struct Convert {
  int32_t input_zero_point = 0;
  OutputStage stage;
};

// (lhs) or (lhs, rhs) of one type and of the result's rank. An axis of size 1 is broadcast.
struct Elementwise {
  Function function = Function::kAdd;
  InputStage lhs;
  InputStage rhs;
  OutputStage stage;
};

// (lhs [B,M,K], rhs [B or 1,N,K]) -> [B,M,N].
struct MatMul {
  int32_t lhs_zero_point = 0;
  int32_t rhs_zero_point = 0;
  OutputStage stage;
  // Each byte of rhs is a magnitude above a sign bit, as a stream of weights holds it. Every row starts with a 0.
  bool sign_magnitude = false;
};

// (x [N,H,W,C]), on the stored integers. Samples beyond an edge repeat it.
struct Resize {
  Function function = Function::kResizeNearest;
  ResizeAxis y;
  ResizeAxis x;
  OutputStage stage;
};

// ---- Data movement. The back end turns these into views, and copies only where it must.

struct Reshape {};

// Reads the same bytes as another type. Only the last axis changes size.
struct Bitcast {};

// result[i] = x[begin + i * step], with steps of at least 1.
struct Slice {
  Dims begin;
  Dims step;
};

// result[begin + i * step] = piece[i], with one entry of `places` for each operand. The pieces tile the result, so
// this both joins and interleaves.
struct Concat {
  std::vector<Slice> places;
};

// Axis i of the result is axis permutation[i] of the operand.
struct Transpose {
  Dims permutation;
};

struct Reverse {
  int64_t axis = 0;
};

// (values [B,K,C], indices [B,W]) -> [B,W,C].
struct Gather {};

// (initial [B,K,C], indices [B,W], updates [B,W,C]) -> [B,K,C].
struct Scatter {};

// ---- Never primitive: the passes expand these.

struct Pad {
  Dims before;
  Dims after;
  int64_t fill = 0;
};

// Repeats the axes of size 1 up to the result's size.
struct Broadcast {};

// Reduces the axes that have size 1 in the result, whose rank is the operand's, with kSumPool, kMaxPool, kMinPool or
// (one axis) kArgMaxPool.
struct Reduce {
  Function function = Function::kSumPool;
  int32_t input_zero_point = 0;
  OutputStage stage;
};

// (x [N,H,W,C]). Input i adds tap t of the filter to output i * stride + t - pad_before; pad_after is unused.
struct TransposeConv {
  Window window;
  int32_t input_zero_point = 0;
  std::shared_ptr<const Filter> filter;
  OutputStage stage;
};

// (x), along the last axis, in TFLite's fixed point: 8-bit data to 8 or 16 bits, or int16 to int16. The result spans
// its type, or for int16 data the half that is not negative.
struct Softmax {
  // Of each element's distance below the maximum, ending with that of 0. For 8-bit data, 256 entries with 31 fraction
  // bits. For int16, 513 samples with 15, over the distances up to 65535 after `scale`.
  std::vector<int32_t> exponentials;
  Scale scale;                       // For int16 only.
  std::vector<int32_t> reciprocals;  // For int16 only: 513 samples over the sums from 1 to 2.

  // For 8-bit data. An exponential loses kSumBits before it is summed. Newton's method finds the sum's reciprocal.
  static constexpr int kSumBits = 12;
  static constexpr int64_t kLargestTerm = int64_t{1} << (31 - kSumBits);
};

using Op =
    std::variant<Input, Constant, Assign, Opaque, Conv, Pool, Convert, Elementwise, MatMul, Resize, Reshape, Bitcast,
                 Slice, Concat, Transpose, Reverse, Gather, Scatter, Pad, Broadcast, Reduce, TransposeConv, Softmax>;

// Whether the result can be the operand's own bytes, seen with other strides.
inline bool IsView(const Op& op) {
  return std::holds_alternative<Reshape>(op) || std::holds_alternative<Bitcast>(op) ||
         std::holds_alternative<Slice>(op) || std::holds_alternative<Transpose>(op);
}

}  // namespace markeb::ir
