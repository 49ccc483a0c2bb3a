#include "schedule/place/unroll.h"

#include <algorithm>

#include "schedule/tiling/cascade.h"

namespace markeb::schedule {
namespace {

double ShareOf(const Box& box, const TileCost& cost) {
  return static_cast<double>(box.size.Elements()) / static_cast<double>(cost.situation.tile.Elements());
}

class Unroller {
 public:
  explicit Unroller(const Arrangement& arrangement)
      : arrangement_(arrangement),
        analysis_(arrangement.residence->analysis),
        graph_(*analysis_.graph),
        cascade_(analysis_.liveness, analysis_.sweeps) {}

  StatusOr<std::vector<TileStep>> Run(const Context& context) {
    for (group_ = 0; group_ < arrangement_.route.groups.size(); ++group_) {
      if (group_ % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 1));
      if (group().nest.slide) {
        AddRounds();
      } else if (group().members[0].cost != nullptr) {
        Add(group().nest.kernels.begin, {{}, graph_.kernels[group().nest.kernels.begin].shape}, 0);
      }
    }
    for (const TileStep& step : steps_) {
      if (!step.cost->fits) {
        return Unsupported("operator %d has no block that fits the NPU's buffers",
                           graph_.kernels[step.compute.kernel.index].source_op);
      }
    }
    return std::move(steps_);
  }

 private:
  const Group& group() const { return arrangement_.route.groups[group_]; }

  // A ring that each round empties starts with that round's first line. Inside a bundle it holds the box's channels.
  Access AccessOf(StorageId storage, const Box& box, int round) const {
    if (!storage.valid() || !group().nest.slide) return {};
    const std::optional<Ring>& ring = arrangement_.buffers[storage.index].ring;
    if (!ring || ring->wraps) return {};
    const Slide& slide = *group().nest.slide;
    const Range lines = cascade_.TrackOf(storage).LiveLines(round);
    Access access;
    const Hwc& whole = graph_.storage(storage).shape;
    Along(access.origin, slide.axis) =
        slide.direction == Direction::kForward ? lines.begin : Along(whole, slide.axis) - lines.end;
    if (ring->shape.c < whole.c) access.origin.c = box.begin.c;
    return access;
  }

  void Add(Time time, const Box& box, int round) {
    const packing::Kernel& kernel = graph_.kernels[time];
    const Member& member = group().members[time - group().nest.kernels.begin];
    const TileCost& cost = *member.cost;
    Compute compute{.kernel = KernelAt(time),
                    .box = box,
                    .result = AccessOf(kernel.output().storage, box, round),
                    .blocking = cost.blocking,
                    .weight_format = cost.traversal.format};
    for (const packing::Operand& input : kernel.inputs)
      compute.operands.push_back(AccessOf(input.view.storage, box, round));
    steps_.push_back({std::move(compute), group_, &cost, ShareOf(box, cost), member.buffered});
  }

  void AddRounds() {
    const Nest& nest = group().nest;
    cascade_.Reset(nest.kernels.end, *nest.slide);
    while (cascade_.kernels() != nest.kernels) cascade_.Prepend();
    for (int round = cascade_.rounds() - 1; round >= 0; --round) {
      for (Time time = nest.kernels.begin; time < nest.kernels.end; time = cascade_.BundleOf(time).kernels.end)
        AddBundle(cascade_.BundleOf(time), round);
    }
  }

  void AddBundle(const Bundle& bundle, int round) {
    const int64_t depth = graph_.kernels[bundle.kernels.begin].shape.c;
    for (int64_t first = 0; first < depth; first += bundle.channels) {
      const Range channels{first, std::min(first + bundle.channels, depth)};
      for (Time time = bundle.kernels.begin; time < bundle.kernels.end; ++time) {
        if (const std::optional<Box> box = cascade_.TileIn(time, round))
          Add(time, Narrowed(*box, Axis::kChannels, channels), round);
      }
    }
  }

  const Arrangement& arrangement_;
  Analysis& analysis_;
  const packing::PackedGraph& graph_;
  Cascade cascade_;
  size_t group_ = 0;
  std::vector<TileStep> steps_;
};

}  // namespace

TileStep TileStep::Part(Range channels, const TileCost& part_cost, bool is_buffered) const {
  TileStep part{compute, group, &part_cost};
  part.compute.box = Narrowed(compute.box, Axis::kChannels, channels);
  part.compute.blocking = part_cost.blocking;
  part.compute.weight_format = part_cost.traversal.format;
  part.share = ShareOf(part.compute.box, part_cost);
  part.buffered = is_buffered;
  return part;
}

StatusOr<std::vector<TileStep>> Unroll(const Arrangement& arrangement, const Context& context) {
  return Unroller(arrangement).Run(context);
}

}  // namespace markeb::schedule
