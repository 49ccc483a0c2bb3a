#include "schedule/arrangement.h"

#include <algorithm>

#include "memory/allocator.h"

namespace markeb::schedule {
namespace {

struct GroupReuse {
  size_t group = 0;
  Reuse top_down;
  int64_t bottom_up_lead_bytes = 0;
};

class Arranger {
 public:
  Arranger(const Setting& setting, const Candidates& candidates, RowMaps& maps, Route route)
      : setting_(setting), candidates_(candidates), maps_(maps), cascade_(setting, maps) {
    result_.route = std::move(route);
  }

  StatusOr<Arrangement> Run(int64_t goal_bytes, const Context& context) {
    for (StorageId id{0}; id.index < static_cast<int32_t>(setting_.graph.storages.size()); ++id.index) {
      const Range live = setting_.life(id).last_use < 0 ? Range{} : setting_.LiveRange(id);
      const int64_t offset = setting_.graph.storage(id).fixed.value_or(packing::Address{}).offset;
      result_.buffers.push_back(
          {setting_.place(id).region, setting_.place(id).layout, offset, setting_.WholeBytes(id), live});
      owner_.push_back(id);
    }
    for (size_t group = 0; group < result_.route.groups.size(); ++group) {
      if (group % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("allocate", 0));
      ShapeBuffers(group);
    }
    MARKEB_ASSIGN_OR_RETURN(result_.sram_bytes, Allocate(setting_.sram_region(), goal_bytes, context));
    if (setting_.target.HasFastRegion()) {
      MARKEB_RETURN_IF_ERROR(Allocate(target::kArenaRegion, std::numeric_limits<int64_t>::max() / 2, context).status());
    }
    ChooseDirections();
    return std::move(result_);
  }

 private:
  Buffer& buffer(StorageId id) { return result_.buffers[id.index]; }

  void ShapeBuffers(size_t group) {
    const Candidate& candidate = result_.route.groups[group].candidate;
    if (setting_.graph.kernels[candidate.last].engine != packing::Engine::kNpu) return;
    Replay(candidates_, candidate, maps_, Direction::kTopDown, cascade_);
    // Rounds interleave the kernels, so what outlasts a round is alive for all of them.
    const Range all{candidate.first, candidate.last + 1};
    for (int time = candidate.first; time <= candidate.last; ++time) {
      const packing::Kernel& kernel = setting_.graph.kernels[time];
      const auto extend = [&](StorageId id) {
        Range& live = buffer(id).live;
        if (!live.empty()) live = {std::min(live.begin, all.begin), std::max(live.end, all.end)};
      };
      extend(kernel.output().storage);
      for (const packing::Operand& input : kernel.inputs) {
        if (!input.scalar) extend(input.view.storage);
      }
    }
    const std::vector<Ring> rings = cascade_.rings();
    for (const Ring& ring : rings) {
      const Range live = ring.emptied ? setting_.LiveRange(ring.storage) : all;
      buffer(ring.storage) = {setting_.sram_region(), ring.layout, 0, ring.size_bytes, live, ring.rows};
      if (ring.emptied) buffer(ring.storage).first_row.resize(1);
    }
    const std::optional<Reuse> reuse = cascade_.BestReuse();
    if (!reuse) return;
    if (reuse->in_place) {
      owner_[reuse->output.index] = owner_[reuse->input.index];
    } else {
      reuses_.push_back({group, *reuse, BottomUpLead(candidate, rings, *reuse)});
    }
  }

  // Also grows the rings to suit both directions. Where they cannot, the lead allows no overlap.
  int64_t BottomUpLead(const Candidate& candidate, const std::vector<Ring>& rings, const Reuse& reuse) {
    const int64_t none = setting_.WholeBytes(reuse.output);
    const std::vector<Stripes>& stripes = candidates_.trials[candidate.trial].stripes;
    Replay(candidates_, candidate, maps_, Direction::kBottomUp, cascade_);
    for (int kernel = candidate.first; kernel <= candidate.last; ++kernel) {
      // The blocking was chosen for the stripes that top-down has.
      if (cascade_.StripesOf(kernel).most_rows > stripes[candidate.last - kernel].most_rows) return none;
    }
    int64_t growth_bytes = 0;
    for (const Ring& ring : rings) {
      const Ring mirrored = cascade_.Measure(ring.storage);
      const bool can_wrap = !ring.emptied && ring.layout == Layout::kBricks;
      if (!can_wrap && (ring.emptied ? !mirrored.emptied : mirrored.rows > 1)) return none;
      growth_bytes +=
          std::max<int64_t>(0, mirrored.rows - ring.rows) * setting_.graph.storage(ring.storage).RowBytes(ring.layout);
    }
    if (growth_bytes > candidate.sram_bytes / 64) return none;
    for (const Ring& ring : rings) {
      Buffer& grown = buffer(ring.storage);
      grown.ring_rows = std::max(ring.rows, cascade_.Measure(ring.storage).rows);
      grown.size_bytes =
          RoundUp(grown.ring_rows * setting_.graph.storage(ring.storage).RowBytes(ring.layout), target::kAlignment);
    }
    const Reuse mirrored = cascade_.ReuseOf(reuse.input, reuse.output);
    if (mirrored.in_place) return none;
    // The lead counts from the last byte of data, and the allocator from the aligned end.
    const packing::Storage& output = setting_.graph.storage(reuse.output);
    const int64_t padding = none - output.shape.h * output.RowBytes(setting_.place(reuse.output).layout);
    return std::min(none, mirrored.lead_bytes + padding);
  }

  StatusOr<int64_t> Allocate(int region, int64_t goal_bytes, const Context& context) {
    memory::Problem problem;
    std::vector<int> request_of(owner_.size(), -1);
    for (size_t index = 0; index < owner_.size(); ++index) {
      const Buffer& wanted = result_.buffers[index];
      if (wanted.region != region || wanted.live.empty()) continue;
      int& request = request_of[owner_[index].index];
      if (request < 0) {
        request = static_cast<int>(problem.requests.size());
        problem.requests.push_back({wanted.size_bytes, wanted.live});
      }
      memory::Request& shared = problem.requests[request];
      shared.live = {std::min(shared.live.begin, wanted.live.begin), std::max(shared.live.end, wanted.live.end)};
      if (setting_.graph.storages[index].role != packing::Role::kInternal) {
        shared.alignment = std::max(target::kAlignment, setting_.options.cpu_tensor_alignment);
      }
    }
    if (region == setting_.sram_region()) AddSramRequests(request_of, problem);
    // With room to spare, a leaner route costs little. Without, only the search can help.
    const bool tight = goal_bytes <= candidates_.smallest_bytes + candidates_.smallest_bytes / 8 && !setting_.spills();
    // Beside a fast region, moving maps out is almost as fast as the tightest route, and takes far fewer commands.
    const memory::Effort effort{.thorough = tight, .restarts = !setting_.target.HasFastRegion()};
    MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, memory::Allocate(problem, goal_bytes, effort, context));
    MARKEB_RETURN_IF_ERROR(memory::Validate(problem, offsets, context));
    for (size_t index = 0; index < owner_.size(); ++index) {
      if (const int request = request_of[owner_[index].index]; request >= 0)
        result_.buffers[index].offset = offsets[request];
    }
    return memory::Height(problem, offsets);
  }

  void AddSramRequests(const std::vector<int>& request_of, memory::Problem& problem) const {
    for (const GroupReuse& reuse : reuses_) {
      problem.overlaps.push_back({request_of[owner_[reuse.top_down.input.index].index],
                                  request_of[owner_[reuse.top_down.output.index].index], reuse.top_down.lead_bytes,
                                  reuse.bottom_up_lead_bytes});
    }
    // These only keep gaps open. The prefetcher places the weights, when their sizes are known.
    for (const Group& group : result_.route.groups) {
      for (int part = 0; part < group.cost.buffer_count; ++part) {
        problem.requests.push_back(
            {group.cost.buffer_bytes / group.cost.buffer_count, {group.candidate.first, group.candidate.last + 1}});
      }
    }
  }

  void ChooseDirections() {
    result_.directions.assign(result_.route.groups.size(), Direction::kTopDown);
    result_.overlap_bytes.assign(result_.route.groups.size(), 0);
    for (const GroupReuse& reuse : reuses_) {
      const Buffer& input = buffer(reuse.top_down.input);
      const Buffer& output = buffer(reuse.top_down.output);
      const int64_t shared = std::min(input.offset + input.size_bytes, output.offset + output.size_bytes) -
                             std::max(input.offset, output.offset);
      if (shared <= 0) continue;
      result_.overlap_bytes[reuse.group] = shared;
      if (output.offset + reuse.top_down.lead_bytes > input.offset)
        result_.directions[reuse.group] = Direction::kBottomUp;
    }
  }

  const Setting& setting_;
  const Candidates& candidates_;
  RowMaps& maps_;
  Cascade cascade_;
  Arrangement result_;
  std::vector<StorageId> owner_;  // The storage whose memory each one takes over in place.
  std::vector<GroupReuse> reuses_;
};

}  // namespace

void Replay(const Candidates& candidates, const Candidate& candidate, RowMaps& maps, Direction direction,
            Cascade& cascade) {
  const double pace =
      candidate.trial >= 0 ? candidates.trials[candidate.trial].pace : maps.Of(candidate.last, direction).bands;
  cascade.Start(candidate.last, pace, direction);
  cascade.GrowTo(candidate.first);
}

StatusOr<Arrangement> Arrange(const Setting& setting, const Candidates& candidates, RowMaps& maps, Route route,
                              int64_t goal_bytes, const Context& context) {
  return Arranger(setting, candidates, maps, std::move(route)).Run(goal_bytes, context);
}

}  // namespace markeb::schedule
