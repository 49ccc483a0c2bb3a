#include "sim/accesses.h"

#include <algorithm>

#include "sim/decoder.h"

namespace markeb::sim {

Accesses AccessesOf(const Operation& operation, Lanes lanes) {
  Accesses accesses;
  if (const auto* dma = std::get_if<Dma>(&operation.action)) {
    accesses = {{LatticeOf(*dma, dma->source)}, {LatticeOf(*dma, dma->destination)}};
    if (dma->indexed()) accesses.reads.push_back(IndicesOf(*dma));
  } else if (const auto* kernel = std::get_if<Kernel>(&operation.action)) {
    for (const Span& span : kernel->weights) accesses.reads.push_back(Lattice::Of(span));
    for (const Span& span : kernel->scales) accesses.reads.push_back(Lattice::Of(span));
    for (const FeatureMap* input : {&kernel->ifm, &kernel->ifm2})
      AddFootprint(*input, {{}, input->shape}, lanes, accesses.reads);
    accesses.writes = FootprintOf(kernel->ofm, lanes);
  }
  const auto is_no_memory = [](const Lattice& lattice) {
    return lattice.run_bytes == 0 || lattice.runs() == 0 || lattice.region == kTableRegion;
  };
  std::erase_if(accesses.reads, is_no_memory);
  std::erase_if(accesses.writes, is_no_memory);
  return accesses;
}

Range Reach::Hull() const {
  const auto of = [](const std::vector<Range>& ranges) { return ranges.front().Joined(ranges.back()); };
  return of(reads.empty() ? writes : reads).Joined(of(writes.empty() ? reads : writes));
}

StatusOr<RegionReach> ReachOf(const target::Npu& npu, ByteSpan stream) {
  RegionReach reach;
  Decoder decoder(npu, stream);
  while (const Operation* operation = decoder.Next()) {
    const Accesses accesses = AccessesOf(*operation, Lanes::kWholeBricks);
    for (const auto& [footprint, ranges] :
         {std::pair(&accesses.reads, &Reach::reads), std::pair(&accesses.writes, &Reach::writes)}) {
      for (const Lattice& lattice : *footprint) {
        const Range extent = lattice.extent();
        if (lattice.region < 0 || lattice.region >= target::kRegionCount || extent.begin < 0 || extent.empty() ||
            extent.end > int64_t{1} << npu.address_bits) {
          return InvalidModel("stream byte 0x%x: an access spans bytes %d to %d of region %d, which cannot have them",
                              operation->offset, extent.begin, extent.end, lattice.region);
        }
        (reach[lattice.region].*ranges).push_back(extent);
      }
    }
  }
  MARKEB_RETURN_IF_ERROR(decoder.status());
  for (Reach& region : reach) region = {Merged(std::move(region.reads)), Merged(std::move(region.writes))};
  return reach;
}

std::vector<Range> Merged(std::vector<Range> ranges, int64_t gap) {
  std::ranges::sort(ranges, [](const Range& a, const Range& b) { return a.begin < b.begin; });
  std::vector<Range> merged;
  for (const Range& range : ranges) {
    if (merged.empty() || range.begin > merged.back().end + gap) merged.push_back(range);
    merged.back() = merged.back().Joined(range);
  }
  return merged;
}

}  // namespace markeb::sim
