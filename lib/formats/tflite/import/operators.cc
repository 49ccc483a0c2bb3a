#include "formats/tflite/import/operators.h"

#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/file/shapes.h"
#include "formats/tflite/import/resources.h"

namespace markeb::tflite {
namespace {

using Importer = Status (*)(PartBuilder&);

Importer ImporterOf(Builtin code) {
  using enum Builtin;
  // clang-format off
  switch (code) {
    case kConv2d: case kDepthwiseConv2d: return ImportConvolution;
    case kTransposeConv: return ImportTransposeConv;
    case kAveragePool2d: case kMaxPool2d: return ImportPool;
    case kFullyConnected: return ImportFullyConnected;
    case kBatchMatmul: return ImportBatchMatMul;
    case kAdd: case kSub: return ImportAddOrSub;
    case kMul: return ImportMul;
    case kDiv: return ImportDiv;
    case kLogicalAnd: case kLogicalOr: case kMaximum: case kMinimum: return ImportMinOrMax;
    case kSquaredDifference: return ImportSquaredDifference;
    case kEqual: case kGreater: case kGreaterEqual: case kLess: case kLessEqual: case kNotEqual:
      return ImportComparison;
    case kLogicalNot: return ImportLogicalNot;
    case kSelect: case kSelectV2: return ImportSelect;
    case kCast: return ImportCast;
    case kQuantize: return ImportQuantize;
    case kRelu: case kRelu0To1: case kRelu6: case kReluN1To1: return ImportRelu;
    case kLeakyRelu: return ImportLeakyRelu;
    case kPrelu: return ImportPrelu;
    case kAbs: return ImportAbs;
    case kNeg: return ImportNeg;
    case kLogistic: case kTanh: return ImportSigmoidCurve;
    case kHardSwish: return ImportHardSwish;
    case kRsqrt: return ImportRsqrt;
    case kSqrt: return ImportSqrt;
    case kElu: case kExp: case kGelu: case kLog: return ImportTabulated;
    case kMean: case kSum: return ImportMeanOrSum;
    case kReduceAll: case kReduceAny: case kReduceMax: case kReduceMin: return ImportExtreme;
    case kArgMax: case kArgMin: return ImportArgExtreme;
    case kSoftmax: return ImportSoftmax;
    case kUnidirectionalSequenceLstm: return ImportLstm;
    case kResizeBilinear: return ImportResizeBilinear;
    case kResizeNearestNeighbor: return ImportResizeNearest;
    case kExpandDims: case kReshape: case kSqueeze: return ImportReshape;
    case kSlice: case kStridedSlice: return ImportSlice;
    case kSplit: case kSplitV: case kUnpack: return ImportSplit;
    case kConcatenation: case kPack: return ImportJoin;
    case kPad: case kPadv2: return ImportPad;
    case kMirrorPad: return ImportMirrorPad;
    case kBroadcastTo: case kTile: return ImportTile;
    case kTranspose: return ImportTranspose;
    case kReverseV2: return ImportReverse;
    case kGather: return ImportGather;
    case kGatherNd: return ImportGatherNd;
    case kEmbeddingLookup: return ImportEmbeddingLookup;
    case kScatterNd: return ImportScatter;
    case kDepthToSpace: return ImportDepthToSpace;
    case kSpaceToDepth: return ImportSpaceToDepth;
    case kSpaceToBatchNd: return ImportSpaceToBatch;
    case kBatchToSpaceNd: return ImportBatchToSpace;
    default: return nullptr;
  }
  // clang-format on
}

std::string TypeList(const TypeSet& types) {
  std::string text;
  for (TensorType type : {TensorType::kInt8, TensorType::kUint8, TensorType::kInt16, TensorType::kInt32,
                          TensorType::kInt64, TensorType::kBool}) {
    if (types.Has(type)) text += (text.empty() ? "" : " or ") + NameOf(type);
  }
  return text;
}

Status RefuseKind(const Subgraph& subgraph, const Operator& op) {
  if (op.code == Builtin::kCustom && IsFlex(op.custom_code))
    return Unsupported("it is %s", ExplainFlex(op.custom_code));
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

Status CheckData(const Tensor& tensor, const TypeSet& types, Scales scales) {
  if (tensor.type == TensorType::kInt64 && types.Has(TensorType::kInt32) && !types.Has(tensor.type)) {
    return Unsupported("tensor '%s' is int64, and its values may pass the NPU's 32 bits; give the model int32 there",
                       tensor.name);
  }
  if (!types.Has(tensor.type)) {
    return Unsupported("tensor '%s' is %s and must be %s; %s", tensor.name, NameOf(tensor.type), TypeList(types),
                       TypeSet{TensorType::kFloat16, TensorType::kFloat32, TensorType::kFloat64}.Has(tensor.type)
                           ? "convert the model with full integer quantisation"
                           : "give the operator such data, or replace it by others");
  }
  constexpr TypeSet kQuantized = {TensorType::kInt8, TensorType::kUint8, TensorType::kInt16};
  if (scales == Scales::kIgnored || !kQuantized.Has(tensor.type)) return OkStatus();
  MARKEB_RETURN_IF_ERROR(CheckQuantized(tensor));
  return scales == Scales::kSymmetric ? CheckSymmetricInt16(tensor) : OkStatus();
}

// The importers index by the shapes, so these must be the ones that the inputs imply.
Status CheckShapes(const Subgraph& subgraph, const Operator& op) {
  const StatusOr<InferredShapes> inferred = InferShapes(subgraph, op);
  if (!inferred.ok()) return Unsupported("%s", MessageOf(inferred.status()));
  bool agree = inferred->kind == InferredShapes::Kind::kInferred && inferred->shapes.size() == op.outputs.size();
  for (size_t i = 0; agree && i < op.outputs.size(); ++i) {
    agree = inferred->shapes[i] == subgraph.tensors[op.outputs[i]].shape;
  }
  // A reshape moves no data, so any target of the right size is the same to the NPU.
  if (agree || ImporterOf(op.code) == ImportReshape) return OkStatus();
  return Unsupported("its output shape does not follow from constants; export the model with fixed parameters");
}

}  // namespace

std::string ExplainFlex(const std::string& custom_code) {
  return safe::StrFormat(
      "a Flex operator, for which the converter has kept TensorFlow's own %s; %s, and take "
      "tf.lite.OpsSet.SELECT_TF_OPS "
      "out of converter.target_spec.supported_ops",
      custom_code.substr(4),
      custom_code.starts_with("FlexTensorList")
          ? "give the model a fixed batch, as in keras.Input(shape, batch_size=1), leave "
            "converter._experimental_lower_tensor_list_ops on"
          : "build it from built-in operators");
}

std::vector<ImportableOperator> ImportableOperators() {
  std::vector<ImportableOperator> operators;
  for (const OperatorRow& row : OperatorRows()) {
    if (!row.importer.data.empty()) operators.push_back({NameOf(row.code), TypeList(row.importer.data)});
  }
  return operators;
}

Status CheckOperator(const Subgraph& subgraph, const Operator& op) {
  if (ImporterOf(op.code) == nullptr) return RefuseKind(subgraph, op);
  const Slots& slots = RowOf(op.code).slots;
  const ImporterLimits& limits = RowOf(op.code).importer;
  const size_t data_end = slots.data_count == kAnyCount ? op.inputs.size() : slots.first_data + slots.data_count;
  for (int tensor : op.inputs) {
    if (tensor == kNoTensor) continue;
    MARKEB_RETURN_IF_ERROR(CheckStorage(subgraph.tensors[tensor], ImporterOf(op.code) == ImportLstm));
  }
  const TensorType type = subgraph.tensors[op.inputs[slots.first_data]].type;
  for (size_t slot = slots.first_data; slot < data_end; ++slot) {
    const TypeSet types = slot == slots.first_data ? limits.data : TypeSet{type};
    MARKEB_RETURN_IF_ERROR(CheckData(subgraph.tensors[op.inputs[slot]], types, limits.scales));
  }
  for (int tensor : op.outputs) {
    MARKEB_RETURN_IF_ERROR(CheckStorage(subgraph.tensors[tensor], false));
    const TypeSet types = limits.results.empty() ? TypeSet{type} : limits.results;
    MARKEB_RETURN_IF_ERROR(CheckData(subgraph.tensors[tensor], types, limits.scales));
  }
  return CheckShapes(subgraph, op);
}

Status ImportOperator(PartBuilder& part) {
  if (IsStateAccess(part.subgraph, part.op)) return ImportStateAccess(part);
  MARKEB_RETURN_IF_ERROR(CheckOperator(part.subgraph, part.op));
  return ImporterOf(part.op.code)(part);
}

}  // namespace markeb::tflite
