#include "formats/tflite/import/operators.h"

#include <algorithm>

#include "formats/tflite/file/shapes.h"
#include "formats/tflite/import/catalogue.h"
#include "formats/tflite/import/resources.h"

namespace markeb::tflite {
namespace {

using TypeSet = uint32_t;
constexpr TypeSet Only(TensorType type) { return TypeSet{1} << static_cast<int>(type); }
constexpr TypeSet kI8 = Only(TensorType::kInt8);
constexpr TypeSet kU8 = Only(TensorType::kUint8);
constexpr TypeSet kI16 = Only(TensorType::kInt16);
constexpr TypeSet kI32 = Only(TensorType::kInt32);
constexpr TypeSet kI64 = Only(TensorType::kInt64);
constexpr TypeSet kTruth = Only(TensorType::kBool);
constexpr TypeSet kNarrow = kI8 | kU8 | kI16;
constexpr TypeSet kNumbers = kNarrow | kI32;
constexpr TypeSet kMovable = kNumbers | kTruth;

enum class Scales : uint8_t {
  kIgnored,    // The kernel works on the stored integers.
  kAny,        // 8- and 16-bit data is quantised.
  kSymmetric,  // And 16-bit data has no zero point.
};

constexpr int kAllInputs = -1;

struct Rule {
  Builtin code;
  Status (*import)(Site&);
  TypeSet types;  // Of the data inputs, which all have the same.
  Scales scales = Scales::kIgnored;
  int data_count = 1;
  int first_data = 0;
  TypeSet output_types = 0;  // 0 stands for the type of the data.
};

constexpr Rule kRules[] = {
    {Builtin::kAbs, ImportAbs, kI8 | kI16 | kI32},
    {Builtin::kAdd, ImportAddOrSub, kNumbers, Scales::kSymmetric, 2},
    {Builtin::kArgMax, ImportArgExtreme, kNarrow | kTruth, Scales::kIgnored, 1, 0, kI32 | kI64},
    {Builtin::kArgMin, ImportArgExtreme, kNarrow | kTruth, Scales::kIgnored, 1, 0, kI32 | kI64},
    {Builtin::kAveragePool2d, ImportPool, kNarrow},
    {Builtin::kBatchMatmul, ImportBatchMatMul, kI8 | kI16, Scales::kSymmetric},
    {Builtin::kBatchToSpaceNd, ImportBatchToSpace, kMovable},
    {Builtin::kBroadcastTo, ImportTile, kMovable},
    {Builtin::kCast, ImportCast, kMovable | kI64, Scales::kIgnored, 1, 0, kMovable | kI64},
    {Builtin::kConcatenation, ImportJoin, kMovable, Scales::kIgnored, kAllInputs},
    {Builtin::kConv2d, ImportConvolution, kNarrow, Scales::kSymmetric},
    {Builtin::kDepthToSpace, ImportDepthToSpace, kNumbers},
    {Builtin::kDepthwiseConv2d, ImportConvolution, kNarrow, Scales::kSymmetric},
    {Builtin::kDiv, ImportDiv, kI8 | kU8 | kI32, Scales::kAny, 2},
    {Builtin::kElu, ImportTabulated, kI8, Scales::kAny},
    {Builtin::kEqual, ImportComparison, kMovable, Scales::kIgnored, 2, 0, kTruth},
    {Builtin::kExp, ImportTabulated, kI8 | kI16, Scales::kSymmetric},
    {Builtin::kExpandDims, ImportReshape, kMovable | kI64},
    {Builtin::kFullyConnected, ImportFullyConnected, kNarrow, Scales::kSymmetric, 1, 0, kNarrow},
    {Builtin::kGather, ImportGather, kMovable},
    {Builtin::kGelu, ImportTabulated, kI8 | kU8, Scales::kAny},
    {Builtin::kGreater, ImportComparison, kI8 | kU8 | kI32, Scales::kIgnored, 2, 0, kTruth},
    {Builtin::kGreaterEqual, ImportComparison, kNumbers, Scales::kIgnored, 2, 0, kTruth},
    {Builtin::kHardSwish, ImportHardSwish, kI8 | kU8, Scales::kAny},
    {Builtin::kLeakyRelu, ImportLeakyRelu, kNarrow, Scales::kAny},
    {Builtin::kLess, ImportComparison, kNumbers, Scales::kIgnored, 2, 0, kTruth},
    {Builtin::kLessEqual, ImportComparison, kNumbers, Scales::kIgnored, 2, 0, kTruth},
    {Builtin::kLog, ImportTabulated, kI8 | kI16, Scales::kSymmetric},
    {Builtin::kLogicalAnd, ImportMinOrMax, kTruth, Scales::kIgnored, 2},
    {Builtin::kLogicalNot, ImportLogicalNot, kTruth},
    {Builtin::kLogicalOr, ImportMinOrMax, kTruth, Scales::kIgnored, 2},
    {Builtin::kLogistic, ImportSigmoidCurve, kNarrow, Scales::kSymmetric},
    {Builtin::kMaxPool2d, ImportPool, kNarrow},
    {Builtin::kMaximum, ImportMinOrMax, kNumbers, Scales::kIgnored, 2},
    {Builtin::kMean, ImportMeanOrSum, kNarrow, Scales::kAny},
    {Builtin::kMinimum, ImportMinOrMax, kNumbers, Scales::kIgnored, 2},
    {Builtin::kMirrorPad, ImportMirrorPad, kMovable},
    {Builtin::kMul, ImportMul, kNumbers, Scales::kSymmetric, 2},
    {Builtin::kNeg, ImportNeg, kI8 | kI16 | kI32},
    {Builtin::kNotEqual, ImportComparison, kMovable, Scales::kIgnored, 2, 0, kTruth},
    {Builtin::kPack, ImportJoin, kMovable, Scales::kIgnored, kAllInputs},
    {Builtin::kPad, ImportPad, kMovable},
    {Builtin::kPadv2, ImportPad, kMovable},
    {Builtin::kPrelu, ImportPrelu, kNarrow, Scales::kAny},
    {Builtin::kQuantize, ImportQuantize, kNumbers, Scales::kAny, 1, 0, kNumbers},
    {Builtin::kReduceAll, ImportExtreme, kTruth},
    {Builtin::kReduceAny, ImportExtreme, kTruth},
    {Builtin::kReduceMax, ImportExtreme, kNumbers},
    {Builtin::kReduceMin, ImportExtreme, kNumbers},
    {Builtin::kRelu, ImportRelu, kNarrow, Scales::kSymmetric},
    {Builtin::kRelu0To1, ImportRelu, kNarrow, Scales::kSymmetric},
    {Builtin::kRelu6, ImportRelu, kNarrow, Scales::kSymmetric},
    {Builtin::kReluN1To1, ImportRelu, kNarrow, Scales::kSymmetric},
    {Builtin::kReshape, ImportReshape, kMovable | kI64},
    {Builtin::kResizeBilinear, ImportResizeBilinear, kNarrow},
    {Builtin::kResizeNearestNeighbor, ImportResizeNearest, kNarrow},
    {Builtin::kReverseV2, ImportReverse, kMovable},
    {Builtin::kRsqrt, ImportRsqrt, kI8 | kI16, Scales::kSymmetric},
    {Builtin::kScatterNd, ImportScatter, kMovable, Scales::kIgnored, 1, 1},
    {Builtin::kSelect, ImportSelect, kMovable, Scales::kIgnored, 2, 1},
    {Builtin::kSelectV2, ImportSelect, kMovable, Scales::kIgnored, 2, 1},
    {Builtin::kSlice, ImportSlice, kMovable},
    {Builtin::kSoftmax, ImportSoftmax, kNarrow, Scales::kAny, 1, 0, kNarrow},
    {Builtin::kSpaceToBatchNd, ImportSpaceToBatch, kMovable},
    {Builtin::kSpaceToDepth, ImportSpaceToDepth, kNumbers},
    {Builtin::kSplit, ImportSplit, kMovable, Scales::kIgnored, 1, 1},
    {Builtin::kSplitV, ImportSplit, kMovable},
    {Builtin::kSqrt, ImportSqrt, kI8, Scales::kAny},
    {Builtin::kSquaredDifference, ImportSquaredDifference, kI8 | kI16 | kI32, Scales::kSymmetric, 2},
    {Builtin::kSqueeze, ImportReshape, kMovable | kI64},
    {Builtin::kStridedSlice, ImportSlice, kMovable},
    {Builtin::kSub, ImportAddOrSub, kNumbers, Scales::kSymmetric, 2},
    {Builtin::kSum, ImportMeanOrSum, kNumbers, Scales::kAny},
    {Builtin::kTanh, ImportSigmoidCurve, kNarrow, Scales::kSymmetric},
    {Builtin::kTile, ImportTile, kMovable},
    {Builtin::kTranspose, ImportTranspose, kMovable},
    {Builtin::kTransposeConv, ImportTransposeConv, kNarrow, Scales::kSymmetric, 1, 2},
    {Builtin::kUnidirectionalSequenceLstm, ImportLstm, kI8 | kI16, Scales::kSymmetric},
    {Builtin::kUnpack, ImportSplit, kMovable},
};

const Rule* FindRule(Builtin code) {
  const Rule* rule = std::find_if(std::begin(kRules), std::end(kRules), [&](const Rule& r) { return r.code == code; });
  return rule == std::end(kRules) ? nullptr : rule;
}

bool InSet(TypeSet types, TensorType type) {
  return type >= TensorType::kFloat32 && type <= TensorType::kInt4 && (types & Only(type)) != 0;
}

std::string TypeList(TypeSet types) {
  std::string text;
  for (TensorType type : {TensorType::kInt8, TensorType::kUint8, TensorType::kInt16, TensorType::kInt32,
                          TensorType::kInt64, TensorType::kBool}) {
    if (InSet(types, type)) text += (text.empty() ? "" : " or ") + NameOf(type);
  }
  return text;
}

Status RefuseKind(const Subgraph& subgraph, const Operator& op) {
  if (op.code == Builtin::kCustom) return Unsupported("it is a custom operator; build it from built-in ones");
  if (op.code == Builtin::kDequantize) {
    return Unsupported("its result is floating point; convert the model with integer outputs and integer operators");
  }
  if (HasSideEffects(subgraph, op)) {
    return Unsupported("control flow and resources belong to the CPU; unroll it, or pass state as inputs and outputs");
  }
  return Unsupported("%s has no exact form on the NPU; replace it by operators that do", op.Name());
}

Status CheckStorage(const Tensor& tensor, bool may_be_variable) {
  if (tensor.ElementCount() == 0) return Unsupported("tensor '%s' is empty; remove it from the model", tensor.name);
  if (tensor.is_dynamic) {
    return Unsupported("the shape of tensor '%s' depends on run-time values; export the model with fixed shapes",
                       tensor.name);
  }
  if (tensor.is_sparse) return Unsupported("tensor '%s' is stored sparse; convert without sparsity", tensor.name);
  if (tensor.is_variable && !may_be_variable) {
    return Unsupported("tensor '%s' is a variable; pass the state as an input and an output", tensor.name);
  }
  return OkStatus();
}

Status CheckData(const Tensor& tensor, TypeSet types, Scales scales) {
  if (!InSet(types, tensor.type)) {
    return Unsupported("tensor '%s' is %s and must be %s; convert the model with full integer quantisation",
                       tensor.name, NameOf(tensor.type), TypeList(types));
  }
  if (scales == Scales::kIgnored || !InSet(kNarrow, tensor.type)) return OkStatus();
  MARKEB_RETURN_IF_ERROR(CheckQuantized(tensor));
  return scales == Scales::kSymmetric ? CheckSymmetricInt16(tensor) : OkStatus();
}

// The functions index by the shapes, so these must be the ones that the inputs imply.
Status CheckShapes(const Subgraph& subgraph, const Operator& op) {
  const StatusOr<InferredShapes> inferred = InferShapes(subgraph, op);
  if (!inferred.ok()) return Unsupported("%s", MessageOf(inferred.status()));
  bool agree = inferred->kind == InferredShapes::Kind::kInferred && inferred->shapes.size() == op.outputs.size();
  for (size_t i = 0; agree && i < op.outputs.size(); ++i) {
    agree = inferred->shapes[i] == subgraph.tensors[op.outputs[i]].shape;
  }
  // A reshape moves no data, so any target of the right size is the same to the NPU.
  if (agree || FindRule(op.code)->import == ImportReshape) return OkStatus();
  return Unsupported("its output shape does not follow from constants; export the model with fixed parameters");
}

}  // namespace

std::vector<ImportableOperator> ImportableOperators() {
  std::vector<ImportableOperator> operators;
  for (const Rule& rule : kRules) operators.push_back({NameOf(rule.code), TypeList(rule.types)});
  return operators;
}

Status CheckOperator(const Subgraph& subgraph, const Operator& op) {
  const Rule* rule = FindRule(op.code);
  if (rule == nullptr) return RefuseKind(subgraph, op);
  const size_t data_end = rule->data_count == kAllInputs ? op.inputs.size() : rule->first_data + rule->data_count;
  bool complete = data_end > 0 && !op.outputs.empty();
  for (size_t slot = 0; slot < data_end; ++slot) complete = complete && op.input(slot) != kNoTensor;
  for (int tensor : op.outputs) complete = complete && tensor != kNoTensor;
  if (!complete) return Unsupported("it lacks an input or an output; convert the model again");

  for (int tensor : op.inputs) {
    if (tensor == kNoTensor) continue;
    MARKEB_RETURN_IF_ERROR(CheckStorage(subgraph.tensors[tensor], rule->import == ImportLstm));
  }
  const TensorType type = subgraph.tensors[op.inputs[rule->first_data]].type;
  for (size_t slot = rule->first_data; slot < data_end; ++slot) {
    const TypeSet types = slot == rule->first_data ? rule->types : Only(type);
    MARKEB_RETURN_IF_ERROR(CheckData(subgraph.tensors[op.inputs[slot]], types, rule->scales));
  }
  for (int tensor : op.outputs) {
    MARKEB_RETURN_IF_ERROR(CheckStorage(subgraph.tensors[tensor], false));
    const TypeSet types = rule->output_types != 0 ? rule->output_types : Only(type);
    MARKEB_RETURN_IF_ERROR(CheckData(subgraph.tensors[tensor], types, rule->scales));
  }
  return CheckShapes(subgraph, op);
}

Status ImportOperator(Site& site) {
  if (IsStateAccess(site.subgraph, site.op)) return ImportStateAccess(site);
  MARKEB_RETURN_IF_ERROR(CheckOperator(site.subgraph, site.op));
  return FindRule(site.op.code)->import(site);
}

}  // namespace markeb::tflite
