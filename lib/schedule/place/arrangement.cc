#include "schedule/place/arrangement.h"

#include <algorithm>

#include "schedule/place/working_set.h"

namespace markeb::schedule {
namespace {

struct GroupReuse {
  size_t group = 0;
  Reuse forward;
  int64_t backward_lead_bytes = 0;
};

class Arranger {
 public:
  Arranger(const Residence& residence, Route route, memory::Effort effort)
      : residence_(residence),
        graph_(residence.graph),
        effort_(effort),
        set_(residence),
        result_{&residence, std::move(route)} {}

  StatusOr<Arrangement> Run(int64_t goal_bytes, const Context& context) {
    for (StorageId id{0}; id.index < std::ssize(graph_.storages); ++id.index) {
      const Home& home = residence_.home(id);
      const Address at = graph_.storage(id).fixed.value_or(Address{home.region});
      result_.buffers.push_back({at, home.layout, residence_.WholeBytes(id), residence_.liveness.LiveRange(id)});
      for (const Piece& piece : residence_.PiecesOf(id))
        result_.buffers.back().pieces.push_back({piece.bytes, residence_.liveness.LiveRange(piece.life)});
      owner_.push_back(id);
    }
    for (size_t group = 0; group < result_.route.groups.size(); ++group) {
      if (group % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("allocate", 0));
      ShapeBuffers(group);
    }
    MARKEB_ASSIGN_OR_RETURN(result_.sram_bytes, Allocate(residence_.sram_region(), goal_bytes, context));
    if (residence_.sram_region() != target::kArenaRegion)
      MARKEB_RETURN_IF_ERROR(Allocate(target::kArenaRegion, std::nullopt, context).status());
    result_.capacity_bytes = std::max(goal_bytes, result_.sram_bytes);
    ChooseDirections();
    return std::move(result_);
  }

 private:
  Buffer& buffer(StorageId id) { return result_.buffers[id.index]; }

  void ShapeBuffers(size_t group) {
    const Nest& nest = result_.route.groups[group].nest;
    if (graph_.kernels[nest.kernels.begin].engine != packing::Engine::kNpu) return;
    set_.Play(nest);
    // Rounds interleave the kernels, so what outlasts a round is alive for all of them.
    const auto stretch = [&](Range& live) {
      if (live.Meets(nest.kernels)) live = live.Joined(nest.kernels);
    };
    for (const Cascade::Track& track : set_.cascade().tracks()) {
      stretch(buffer(track.storage).live);
      for (memory::Extent& piece : buffer(track.storage).pieces) stretch(piece.live);
    }
    const std::vector<RingNeed> rings = set_.rings();
    for (auto ring = rings.rbegin(); ring != rings.rend(); ++ring) {
      SetRing(*ring, nest);
      if (ring->heir.valid()) owner_[ring->heir.index] = owner_[ring->storage.index];
    }
    const std::optional<Reuse> reuse = set_.BestReuse();
    if (!reuse) return;
    if (reuse->in_place) {
      owner_[reuse->output.index] = owner_[reuse->input.index];
    } else {
      reuses_.push_back({group, *reuse, BackwardLead(result_.route.groups[group], rings, *reuse)});
    }
  }

  void SetRing(const RingNeed& need, const Nest& nest) {
    const packing::Storage& storage = graph_.storage(need.storage);
    const bool carried = need.demand.carried;
    buffer(need.storage) = {.at = {residence_.sram_region()},
                            .layout = need.layout,
                            .size_bytes = need.size_bytes,
                            .live = carried ? nest.kernels : set_.WithinRound(need.storage),
                            .ring = Ring{{need.demand.lines, storage.shape.w, need.channels},
                                         carried ? std::optional(Axis::kRows) : std::nullopt}};
  }

  // It allows no overlap unless the tiles and the rings, which were sized going forward, suit that direction too.
  int64_t BackwardLead(const Group& group, const std::vector<RingNeed>& rings, const Reuse& reuse) {
    const int64_t apart = residence_.WholeBytes(reuse.output);
    if (graph_.banded && group.nest.kernels.Meets({graph_.banded->reader, graph_.banded->reader + 1})) return apart;
    Nest nest = group.nest;
    nest.slide->direction = Direction::kBackward;
    set_.Play(nest);
    for (int64_t i = 0; i < nest.kernels.size(); ++i) {
      // The blocking was chosen for the tiles that it has going forward.
      if (set_.cascade().TilesOf(nest.kernels.begin + i).largest > group.members[i].tiles.largest) return apart;
    }
    for (const RingNeed& ring : rings) {
      const Demand backward = set_.DemandOf(ring.storage);
      if (backward.lines > ring.demand.lines || (backward.carried && !ring.demand.carried)) return apart;
      const auto is_alike = [&](const RingNeed& other) {
        return other.storage == ring.storage && other.heir == ring.heir;
      };
      if (ring.heir.valid() && std::ranges::none_of(set_.rings(), is_alike)) return apart;
    }
    const Reuse backward = set_.ReuseOf(reuse.input, reuse.output);
    if (backward.in_place) return apart;
    // The lead counts from the last byte of data, and the allocator from the aligned end.
    const packing::Storage& output = graph_.storage(reuse.output);
    const int64_t padding = apart - output.shape.h * output.RowBytes(residence_.home(reuse.output).layout);
    return std::min(apart, backward.lead_bytes + padding);
  }

  // Returns the bytes that it has taken of the region. Without a goal, it aims at the least that is possible.
  StatusOr<int64_t> Allocate(int region, std::optional<int64_t> goal_bytes, const Context& context) {
    const Options& options = residence_.analysis.options;
    memory::Problem problem;
    std::vector<std::optional<int>> request_of(owner_.size());
    for (size_t index = 0; index < owner_.size(); ++index) {
      const Buffer& wanted = result_.buffers[index];
      if (wanted.at.region != region || wanted.live.empty()) continue;
      std::optional<int>& request = request_of[owner_[index].index];
      const memory::Request own{.size_bytes = wanted.size_bytes, .live = wanted.live, .pieces = wanted.pieces};
      if (request) {
        problem.requests[*request].Join(own);
      } else {
        request = static_cast<int>(problem.requests.size());
        problem.requests.push_back(own);
      }
      memory::Request& shared = problem.requests[*request];
      if (graph_.storages[index].role != packing::Role::kInternal)
        shared.alignment = std::max(target::kAlignment, options.cpu_tensor_alignment);
    }
    for (const auto& [group, reuse, backward_lead_bytes] : reuses_) {
      if (residence_.home(reuse.input).region != region) continue;
      problem.overlaps.push_back({*request_of[owner_[reuse.input.index].index],
                                  *request_of[owner_[reuse.output.index].index], reuse.lead_bytes,
                                  backward_lead_bytes});
    }
    if (region == residence_.sram_region()) AddWeightRequests(problem);
    const memory::Effort effort = goal_bytes ? effort_ : memory::Effort{.thorough = false, .restarts = false};
    MARKEB_ASSIGN_OR_RETURN(
        const std::vector<int64_t> offsets,
        memory::Allocate(problem, goal_bytes ? *goal_bytes : memory::LeastHeight(problem), effort, context));
    MARKEB_RETURN_IF_ERROR(memory::Validate(problem, offsets, context));
    for (size_t index = 0; index < owner_.size(); ++index) {
      if (const std::optional<int> request = request_of[owner_[index].index])
        result_.buffers[index].at.offset = offsets[*request];
    }
    return memory::Height(problem, offsets);
  }

  // These only keep gaps open. The prefetcher places the weights, when their sizes are known.
  void AddWeightRequests(memory::Problem& problem) const {
    for (const Group& group : result_.route.groups)
      problem.requests.insert(
          problem.requests.end(), group.cost.buffers.count,
          {.size_bytes = group.cost.buffers.each_bytes, .live = group.nest.kernels, .is_gap = true});
  }

  void ChooseDirections() {
    result_.overlap_bytes.resize(result_.route.groups.size());
    for (const GroupReuse& reuse : reuses_) {
      const Range input = buffer(reuse.forward.input).bytes();
      const Range output = buffer(reuse.forward.output).bytes();
      if (!input.Meets(output)) continue;
      result_.overlap_bytes[reuse.group] = std::min(input.end, output.end) - std::max(input.begin, output.begin);
      if (output.begin + reuse.forward.lead_bytes > input.begin)
        result_.route.groups[reuse.group].nest.slide->direction = Direction::kBackward;
    }
  }

  const Residence& residence_;
  const packing::PackedGraph& graph_;
  const memory::Effort effort_;
  WorkingSet set_;
  Arrangement result_;
  std::vector<StorageId> owner_;  // The storage whose memory each one takes over in place.
  std::vector<GroupReuse> reuses_;
};

}  // namespace

StatusOr<Arrangement> Arrange(const Residence& residence, Route route, int64_t goal_bytes, memory::Effort effort,
                              const Context& context) {
  return Arranger(residence, std::move(route), effort).Run(goal_bytes, context);
}

}  // namespace markeb::schedule
