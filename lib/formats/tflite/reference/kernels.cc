#include "formats/tflite/reference/kernels.h"

#include "formats/tflite/file/options.h"
#include "formats/tflite/file/shapes.h"
#include "formats/tflite/reference/call.h"

namespace markeb::reference {
namespace {

using Kernel = Output (*)(const Call&);

// Null for the operators that at most move elements.
Kernel FindKernel(Builtin code) {
  using enum Builtin;
  // clang-format off
  switch (code) {
    case kConv2d: case kDepthwiseConv2d: case kTransposeConv: case kFullyConnected: return Convolution;
    case kBatchMatmul: return BatchMatmul;
    case kAveragePool2d: case kMaxPool2d: return Pool;
    case kResizeBilinear: return ResizeBilinear;
    case kResizeNearestNeighbor: return ResizeNearest;
    case kAdd: case kSub: case kMul: case kDiv: case kFloorDiv: case kFloorMod: case kMaximum: case kMinimum:
    case kSquaredDifference: case kPrelu: case kPow: return Arithmetic;
    case kEqual: case kNotEqual: case kLess: case kLessEqual: case kGreater: case kGreaterEqual: return Compare;
    case kLogicalAnd: case kLogicalOr: case kLogicalNot: return Logic;
    case kSelect: case kSelectV2: return Select;
    case kEmbeddingLookup: return EmbeddingLookup;
    case kScatterNd: return ScatterNd;
    case kConcatenation: return Concatenation;
    case kQuantize: return Quantize;
    case kDequantize: return Dequantize;
    case kRelu: case kRelu6: case kReluN1To1: case kRelu0To1: case kLeakyRelu: case kElu: case kGelu: case kHardSwish:
    case kTanh: case kLogistic: case kExp: case kLog: case kSqrt: case kRsqrt: case kSquare: case kSin: case kCos:
    case kAbs: case kNeg: case kSign: case kFloor: case kCeil: case kRound: return Function;
    case kSoftmax: return Softmax;
    case kL2Normalization: return L2Normalization;
    case kMean: case kSum: case kReduceProd: case kReduceMax: case kReduceMin: case kReduceAny: case kReduceAll:
      return Reduce;
    case kArgMax: case kArgMin: return ArgExtreme;
    case kCumsum: return Cumsum;
    case kUnidirectionalSequenceLstm: return Lstm;
    case kSvdf: return Svdf;
    case kShape: case kRank: case kRange: case kCast: return PlainArithmetic;
    default: return nullptr;
  }
  // clang-format on
}

// A subgraph of the operator alone, in which every input is a constant.
StatusOr<tflite::Subgraph> BindInputs(const tflite::Subgraph& subgraph, tflite::Operator op,
                                      std::span<const ByteSpan> inputs) {
  tflite::Subgraph bound;
  const auto add = [&](int& index) -> Tensor& {
    bound.tensors.push_back(subgraph.tensors[index]);
    index = static_cast<int>(bound.tensors.size()) - 1;
    return bound.tensors.back();
  };
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (op.inputs[slot] == tflite::kNoTensor) continue;
    Tensor& tensor = add(op.inputs[slot]);
    if (tensor.is_sparse || BitsOf(tensor.type) == 0 || std::ssize(inputs[slot]) != tensor.ByteSize()) {
      return Unsupported("tensor '%s' is not a dense array", tensor.name);
    }
    tensor.data = inputs[slot];
    tensor.is_constant = true;
    tensor.is_dynamic = false;
  }
  for (int& output : op.outputs) add(output);
  op.intermediates.clear();
  bound.operators.push_back(std::move(op));
  return bound;
}

// With the values known, this checks the shapes that the reader had to trust.
Status CheckBoundShapes(const tflite::Subgraph& bound) {
  const tflite::Operator& op = bound.operators[0];
  const StatusOr<tflite::InferredShapes> inferred = InferShapesAtRunTime(bound, op);
  if (!inferred.ok()) return InvalidArgument("%s", MessageOf(inferred.status()));
  if (inferred->shapes.empty()) return Unsupported("there is no kernel for %s", op.Name());
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    const Shape& stored = bound.tensors[op.outputs[slot]].shape;
    if (inferred->shapes[slot] == stored) continue;
    return Unsupported("its result has shape %s at run time, not %s", ShapeText(inferred->shapes[slot]),
                       ShapeText(stored));
  }
  return OkStatus();
}

bool HasElements(const tflite::Subgraph& subgraph, int tensor) {
  return tensor == tflite::kNoTensor || subgraph.tensors[tensor].ElementCount() > 0;
}

// Whether the kernel can make a result out of an input that is empty.
bool TakesEmptyInputs(Kernel kernel) {
  return kernel == nullptr || kernel == Concatenation || kernel == Reduce || kernel == ScatterNd ||
         kernel == PlainArithmetic;
}

}  // namespace

StatusOr<std::vector<Shape>> ResultShapes(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                                          std::span<const ByteSpan> inputs) {
  const StatusOr<tflite::Subgraph> bound = BindInputs(subgraph, op, inputs);
  if (!bound.ok()) return std::vector<Shape>();
  StatusOr<tflite::InferredShapes> inferred = InferShapesAtRunTime(*bound, bound->operators[0]);
  if (!inferred.ok()) return InvalidArgument("%s", MessageOf(inferred.status()));
  return std::move(inferred->shapes);
}

StatusOr<std::vector<Bytes>> FoldConstants(const tflite::Operands& operands) {
  if (const Kernel kernel = FindKernel(operands.op.code);
      kernel == Logic ||
      (kernel == Compare && (operands.in(0).type == TensorType::kInt32 || operands.in(0).type == TensorType::kInt64))) {
    std::vector<ByteSpan> inputs(operands.op.inputs.size());
    for (size_t slot = 0; slot < inputs.size(); ++slot) inputs[slot] = operands.in(slot).data;
    MARKEB_ASSIGN_OR_RETURN(KernelResult result, RunKernel(operands.subgraph, operands.op, inputs));
    return std::move(result.outputs);
  }
  bool overflowed = false;
  Output result = ComputeUnquantised(operands, overflowed);
  if (!result.ok()) return Move(operands);
  return std::vector<Bytes>{*std::move(result)};
}

bool IsElementwise(Builtin code) {
  const Kernel kernel = FindKernel(code);
  return kernel == Arithmetic || kernel == Function || kernel == Quantize;
}

StatusOr<KernelResult> RunKernel(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                                 std::span<const ByteSpan> inputs, const KernelOptions& options,
                                 const Context& context) {
  MARKEB_RETURN_IF_ERROR(tflite::CheckOptionsAreKnown(op));
  MARKEB_ASSIGN_OR_RETURN(const tflite::Subgraph bound, BindInputs(subgraph, op, inputs));
  MARKEB_RETURN_IF_ERROR(CheckBoundShapes(bound));
  KernelResult result;
  const Call call{{bound, bound.operators[0]}, options, context, result};
  const Kernel kernel = FindKernel(op.code);
  const auto has_elements = [&](int tensor) { return HasElements(subgraph, tensor); };
  if (std::ranges::none_of(op.outputs, has_elements)) {
    result.outputs.resize(op.outputs.size());
  } else if (!std::ranges::all_of(op.inputs, has_elements) && !TakesEmptyInputs(kernel)) {
    return Unsupported("there is no kernel for %s of an empty tensor", op.Name());
  } else if (kernel != nullptr) {
    MARKEB_ASSIGN_OR_RETURN(result.outputs.emplace_back(), kernel(call));
  } else {
    StatusOr<std::vector<Bytes>> moved = Move(call);
    if (moved.status().code() == error::kUnsupported) return NoKernel(call);
    MARKEB_ASSIGN_OR_RETURN(result.outputs, std::move(moved));
  }
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    if (slot >= result.outputs.size() || std::ssize(result.outputs[slot]) != call.out(slot).ByteSize())
      return NoKernel(call);
  }
  return result;
}

}  // namespace markeb::reference
