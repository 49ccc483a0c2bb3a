// Pass packing: from primitive operators to kernels. Data movement folds into views here and nowhere else, after every
// operator has been lowered, so no lowering can forget a view.
#pragma once

#include <map>
#include <set>

#include "packing/bands.h"
#include "packing/chain.h"
#include "packing/kernel.h"
#include "packing/segments.h"
#include "support/context.h"
#include "target/npu.h"

namespace markeb::packing {

struct PackOptions {
  bool chain = true;
  bool copy_distant_pieces = false;        // See FindHomes.
  bool separate_io_regions = false;        // See LayOutIoRegions.
  bool io_regions_may_coincide = false;    // Then no kernel reads the one after a kernel has written the other.
  std::map<int, Address> fixed_addresses;  // By source tensor. The scheduler places the others.
  std::optional<BandRequest> bands;
  LinkTest link_pays;                   // If it is empty, every link is made.
  bool fetch_scalars_together = false;  // See scalars.h.
  // Values that the run-time sees, but that are made elsewhere and then copied in long bursts.
  std::set<ir::ValueId> copied_out;
};

// An assignment must come after every other node that reads its variable, or a view of it.
StatusOr<PackedGraph> Pack(const ir::Graph& graph, const Segmentation& cut, const target::Npu& npu,
                           const PackOptions& options, const Context& context = {});

}  // namespace markeb::packing
