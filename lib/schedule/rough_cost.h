// Prices kernels by themselves and whole, with no plan: enough to choose between two ways of doing one thing.
#pragma once

#include "ir/graph.h"
#include "packing/pack.h"
#include "schedule/memo.h"

namespace markeb::schedule {

// Packs with the chains, and the copies of outputs, that save time. Of `options` it sets `link_pays`,
// `fetch_scalars_together` and `copied_out`.
StatusOr<packing::PackedGraph> PackByCost(const ir::Graph& graph, const packing::Segmentation& cut,
                                          packing::PackOptions options, const target::Target& target, Memo& memo,
                                          const Context& context);

// Of a graph of primitive operators with every map in SRAM: its cycles, and the scheduler's price on its flash.
StatusOr<int64_t> RoughPrice(const ir::Graph& graph, target::Target target, const Context& context = {});

}  // namespace markeb::schedule
