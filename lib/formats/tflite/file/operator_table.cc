#include "formats/tflite/file/operator_table.h"

#include <algorithm>

#include "formats/tflite/file/option_fields.h"
#include "formats/tflite/file/schema.h"
#include "formats/tflite/file/shape_rules.h"

namespace markeb::tflite {
namespace {

constexpr Slots kUnary = {.required = 1, .most = 1};
constexpr Slots kBinary = {.required = 2, .most = 2, .data_count = 2};
constexpr Slots kSelection = {.required = 3, .most = 3, .first_data = 1, .data_count = 2};
constexpr Slots kVariadic = {.required = 1, .most = kAnyCount, .data_count = kAnyCount};

template <typename Table>
constexpr OptionsTable kTakes = {static_cast<uint8_t>(fb::FirstOptionsTraits<Table>::enum_value),
                                 ReadOptionFields<Table>};
template <typename Table>
constexpr OptionsTable kNeeds = {kTakes<Table>.type, kTakes<Table>.read, /*required=*/true};

constexpr TypeSet kF32 = {TensorType::kFloat32};
constexpr TypeSet kI8 = {TensorType::kInt8};
constexpr TypeSet kU8 = {TensorType::kUint8};
constexpr TypeSet kI16 = {TensorType::kInt16};
constexpr TypeSet kI32 = {TensorType::kInt32};
constexpr TypeSet kU32 = {TensorType::kUint32};
constexpr TypeSet kI64 = {TensorType::kInt64};
constexpr TypeSet kTruth = {TensorType::kBool};
constexpr TypeSet kNarrow = kI8 | kU8 | kI16;
constexpr TypeSet kNumbers = kNarrow | kI32;
constexpr TypeSet kMovable = kNumbers | kTruth;
// Most of TFLite Micro's kernels take float32, and signed integers up to some width.
constexpr TypeSet kUpTo8 = kF32 | kI8;
constexpr TypeSet kUpTo16 = kUpTo8 | kI16;
constexpr TypeSet kUpTo32 = kUpTo16 | kI32;

using enum Builtin;
using enum Scales;

// clang-format off
constexpr OperatorRow kOperatorRows[] = {
    // Code, slots, shape rule, options, what the importer takes, what TFLite Micro takes.
    {kAbs, kUnary, SameShape, {}, {kI8 | kI16 | kI32}, {kUpTo16}},
    {kAdd, kBinary, ElementwiseShape, kTakes<fb::Add>, {kNumbers, kSymmetric}, {kUpTo32}},
    {kAddN, kVariadic, ElementwiseShape, {}, {}, {kUpTo8}},
    {kArgMax, {2, 2}, ArgShape, {}, {kNarrow | kTruth, kIgnored, kI32 | kI64}, {kUpTo8}},
    {kArgMin, {2, 2}, ArgShape, {}, {kNarrow | kTruth, kIgnored, kI32 | kI64}, {kUpTo8}},
    {kAtan2, kBinary, ElementwiseShape},
    {kAveragePool2d, kUnary, PoolShape, kNeeds<fb::Pool>, {kNarrow}, {kUpTo16}},
    {kBatchMatmul, {2, 2}, BatchMatmulShape, kTakes<fb::BatchMatmul>, {kI8 | kI16, kSymmetric}, {kUpTo16, 5}},
    {kBatchToSpaceNd, {3, 3}, BatchBlockShape, {}, {kMovable}, {kUpTo8}},
    {kBitwiseXor, kBinary, ElementwiseShape},
    {kBroadcastTo, {2, 2}, BroadcastToShape, {}, {kMovable}, {kMicroTypes, 5}},
    {kCast, kUnary, SameShape, {}, {kMovable | kI64, kIgnored, kMovable | kI64}, {kUpTo32 | kU32 | kTruth}},
    {kCeil, kUnary, SameShape, {}, {}, {kF32}},
    {kConcatenation, kVariadic, ConcatShape, kTakes<fb::Concatenation>, {kMovable}, {kUpTo32 | kI64 | kTruth, 6}},
    {kConv2d, {2, 3}, ConvShape, kNeeds<fb::Conv>, {kNarrow, kSymmetric}, {kUpTo16}},
    {kCos, kUnary, SameShape, {}, {}, {kF32}},
    {kCumsum, {2, 2}, CumsumShape, kTakes<fb::Cumsum>, {}, {kUpTo8}},
    {kDensify, kUnary, SameShape},
    {kDepthToSpace, kUnary, DepthBlockShape, kNeeds<fb::DepthToSpace>, {kNumbers}, {kUpTo8}},
    {kDepthwiseConv2d, {2, 3}, ConvShape, kNeeds<fb::Depthwise>, {kNarrow, kSymmetric}, {kUpTo16}},
    {kDequantize, kUnary, SameShape, {}, {}, {kI8 | kU8 | kI16}},
    {kDiv, kBinary, ElementwiseShape, kTakes<fb::Div>, {kI8 | kU8 | kI32, kRequired}, {kUpTo8 | kI32}},
    {kElu, kUnary, SameShape, {}, {kI8, kRequired}, {kUpTo8}},
    {kEmbeddingLookup, {.required = 2, .most = 2, .first_data = 1}, EmbeddingShape, {}, {kMovable}, {kUpTo8}},
    {kEqual, kBinary, ElementwiseShape, {}, {kMovable, kIgnored, kTruth}, {kUpTo8 | kI32 | kI64 | kTruth}},
    {kExp, kUnary, SameShape, {}, {kI8 | kI16, kSymmetric}, {kF32}},
    {kExpandDims, {2, 2}, ExpandDimsShape, {}, {kMovable | kI64}, {kUpTo16}},
    {kFakeQuant, kUnary, SameShape},
    {kFill, {.required = 2, .most = 2, .first_data = 1}, FillShape, {}, {}, {kUpTo8 | kI32}},
    {kFloor, kUnary, SameShape, {}, {}, {kF32}},
    {kFloorDiv, kBinary, ElementwiseShape, {}, {}, {kF32}},
    {kFloorMod, kBinary, ElementwiseShape, {}, {}, {kF32}},
    {kFullyConnected, {.required = 2, .most = 3, .many_outputs = true}, FullyConnectedShape, kTakes<fb::FullyConnected>,
     {kNarrow, kSymmetric, kNarrow}, {kUpTo16}},
    {kGather, {2, 2}, GatherShape, kTakes<fb::Gather>, {kMovable}, {kUpTo8}},
    {kGatherNd, {2, 2}, GatherNdShape, {}, {kMovable}, {kUpTo8}},
    {kGelu, kUnary, SameShape, kTakes<fb::Gelu>, {kI8 | kU8, kRequired}},
    {kGreater, kBinary, ElementwiseShape, {}, {kI8 | kU8 | kI32, kIgnored, kTruth}, {kUpTo32 | kI64}},
    {kGreaterEqual, kBinary, ElementwiseShape, {}, {kNumbers, kIgnored, kTruth}, {kUpTo8 | kI32 | kI64}},
    {kHardSwish, kUnary, SameShape, {}, {kI8 | kU8, kRequired}, {kUpTo8}},
    {kL2Normalization, kUnary, RowwiseShape, kTakes<fb::L2Norm>, {}, {kUpTo8, 4}},
    {kL2Pool2d, kUnary, PoolShape, kNeeds<fb::Pool>, {}, {kF32}},
    {kLeakyRelu, kUnary, SameShape, kTakes<fb::LeakyRelu>, {kNarrow, kRequired}, {kUpTo16}},
    {kLess, kBinary, ElementwiseShape, {}, {kNumbers, kIgnored, kTruth}, {kUpTo8 | kI32 | kI64}},
    {kLessEqual, kBinary, ElementwiseShape, {}, {kNumbers, kIgnored, kTruth}, {kUpTo8 | kI32 | kI64}},
    {kLocalResponseNormalization, kUnary, SameShape},
    {kLog, kUnary, SameShape, {}, {kI8 | kI16, kSymmetric}, {kF32}},
    {kLogSoftmax, kUnary, RowwiseShape, {}, {}, {kUpTo8}},
    {kLogicalAnd, kBinary, ElementwiseShape, {}, {kTruth}, {kMicroTypes}},
    {kLogicalNot, kUnary, SameShape, {}, {kTruth}, {kTruth}},
    {kLogicalOr, kBinary, ElementwiseShape, {}, {kTruth}, {kMicroTypes}},
    {kLogistic, kUnary, SameShape, {}, {kNarrow, kSymmetric}, {kUpTo16}},
    {kMaxPool2d, kUnary, PoolShape, kNeeds<fb::Pool>, {kNarrow}, {kUpTo16}},
    {kMaximum, kBinary, ElementwiseShape, {}, {kNumbers}, {kUpTo32 | kI64}},
    {kMean, {2, 2}, ReducedShape, kTakes<fb::Reduce>, {kNarrow, kRequired}, {kUpTo16}},
    {kMinimum, kBinary, ElementwiseShape, {}, {kNumbers}, {kUpTo32 | kI64}},
    {kMirrorPad, {2, 2}, PadShape, kTakes<fb::MirrorPad>, {kMovable}, {kUpTo8}},
    {kMul, kBinary, ElementwiseShape, kTakes<fb::Mul>, {kNumbers, kSymmetric}, {kUpTo32}},
    {kNeg, kUnary, SameShape, {}, {kI8 | kI16 | kI32}, {kF32}},
    {kNotEqual, kBinary, ElementwiseShape, {}, {kMovable, kIgnored, kTruth}, {kUpTo8 | kI32 | kI64 | kTruth}},
    {kPack, kVariadic, PackShape, kNeeds<fb::Pack>, {kMovable}, {kUpTo32 | kI64}},
    {kPad, {2, 3}, PadShape, {}, {kMovable}, {kUpTo32, 5}},
    {kPadv2, {2, 3}, PadShape, {}, {kMovable}, {kUpTo32, 5}},
    {kPow, kBinary, ElementwiseShape},
    {kPrelu, {2, 2}, ElementwiseShape, {}, {kNarrow, kRequired}, {kUpTo16}},
    {kQuantize, kUnary, SameShape, {}, {kNumbers, kRequired, kNumbers}, {kUpTo32 | kU8}},
    {kRange, {3, 3}, RangeShape},
    {kRank, kUnary, ScalarShape},
    {kReduceAll, {2, 2}, ReducedShape, kTakes<fb::Reduce>, {kTruth}, {kTruth}},
    {kReduceAny, {2, 2}, ReducedShape, kTakes<fb::Reduce>, {kTruth}},
    {kReduceMax, {2, 2}, ReducedShape, kTakes<fb::Reduce>, {kNumbers}, {kUpTo8}},
    {kReduceMin, {2, 2}, ReducedShape, kTakes<fb::Reduce>, {kNumbers}, {kUpTo8}},
    {kReduceProd, {2, 2}, ReducedShape, kTakes<fb::Reduce>},
    {kRelu, kUnary, SameShape, {}, {kNarrow, kSymmetric}, {kUpTo16}},
    {kRelu0To1, kUnary, SameShape, {}, {kNarrow, kSymmetric}},
    {kRelu6, kUnary, SameShape, {}, {kNarrow, kSymmetric}, {kUpTo16}},
    {kReluN1To1, kUnary, SameShape, {}, {kNarrow, kSymmetric}},
    {kReshape, {1, 2}, ReshapeShape, kTakes<fb::Reshape>, {kMovable | kI64}, {kMicroTypes}},
    {kResizeBilinear, {2, 2}, ResizeShape, kTakes<fb::Bilinear>, {kNarrow}, {kUpTo8}},
    {kResizeNearestNeighbor, {2, 2}, ResizeShape, kTakes<fb::Nearest>, {kNarrow}, {kUpTo16}},
    {kReverseV2, {2, 2}, ReverseShape, {}, {kMovable}, {kUpTo32 | kU8 | kI64 | kTruth, 6}},
    {kRightShift, kBinary, ElementwiseShape},
    {kRound, kUnary, SameShape, {}, {}, {kF32}},
    {kRsqrt, kUnary, SameShape, {}, {kI8 | kI16, kSymmetric}, {kUpTo16}},
    {kScatterNd, {.required = 3, .most = 3, .first_data = 1}, ScatterNdShape, {}, {kMovable}},
    {kSelect, kSelection, SelectShape, {}, {kMovable}},
    {kSelectV2, kSelection, ElementwiseShape, {}, {kMovable}, {kUpTo16}},
    {kShape, kUnary, ShapeOfShape, {}, {}, {kMicroTypes}},
    {kSign, kUnary, SameShape},
    {kSin, kUnary, SameShape, {}, {}, {kF32}},
    {kSlice, {3, 3}, SliceShape, {}, {kMovable}, {kUpTo32 | kTruth, 5}},
    {kSoftmax, kUnary, RowwiseShape, kNeeds<fb::Softmax>, {kNarrow, kRequired, kNarrow}, {kUpTo16}},
    {kSpaceToBatchNd, {3, 3}, BatchBlockShape, {}, {kMovable}, {kUpTo8}},
    {kSpaceToDepth, kUnary, DepthBlockShape, kNeeds<fb::SpaceToDepth>, {kNumbers}, {kUpTo8}},
    {kSplit, {.required = 2, .most = 2, .first_data = 1, .many_outputs = true}, SplitShape, kNeeds<fb::Split>,
     {kMovable}, {kUpTo32}},
    {kSplitV, {.required = 3, .most = 3, .many_outputs = true}, SplitVShape, kNeeds<fb::SplitV>, {kMovable}, {kUpTo32}},
    {kSqrt, kUnary, SameShape, {}, {kI8, kRequired}, {kF32}},
    {kSquare, kUnary, SameShape, {}, {}, {kF32}},
    {kSquaredDifference, kBinary, ElementwiseShape, {}, {kI8 | kI16 | kI32, kSymmetric}, {kUpTo32}},
    {kSqueeze, kUnary, SqueezeShape, kTakes<fb::Squeeze>, {kMovable | kI64}, {kMicroTypes}},
    {kStridedSlice, {4, 4}, SliceShape, kTakes<fb::StridedSlice>, {kMovable}, {kUpTo32 | kTruth, 4}},
    {kSub, kBinary, ElementwiseShape, kTakes<fb::Sub>, {kNumbers, kSymmetric}, {kUpTo32}},
    {kSum, {2, 2}, ReducedShape, kTakes<fb::Reduce>, {kNumbers, kRequired}, {kUpTo16}},
    {kSvdf, {3, 5}, SvdfShape, kNeeds<fb::Svdf>, {}, {kUpTo8}},
    {kTanh, kUnary, SameShape, {}, {kNarrow, kSymmetric}, {kUpTo16}},
    {kTile, {2, 2}, TileShape, {}, {kMovable}},
    {kTranspose, {2, 2}, TransposeShape, {}, {kMovable}, {kUpTo16, 5}},
    {kTransposeConv, {.required = 3, .most = 4, .first_data = 2}, TransposeConvShape, kNeeds<fb::TransposeConv>,
     {kNarrow, kSymmetric}, {kUpTo16}},
    {kUnidirectionalSequenceLstm, {1, 24}, LstmShape, kNeeds<fb::Lstm>, {kI8 | kI16, kSymmetric}, {kUpTo16}},
    {kUnpack, {.required = 1, .most = 1, .many_outputs = true}, UnpackShape, kNeeds<fb::Unpack>, {kMovable}, {kUpTo32}},
    {kZerosLike, kUnary, SameShape, {}, {}, {kUpTo8 | kI32 | kI64}},

    // These have no shape rule.
    {.code = kAssignVariable, .micro = {kMicroTypes}, .has_side_effects = true},
    {.code = kBroadcastArgs, .micro = {kI32 | kI64}},
    {.code = kCall, .has_side_effects = true},
    {.code = kCallOnce, .options = kNeeds<fb::CallOnce>, .micro = {kMicroTypes}, .has_side_effects = true},
    {.code = kCustom, .has_side_effects = true},
    {.code = kDelegate, .has_side_effects = true},
    {.code = kDynamicUpdateSlice, .micro = {kUpTo32, 6}},
    {.code = kHashtable, .has_side_effects = true},
    {.code = kHashtableFind, .has_side_effects = true},
    {.code = kHashtableImport, .has_side_effects = true},
    {.code = kHashtableSize, .has_side_effects = true},
    {.code = kIf, .options = kNeeds<fb::If>, .micro = {kMicroTypes}, .has_side_effects = true},
    {.code = kMultinomial, .has_side_effects = true},
    {.code = kOneHot, .options = kTakes<fb::OneHot>},
    {.code = kRandomStandardNormal, .has_side_effects = true},
    {.code = kRandomUniform, .has_side_effects = true},
    {.code = kReadVariable, .micro = {kMicroTypes}, .has_side_effects = true},
    {.code = kVarHandle, .options = kTakes<fb::VarHandle>, .micro = {kMicroTypes}, .has_side_effects = true},
    {.code = kWhile, .options = kNeeds<fb::While>, .micro = {kMicroTypes}, .has_side_effects = true},
};
// clang-format on

constexpr OperatorRow kBlankRow = {};

template <typename Index>
std::span<Index> DataAmong(std::span<Index> inputs, Builtin code) {
  const Slots& slots = RowOf(code).slots;
  inputs = inputs.subspan(std::min<size_t>(slots.first_data, inputs.size()));
  return inputs.first(std::min<size_t>(slots.data_count, inputs.size()));
}

}  // namespace

std::span<const OperatorRow> OperatorRows() { return kOperatorRows; }

const OperatorRow& RowOf(Builtin code) {
  const OperatorRow* row = std::ranges::find(kOperatorRows, code, &OperatorRow::code);
  return row == std::end(kOperatorRows) ? kBlankRow : *row;
}

bool OnlyMoves(const Operator& op) {
  constexpr BuiltinSet kMoves = {kReshape,  kSqueeze,     kExpandDims,   kTranspose,    kReverseV2,
                                 kSlice,    kSplit,       kSplitV,       kStridedSlice, kUnpack,
                                 kPack,     kGather,      kTile,         kSpaceToDepth, kConcatenation,
                                 kGatherNd, kBroadcastTo, kDepthToSpace, kMirrorPad};
  return kMoves.Has(op.code) && op.options.activation == Activation::kNone && !op.options.unknown_field;
}

bool OnlyRenames(const Operator& op) { return op.code == kReshape || op.code == kSqueeze || op.code == kExpandDims; }

std::span<int> DataOf(Operator& op) { return DataAmong<int>(op.inputs, op.code); }
std::span<const int> DataOf(const Operator& op) { return DataAmong<const int>(op.inputs, op.code); }

}  // namespace markeb::tflite
