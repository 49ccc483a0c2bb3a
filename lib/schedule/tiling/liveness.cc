#include "schedule/tiling/liveness.h"

#include <algorithm>

#include "packing/io_regions.h"

namespace markeb::schedule {

Liveness::Liveness(const packing::PackedGraph& graph, bool io_regions_may_coincide)
    : graph(graph), lives_(graph.storages.size()), earliest_(graph.kernels.size()) {
  FindLifetimes();
  FindCascadeBounds(io_regions_may_coincide);
}

Range Liveness::LiveRange(StorageId id) const {
  if (!Of(id).needs_memory()) return {};
  const Time begin = std::max<Time>(Of(id).first_write, 0);
  return {begin, std::max(begin + 1, std::min(Of(id).last_use + 1, end()))};
}

void Liveness::FindLifetimes() {
  for (const packing::Declared& declared : graph.declared) lives_[declared.storage.index].last_use = 0;
  for (Time time = 0; time < end(); ++time) {
    const auto use = [&](StorageId id) -> Lifetime& {
      Lifetime& life = lives_[id.index];
      life.last_use = time;
      ++life.uses;
      return life;
    };
    for (const packing::Operand& input : graph.kernels[time].inputs) {
      if (!input.scalar) use(input.view.storage);
    }
    for (const packing::View& output : graph.kernels[time].outputs) {
      Lifetime& life = use(output.storage);
      if (life.first_write == kBeforeStart) life.first_write = time;
    }
  }
  for (const StorageId output : graph.outputs) lives_[output.index].last_use = end();
  for (const packing::Declared& declared : graph.declared) {
    if (declared.segment) lives_[declared.storage.index].last_use = graph.segments[*declared.segment].kernels.end;
  }
  for (size_t index = 0; index < lives_.size(); ++index) {
    const packing::Role role = graph.storages[index].role;
    if (role == packing::Role::kVariable) lives_[index] = {kBeforeStart, end(), lives_[index].uses};
    if (role == packing::Role::kConstant) lives_[index].last_use = kBeforeStart;
  }
}

void Liveness::FindCascadeBounds(bool io_regions_may_coincide) {
  const Time first_writer = io_regions_may_coincide ? packing::FirstOutputWriter(graph) : end();
  for (const packing::Segment& segment : graph.segments) {
    Time earliest = segment.kernels.begin;
    for (Time time = earliest; time < segment.kernels.end; ++time) {
      const packing::Kernel& kernel = graph.kernels[time];
      if (time == first_writer) earliest = std::max<Time>(earliest, packing::LastInputReader(graph) + 1);
      // A variable is written only after all its readers have finished.
      const bool alone = kernel.engine != packing::Engine::kNpu ||
                         graph.storage(kernel.output().storage).role == packing::Role::kVariable;
      earliest_[time] = alone ? time : earliest;
      if (alone) earliest = time + 1;
    }
  }
}

}  // namespace markeb::schedule
