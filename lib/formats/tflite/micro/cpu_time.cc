#include "formats/tflite/micro/cpu_time.h"

#include <algorithm>

#include "formats/tflite/file/operator_table.h"
#include "support/math.h"

namespace markeb::tflite {
namespace {

using enum Builtin;

// What a kernel's loops count, or the cycles for one of each.
struct CpuLoops {
  int64_t elements = 0;  // Of the results.
  int64_t rows = 0;      // Starts of the innermost loop.
  int64_t steps = 0;     // MACs, window taps or elements reduced. For the rest, pairs of bytes that memcpy moves.
};

struct CpuPrice {
  BuiltinSet kinds;
  int64_t call = 0;
  CpuLoops plain;  // float32, and the integers that need no rescaling.
  CpuLoops int8 = plain;
  CpuLoops int16 = int8;
};

// Instructions, fitted to counts on graphs of one operator.
constexpr CpuPrice kCpuPrices[] = {
    {{kConv2d}, 600, {70, 32, 4}, {104, 39, 5}, {142, 32, 6}},
    {{kDepthwiseConv2d}, 1000, {107, 0, 22}, {170, 0, 27}, {155, 0, 31}},
    {{kTransposeConv}, 3000, {10, 30, 20}, {60, 24, 38}},
    {{kFullyConnected}, 450, {25, 0, 4}, {64, 0, 6}, {64, 0, 8}},
    {{kBatchMatmul}, 1400, {22, 5, 6}, {59, 5, 10}, {65, 6, 19}},
    {{kSvdf}, 1000, {86, 0, 5}, {234, 0, 9}},
    {{kUnidirectionalSequenceLstm}, 1000, {620, 3000, 4}, {850, 3000, 10}, {790, 3000, 14}},
    {{kAveragePool2d, kL2Pool2d}, 900, {60, 0, 5}},
    {{kMaxPool2d}, 900, {45, 0, 8}, {78, 0, 6}},
    {{kMean, kSum, kReduceMax, kReduceMin, kReduceAll}, 700, {40, 30, 5}, {40, 27, 22}},
    {{kArgMax, kArgMin}, 270, {20, 0, 10}},
    {{kSoftmax}, 200, {53, 31}, {467, 188}, {85, 83}},
    {{kLogSoftmax}, 300, {55, 38}, {307, 465}},
    {{kL2Normalization}, 200, {7, 30}, {49, 395}},
    {{kAdd, kSub}, 800, {14}, {94}},
    {{kMul, kPrelu}, 700, {13}, {55}},
    {{kDiv}, 650, {14}, {197}},
    {{kSquaredDifference}, 400, {9}, {111}},
    {{kEqual, kNotEqual, kGreater, kGreaterEqual, kLess, kLessEqual}, 500, {11}, {52}},
    {{kMaximum, kMinimum, kSelectV2, kLogicalAnd, kLogicalOr}, 500, {11}},
    {{kQuantize}, 220, {14}, {46}},
    {{kDequantize}, 220, {8}},
    {{kCast, kCeil, kFloor, kNeg, kSquare, kLogicalNot}, 220, {4}},
    {{kAbs}, 140, {4}, {50}},
    {{kRelu, kLeakyRelu}, 250, {8}, {49}},
    {{kRelu6, kRound, kSqrt}, 200, {10}},
    {{kRsqrt}, 170, {9}, {457}},
    {{kHardSwish}, 200, {14}, {74}},
    {{kLogistic}, 200, {51}, {378}, {25}},
    {{kTanh}, 230, {99}, {397}, {25}},
    {{kElu}, 250, {33}, {4}},
    {{kCos, kSin, kExp, kLog}, 150, {38}},
    {{kResizeBilinear}, 1000, {16, 55}, {63, 69}},
    {{kResizeNearestNeighbor, kStridedSlice, kBatchToSpaceNd, kSpaceToBatchNd}, 750, {0, 50, 1}},
    {{kConcatenation, kGather}, 500, {0, 32, 1}},
    {{kReshape, kSqueeze, kReadVariable, kAssignVariable, kZerosLike, kIf, kWhile}, 190, {0, 0, 1}},
    {{kExpandDims, kPack}, 200, {3}},
    {{kSlice, kReverseV2}, 500, {3, 10}},
    {{kSplit, kSplitV, kUnpack, kTranspose, kDepthToSpace, kSpaceToDepth}, 350, {3, 40}},
    {{kPad, kPadv2}, 300, {34, 25}},
    {{kMirrorPad}, 220, {150}},
    {{kVarHandle, kCallOnce, kShape}, 150},
};

constexpr CpuPrice kDetectionCpuPrice = {{}, 10'000, {400, 0, 24}};  // For each box, and for each score.
constexpr CpuPrice kUnknownCpuPrice = {{}, 500, {50}};

// Tensors in use have under 2^29 elements, so the product of two counts needs no care. Longer ones do.
int64_t CappedCpuProduct(int64_t a, int64_t b) { return b > 0 && a > kMaxCpuCycles / b ? kMaxCpuCycles : a * b; }

// A scalar stands in for one that is left out.
Shape CpuInputShape(const Operands& call, size_t slot) { return call.has(slot) ? call.shape(slot) : Shape(); }

CpuLoops CountCpuLoops(const Operands& call, const Shape& data) {
  const auto depth = [](const Shape& shape) { return shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1); };
  const Shape result = call.op.outputs.empty() ? Shape() : call.out().shape;
  const Shape second = CpuInputShape(call, 1);  // Weights, indices or a variable's new value.
  const int64_t weights = Product(second);
  const int64_t filters = second.empty() ? 1 : std::max<int64_t>(second[0], 1);
  const int64_t n = Product(result);
  const auto before_axis = [&](const Shape& shape) {
    const int64_t axis = call.options.axis + (call.options.axis < 0 ? std::ssize(shape) : 0);
    return Product(std::span(shape).first(std::clamp<int64_t>(axis, 0, std::ssize(shape))));
  };
  CpuLoops all;
  for (int output : call.op.outputs) {
    const Tensor& tensor = call.subgraph.tensors[output];
    all.elements += tensor.ElementCount();
    all.rows += tensor.ElementCount() / depth(tensor.shape);
    all.steps += tensor.ByteSize() / 2;
  }
  switch (call.op.code) {
    case kConv2d:
      return {n, n * (weights / filters / depth(second)), n * (weights / filters)};
    case kDepthwiseConv2d:
      return {n, 0, n * (weights / depth(second))};
    case kTransposeConv:
      return {n, Product(data) * (weights / depth(second) / filters), Product(data) * (weights / depth(second))};
    case kFullyConnected:
      return {n, 0, n * depth(second)};
    case kBatchMatmul:  // It transposes its second operand first.
      return {n, weights, n * (call.options.adj_x && data.size() > 1 ? data.end()[-2] : depth(data))};
    case kSvdf:
      return {n, 0, n / depth(result) * (weights + Product(CpuInputShape(call, 2)))};
    case kUnidirectionalSequenceLstm:
      return {n, all.rows, 4 * n * (depth(data) + depth(result))};
    case kAveragePool2d:
    case kMaxPool2d:
    case kL2Pool2d: {
      const int64_t window = int64_t{call.options.filter_h} * call.options.filter_w;
      return {n, 0, n * std::clamp<int64_t>(window, 0, Product(data) / depth(data))};
    }
    case kMean:  // Only the float mean of whole images avoids working out an index on every axis for each element.
      if (call.has(0) && call.in(0).type == TensorType::kFloat32 && result.size() == 4 && result[1] * result[2] == 1) {
        return {n, 0, Product(data)};
      }
      [[fallthrough]];
    case kSum:
    case kReduceMax:
    case kReduceMin:
    case kReduceAll:
    case kArgMax:
    case kArgMin:
      return {n, Product(data) * std::ssize(data), Product(data)};
    case kConcatenation:
      return {n, CappedCpuProduct(before_axis(result), std::ssize(call.op.inputs)), all.steps};
    case kGather:
      return {n, before_axis(data) * weights, all.steps};
    case kAssignVariable:
      return {0, 0, call.has(1) ? call.in(1).ByteSize() / 2 : 0};
    default:
      return all;
  }
}

}  // namespace

int64_t EstimateCpuCycles(const Subgraph& subgraph, const Operator& op) {
  const Operands call = {subgraph, op};
  const size_t slot = op.code == kTransposeConv ? 2 : 0;
  const Shape data = CpuInputShape(call, slot);
  CpuLoops loops = CountCpuLoops(call, data);
  const CpuPrice* price = std::ranges::find_if(kCpuPrices, [&](const CpuPrice& p) { return p.kinds.Has(op.code); });
  if (op.code == kCustom && op.custom_code == "TFLite_Detection_PostProcess") {
    price = &kDetectionCpuPrice;
    loops = {Product(data) / 4, 0, Product(CpuInputShape(call, 1))};
  } else if (price == std::end(kCpuPrices)) {
    price = &kUnknownCpuPrice;
    loops.elements = std::max(loops.elements, Product(data));
  }
  const TensorType type = call.has(slot) ? call.in(slot).type : TensorType::kFloat32;
  const bool narrow = type == TensorType::kInt8 || type == TensorType::kUint8;
  const CpuLoops& each = narrow ? price->int8 : type == TensorType::kInt16 ? price->int16 : price->plain;
  return std::min(kMaxCpuCycles, price->call + CappedCpuProduct(loops.elements, each.elements) +
                                     CappedCpuProduct(loops.rows, each.rows) +
                                     CappedCpuProduct(loops.steps, each.steps));
}

}  // namespace markeb::tflite
