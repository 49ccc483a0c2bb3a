// Makes a matrix that the NPU has computed into the weights of a convolution, for an NPU without matrix products.
//
//   codes --copies, in the order of the weights--> a plain stream --DMA--> weights
//
// No known stream reads a kernel's output as weights. They do copy it by DMA, and read what a DMA wrote.
#pragma once

#include "packing/kernel_list.h"

namespace markeb::packing {

struct WeightStream {
  Strided place;
  StreamedWeights layout;
};

// `codes` is [1,N,K], as ir::MatMul::sign_magnitude has them, and is `value` or a part of it.
StatusOr<WeightStream> WriteWeightStream(const target::Npu& npu, ir::ValueId value, const Strided& codes, Scale scale,
                                         KernelList& list);

}  // namespace markeb::packing
