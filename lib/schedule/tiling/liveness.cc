#include "schedule/tiling/liveness.h"

#include <algorithm>
#include <utility>

#include "packing/io_regions.h"
#include "schedule/tuning.h"
#include "target/target.h"

namespace markeb::schedule {
namespace {

struct Touch {
  Range bytes;
  Time time = 0;
};

// Cut where the views begin and end, but never very near another cut. `touches` are in order of time.
std::vector<Piece> CutAtTouches(const packing::Storage& storage, const std::vector<Touch>& touches) {
  const int64_t granule = storage.bricks_allowed ? storage.RowBytes(Layout::kNhwc) : 1;
  const int64_t shortest = std::max(target::kAlignment, storage.size_bytes / tuning::kMostPieces);
  std::vector<int64_t> cuts;
  for (const Touch& touch : touches) {
    for (const int64_t cut : {touch.bytes.begin, touch.bytes.end}) {
      if (cut % granule == 0 && cut >= shortest && cut + shortest <= storage.size_bytes) cuts.push_back(cut);
    }
  }
  if (cuts.empty()) return {};
  std::ranges::sort(cuts);
  cuts.push_back(storage.size_bytes);
  std::vector<Piece> pieces;
  int64_t begin = 0;
  for (const int64_t cut : cuts) {
    if (cut < begin + shortest) continue;
    Piece& piece = pieces.emplace_back(Piece{{std::exchange(begin, cut), cut}});
    for (const Touch& touch : touches) {
      if (!touch.bytes.Meets(piece.bytes)) continue;
      if (piece.life.uses++ == 0) piece.life.first_write = touch.time;
      piece.life.last_use = touch.time;
    }
  }
  return pieces;
}

}  // namespace

Liveness::Liveness(const packing::PackedGraph& graph, bool io_regions_may_coincide)
    : graph(graph), lives_(graph.storages.size()), pieces_(graph.storages.size()), earliest_(graph.kernels.size()) {
  FindLifetimes();
  FindPieces();
  FindCascadeBounds(io_regions_may_coincide);
}

Range Liveness::LiveRange(const Lifetime& life) const {
  if (!life.needs_memory()) return {};
  const Time begin = std::max<Time>(life.first_write, 0);
  return {begin, std::max(begin + 1, std::min(life.last_use + 1, end()))};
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

void Liveness::FindPieces() {
  std::vector<std::vector<Touch>> touches(lives_.size());
  std::vector<Time> segment_begin(end() + 1, end());
  for (const packing::Segment& segment : graph.segments) {
    for (Time time = segment.kernels.begin; time < segment.kernels.end; ++time) {
      const auto touch = [&](const packing::View& view) {
        const Hwc last{view.shape.h - 1, view.shape.w - 1, view.shape.c};
        if (view.storage.valid()) touches[view.storage.index].push_back({{view.offset, view.OffsetOf(last)}, time});
      };
      for (const packing::Operand& input : graph.kernels[time].inputs) touch(input.view);
      for (const packing::View& output : graph.kernels[time].outputs) touch(output);
      segment_begin[time] = segment.kernels.begin;
    }
  }
  for (StorageId id{0}; id.index < std::ssize(lives_); ++id.index) {
    const packing::Storage& storage = graph.storage(id);
    const bool declared = storage.role == packing::Role::kDeclared;
    if (storage.fixed || graph.IsBanded(id) || (!declared && storage.role != packing::Role::kInternal)) continue;
    const Lifetime& whole = Of(id);
    std::vector<Piece>& pieces = pieces_[id.index];
    for (Piece piece : CutAtTouches(storage, touches[id.index])) {
      Lifetime& life = piece.life;
      if (life.uses == 0 || whole.first_write == kBeforeStart) life.first_write = whole.first_write;
      // A run-time may move a whole tensor whenever a stream starts or ends.
      life.last_use = std::max({life.last_use, life.first_write, declared ? segment_begin[whole.last_use] : 0});
      const bool continues = !pieces.empty() && pieces.back().life.first_write == life.first_write &&
                             pieces.back().life.last_use == life.last_use;
      if (continues) pieces.back().bytes.end = piece.bytes.end;
      if (!continues) pieces.push_back(piece);
    }
    if (pieces.size() == 1) pieces.clear();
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
