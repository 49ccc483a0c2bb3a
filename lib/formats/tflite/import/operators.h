// The import of each kind of source operator.
#pragma once

#include "formats/tflite/import/site.h"

namespace markeb::tflite {

// Checks the site's operator against its row and imports it.
Status ImportOperator(Site& site);
// The checks alone: types, quantisation, and that the shape rule has passed. The functions below repeat none of them.
Status CheckOperator(const Subgraph& subgraph, const Operator& op);

// convolution.cc
Status ImportConvolution(Site& site);
// The convolution of `x` through `window`, with the site's weights and quantisation.
StatusOr<ValueId> AddConvolution(Site& site, ValueId x, const Window& window);
Status ImportTransposeConv(Site& site);
Status ImportPool(Site& site);

// matrix_product.cc
Status ImportFullyConnected(Site& site);
Status ImportBatchMatMul(Site& site);

// arithmetic.cc
Status ImportAddOrSub(Site& site);
Status ImportMul(Site& site);
Status ImportDiv(Site& site);
Status ImportMinOrMax(Site& site);
Status ImportSquaredDifference(Site& site);
Status ImportComparison(Site& site);
Status ImportLogicalNot(Site& site);
Status ImportSelect(Site& site);
Status ImportCast(Site& site);

// activation.cc
Status ImportQuantize(Site& site);
Status ImportRelu(Site& site);
Status ImportLeakyRelu(Site& site);
Status ImportPrelu(Site& site);
Status ImportAbs(Site& site);
Status ImportNeg(Site& site);
Status ImportSigmoidCurve(Site& site);
Status ImportHardSwish(Site& site);
Status ImportRsqrt(Site& site);
Status ImportSqrt(Site& site);
Status ImportTabulated(Site& site);

// reduction.cc
Status ImportMeanOrSum(Site& site);
Status ImportExtreme(Site& site);
Status ImportArgExtreme(Site& site);
Status ImportSoftmax(Site& site);

// lstm.cc
Status ImportLstm(Site& site);

// resize.cc
Status ImportResizeBilinear(Site& site);
Status ImportResizeNearest(Site& site);

// movement.cc
Status ImportReshape(Site& site);
Status ImportSlice(Site& site);
Status ImportSplit(Site& site);
Status ImportJoin(Site& site);
Status ImportPad(Site& site);
Status ImportMirrorPad(Site& site);
Status ImportTile(Site& site);
Status ImportTranspose(Site& site);
Status ImportReverse(Site& site);
Status ImportGather(Site& site);
Status ImportEmbeddingLookup(Site& site);
Status ImportScatter(Site& site);
Status ImportDepthToSpace(Site& site);
Status ImportSpaceToDepth(Site& site);
Status ImportSpaceToBatch(Site& site);
Status ImportBatchToSpace(Site& site);

}  // namespace markeb::tflite
