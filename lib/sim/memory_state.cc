#include "sim/memory_state.h"

#include <algorithm>

namespace markeb::sim {

MemoryState::MemoryState(const Environment& environment, Recorder& recorder, StepBudget& budget)
    : environment_(environment), recorder_(recorder), budget_(budget) {
  std::copy(environment.region_bytes.begin(), environment.region_bytes.end(), sizes_.begin());
  sizes_[kTableRegion] = target::kTableMemoryBytes;
  for (int region = 0; region <= kTableRegion; ++region) {
    if (region == target::kConstantRegion) continue;
    data_[region] = ByteSet(sizes_[region]);
    if (!environment.preserved.empty()) preserved_[region] = ByteSet(sizes_[region]);
  }
  for (const Span& span : environment.inputs) {
    if (InBounds("an input", Lattice::Of(span))) Assign(Lattice::Of(span), true);
  }
  for (const Span& span : environment.preserved) {
    const Lattice lattice = Lattice::Of(span);
    if (!InBounds("a preserved tensor", lattice) || span.region == target::kConstantRegion) continue;
    if (budget_.Spend(ByteSet::Cost(lattice))) preserved_[span.region].Assign(lattice, true);
  }
}

// False for an empty lattice too, which is no fault.
bool MemoryState::InBounds(const char* name, const Lattice& lattice) {
  if (lattice.run_bytes == 0) return false;
  const int64_t size = lattice.region >= 0 && lattice.region <= kTableRegion ? sizes_[lattice.region] : 0;
  const auto reach = [](const Repeat& repeat) { return (repeat.count - 1) * repeat.stride; };
  const int64_t size_bytes = reach(lattice.outer) + reach(lattice.inner) + lattice.run_bytes;
  const bool inside =
      lattice.start >= 0 && lattice.start <= size && size_bytes > 0 && size_bytes <= size - lattice.start;
  if (lattice.region == kTableRegion) {
    return recorder_.Require(inside, Fault::kOutOfBounds, "%s spans %d bytes from byte %d of the table memory's %d",
                             name, size_bytes, lattice.start, size);
  }
  return recorder_.Require(inside, Fault::kOutOfBounds, "%s spans %d bytes from byte %d of region %d, which has %d",
                           name, size_bytes, lattice.start, lattice.region, size);
}

bool MemoryState::MayWrite(const char* name, const Lattice& lattice) {
  if (!InBounds(name, lattice)) return false;
  if (!environment_.preserved.empty() && lattice.region != target::kConstantRegion &&
      budget_.Spend(ByteSet::Cost(lattice))) {
    const std::optional<int64_t> byte = preserved_[lattice.region].Find(lattice, true);
    recorder_.Require(!byte, Fault::kForbiddenWrite, "%s covers byte %d of region %d, which must be preserved", name,
                      byte.value_or(0), lattice.region);
  }
  return recorder_.Require(lattice.region != target::kConstantRegion, Fault::kForbiddenWrite,
                           "%s lies among the constants", name);
}

void MemoryState::Assign(const Lattice& lattice, bool holds_data) {
  if (lattice.region == target::kConstantRegion || !budget_.Spend(ByteSet::Cost(lattice))) return;
  data_[lattice.region].Assign(lattice, holds_data);
}

std::optional<int64_t> MemoryState::FindRubbish(const Lattice& lattice) {
  if (lattice.region == target::kConstantRegion || !budget_.Spend(ByteSet::Cost(lattice))) return std::nullopt;
  return data_[lattice.region].Find(lattice, false);
}

void MemoryState::Read(const char* name, const Lattice& lattice) {
  const std::optional<int64_t> byte = InBounds(name, lattice) ? FindRubbish(lattice) : std::nullopt;
  if (!byte) return;
  if (lattice.region == kTableRegion) {
    recorder_.Require(false, Fault::kLostTable, "byte %d of the table memory was never loaded, or was lost", *byte);
  } else {
    recorder_.Require(false, Fault::kUnwrittenRead, "%s covers byte %d of region %d, which holds no data", name, *byte,
                      lattice.region);
  }
}

void MemoryState::Read(const char* name, const FeatureMap& map) {
  if (map.layout == Layout::kBricks && map.shape.c % kBrickDepth != 0) {
    for (const Lattice& lattice : FootprintOf(map, Lanes::kWholeBricks)) {
      if (!InBounds(name, lattice)) return;
    }
  }
  for (const Lattice& lattice : FootprintOf(map, Lanes::kUsed)) Read(name, lattice);
}

void MemoryState::Write(const FeatureMap& map) {
  const bool has_spare_lanes = map.layout == Layout::kBricks && map.shape.c % kBrickDepth != 0;
  for (const Lattice& lattice : FootprintOf(map, Lanes::kWholeBricks)) {
    if (!MayWrite("the OFM", lattice)) return;
    Assign(lattice, !has_spare_lanes);
  }
  if (!has_spare_lanes) return;
  for (const Lattice& lattice : FootprintOf(map, Lanes::kUsed)) Assign(lattice, true);
}

void MemoryState::Copy(const Dma& dma) {
  const Lattice source = LatticeOf(dma, dma.source);
  const Lattice destination = LatticeOf(dma, dma.destination);
  if (dma.indexed()) Read("a DMA's list of indices", IndicesOf(dma));
  const bool linear = dma.runs * dma.planes == 1 && !dma.indexed();
  if (!linear) Read("a DMA's source", source);
  const bool readable = !linear || InBounds("a DMA's source", source);
  // Which runs a scatter fills is not known here.
  if (!MayWrite("a DMA's destination", destination) || dma.destination.indexed) return;

  std::vector<Range> gaps;
  const int64_t end = source.start + source.run_bytes;
  for (int64_t at = source.start; linear && readable && at < end;) {
    const std::optional<int64_t> begin = FindRubbish(Lattice::Of(source.region, at, end - at));
    if (!begin) break;
    at = data_[source.region].Find(Range{*begin, end}, true).value_or(end);
    gaps.push_back({*begin, at});
  }
  Assign(destination, true);
  for (const Range& gap : gaps) {
    Assign(Lattice::Of(destination.region, destination.start + gap.begin - source.start, gap.size()), false);
  }
}

void MemoryState::LoseTables() { data_[kTableRegion].Assign(Range{0, target::kTableMemoryBytes}, false); }

void MemoryState::CheckOutputs() {
  for (const Span& span : environment_.outputs) {
    const Lattice lattice = Lattice::Of(span);
    const std::optional<int64_t> byte = InBounds("an output", lattice) ? FindRubbish(lattice) : std::nullopt;
    recorder_.Require(!byte, Fault::kUnwrittenOutput, "byte %d of the output at %d in region %d holds no data",
                      byte.value_or(0) - span.offset, span.offset, span.region);
  }
}

}  // namespace markeb::sim
