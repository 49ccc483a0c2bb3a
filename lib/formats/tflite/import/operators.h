// The import of each kind of source operator.
#pragma once

#include "formats/tflite/import/part_builder.h"

namespace markeb::tflite {

// Checks the part's operator against its row and imports it.
Status ImportOperator(PartBuilder& part);
// The checks alone: types, quantisation, and that the shape rule has passed. The functions below repeat none of them.
Status CheckOperator(const Subgraph& subgraph, const Operator& op);

// convolution.cc
Status ImportConvolution(PartBuilder& part);
// The convolution of `x` through `window`, with the operator's weights and quantisation.
StatusOr<ValueId> AddConvolution(PartBuilder& part, ValueId x, const Window& window);
Status ImportTransposeConv(PartBuilder& part);
Status ImportPool(PartBuilder& part);

// matrix_product.cc
Status ImportFullyConnected(PartBuilder& part);
Status ImportBatchMatMul(PartBuilder& part);

// arithmetic.cc
Status ImportAddOrSub(PartBuilder& part);
Status ImportMul(PartBuilder& part);
Status ImportDiv(PartBuilder& part);
Status ImportMinOrMax(PartBuilder& part);
Status ImportSquaredDifference(PartBuilder& part);
Status ImportComparison(PartBuilder& part);
Status ImportLogicalNot(PartBuilder& part);
Status ImportSelect(PartBuilder& part);
Status ImportCast(PartBuilder& part);

// activation.cc
Status ImportQuantize(PartBuilder& part);
Status ImportRelu(PartBuilder& part);
Status ImportLeakyRelu(PartBuilder& part);
Status ImportPrelu(PartBuilder& part);
Status ImportAbs(PartBuilder& part);
Status ImportNeg(PartBuilder& part);
Status ImportSigmoidCurve(PartBuilder& part);
Status ImportHardSwish(PartBuilder& part);
Status ImportRsqrt(PartBuilder& part);
Status ImportSqrt(PartBuilder& part);
Status ImportTabulated(PartBuilder& part);

// reduction.cc
Status ImportMeanOrSum(PartBuilder& part);
Status ImportExtreme(PartBuilder& part);
Status ImportArgExtreme(PartBuilder& part);
Status ImportSoftmax(PartBuilder& part);

// lstm.cc
Status ImportLstm(PartBuilder& part);

// resize.cc
Status ImportResizeBilinear(PartBuilder& part);
Status ImportResizeNearest(PartBuilder& part);

// movement.cc
Status ImportReshape(PartBuilder& part);
Status ImportSlice(PartBuilder& part);
Status ImportSplit(PartBuilder& part);
Status ImportJoin(PartBuilder& part);
Status ImportPad(PartBuilder& part);
Status ImportMirrorPad(PartBuilder& part);
Status ImportTile(PartBuilder& part);
Status ImportTranspose(PartBuilder& part);
Status ImportReverse(PartBuilder& part);
Status ImportGather(PartBuilder& part);
Status ImportGatherNd(PartBuilder& part);
Status ImportEmbeddingLookup(PartBuilder& part);
Status ImportScatter(PartBuilder& part);
Status ImportDepthToSpace(PartBuilder& part);
Status ImportSpaceToDepth(PartBuilder& part);
Status ImportSpaceToBatch(PartBuilder& part);
Status ImportBatchToSpace(PartBuilder& part);

inline bool IsFlex(const std::string& custom_code) { return custom_code.starts_with("Flex"); }
// What such an operator is, and the converter's settings that cure it.
std::string ExplainFlex(const std::string& custom_code);

}  // namespace markeb::tflite
