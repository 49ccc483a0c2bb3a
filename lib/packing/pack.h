// Pass packing: from primitive operators to kernels. Data movement folds into views here and nowhere else, after every
// operator has been lowered, so no lowering can forget a view.
#pragma once

#include "packing/kernel.h"
#include "packing/segments.h"
#include "support/context.h"
#include "target/npu.h"

namespace markeb::packing {

struct PackOptions {
  bool chain = true;
  bool copy_distant_pieces = false;  // See FindHomes.
  bool distinct_outputs = false;     // No declared value shares its storage with another.
};

// An assignment must come after every other node that reads its variable, or a view of it.
StatusOr<PackedGraph> Pack(const ir::Graph& graph, const Segmentation& cut, const target::Npu& npu,
                           const PackOptions& options, const Context& context = {});

}  // namespace markeb::packing
