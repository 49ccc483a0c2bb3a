// What keeps two operations that share bytes apart.
#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "patterns.h"
#include "sim/block_dependency.h"
#include "sim/footprint.h"
#include "support/math.h"

namespace markeb::census {
namespace {

using sim::FeatureMap;
using sim::Footprint;
using sim::Kernel;
using sim::Lanes;
using sim::Lattice;

constexpr int kUnfinishedKernels = 2;
// Of each engine's operations. Further back, only the number of operations between two of them changes.
constexpr size_t kRemembered = 64;

struct Access {
  const char* role;
  bool writes;
  Footprint bytes;
};

// A DMA, a kernel operation or a whole chain.
struct Work {
  std::vector<Access> accesses;
  std::vector<Kernel> links;
  bool waited_for = false;
};

struct Engine {
  const char* name;
  int depth;
  std::deque<Work> started;  // Newest first.

  void Start(Work work) {
    started.push_front(std::move(work));
    if (started.size() > kRemembered) started.pop_back();
  }
};

Footprint ConstantsOf(const Kernel& kernel) {
  Footprint bytes;
  for (const sim::Span& span : kernel.weights) bytes.push_back(Lattice::Of(span));
  for (const sim::Span& span : kernel.scales) bytes.push_back(Lattice::Of(span));
  return bytes;
}

Box FirstBlock(const Kernel& kernel) {
  const Hwc& block = kernel.blocking.block;
  const auto [h, w, c] = kernel.shape;
  return {{}, {std::min(block.h, h), std::min(block.w, w), std::min(block.c, c)}};
}

Box LastBlock(const Kernel& kernel) {
  const Hwc& block = kernel.blocking.block;
  const auto [h, w, c] = kernel.shape;
  const Hwc begin = {RoundDown(h - 1, block.h), RoundDown(w - 1, block.w), RoundDown(c - 1, block.c)};
  return {begin, {h - begin.h, w - begin.w, c - begin.c}};
}

// One axis of a map in memory, and the bytes that one step along it has to clear.
struct Step {
  int64_t count;
  int64_t stride;
  int64_t inner_bytes;
};

// From the inside out.
std::array<Step, 2> StepsOf(const FeatureMap& map) {
  const auto [h, w, c] = map.shape;
  const Step inner = map.layout == Layout::kBricks ? Step{CeilDiv(c, kBrickDepth), map.stride_c, w * map.stride_x}
                                                   : Step{w, map.stride_x, c * SizeOf(map.type)};
  return {inner, {h, map.stride_y, (inner.count - 1) * inner.stride + inner.inner_bytes}};
}

// An axis with one element has no stride to compare, but must fit into the other's.
bool Agree(const Step& a, const Step& b) {
  if (a.count > 1 && b.count > 1) return a.stride == b.stride;
  return (a.count == 1 || b.inner_bytes <= a.stride) && (b.count == 1 || a.inner_bytes <= b.stride);
}

// How `input` sees the bytes that were written as `output`.
const char* ViewOf(const FeatureMap& input, const FeatureMap& output) {
  const bool same_grid = input.layout == output.layout && SizeOf(input.type) == SizeOf(output.type) &&
                         std::ranges::equal(StepsOf(input), StepsOf(output), Agree);
  if (!same_grid) return "a reshaped view";
  return input.shape == output.shape && input.tiles == output.tiles ? "the same view" : "a shifted or resized view";
}

class Tracker {
 public:
  Tracker(const target::Npu& npu, Counts& counts)
      : npu_(npu), counts_(counts), dmas_{"DMA", npu.unfinished_dmas}, kernels_{"kernel", kUnfinishedKernels} {}

  void operator()(const sim::Stop&) {}
  void operator()(const sim::Branch&) {}

  void operator()(const sim::Wait& wait) {
    const std::string name = wait.for_dma ? "DMA_WAIT" : "KERNEL_WAIT";
    ++counts_[Join(name, ": is ", std::to_string(wait.unfinished))];
    if (!chain_.links.empty()) ++counts_[name + ": is inside a chain"];
    std::deque<Work>& started = (wait.for_dma ? dmas_ : kernels_).started;
    for (size_t i = wait.unfinished; i < started.size(); ++i) started[i].waited_for = true;
  }

  void operator()(const sim::Dma& dma) {
    const char* destination = dma.destination.region == sim::kTableRegion ? "table" : "destination";
    Work work = {
        {{"source", false, {LatticeOf(dma, dma.source)}}, {destination, true, {LatticeOf(dma, dma.destination)}}}};
    if (dma.indexed()) work.accesses.push_back({"indices", false, {IndicesOf(dma)}});
    CountConflicts(dmas_, work);
    if (std::ssize(dmas_.started) >= dmas_.depth && !dmas_.started[dmas_.depth - 1].waited_for) {
      ++counts_["DMA: starts on a queue that may be full"];
    }
    dmas_.Start(std::move(work));
  }

  void operator()(const Kernel& kernel) {
    Work link = {{{"input", false, FootprintOf(kernel.ifm, Lanes::kUsed)},
                  {"input", false, FootprintOf(kernel.ifm2, Lanes::kUsed)},
                  {"weights", false, ConstantsOf(kernel)},
                  {"table", false, {Lattice::Of(kernel.activation.table)}},
                  {"output", true, FootprintOf(kernel.ofm, Lanes::kUsed)}}};
    if (npu_.TablesShareShram() && kernel.activation.table.size_bytes == 0) {
      link.accesses.push_back({"buffers", true, {Lattice::Of(sim::kTableRegion, 0, target::kTableMemoryBytes)}});
    }
    CountConflicts(kernels_, link);
    chain_.accesses.insert(chain_.accesses.end(), link.accesses.begin(), link.accesses.end());
    chain_.links.push_back(kernel);
    if (kernel.ofm.storage == sim::Storage::kChained) return;
    if (chain_.links.size() > 1) ++counts_[Join("chain: has ", std::to_string(chain_.links.size()), " links")];
    CountInPlace();
    CountBlockDependency();
    kernels_.Start(std::exchange(chain_, {}));
  }

 private:
  bool Meet(const Footprint& a, const Footprint& b) { return sim::Meet(a, b, budget_); }

  // Each access against the newest conflicting operation of each engine.
  void CountConflicts(const Engine& own, const Work& later) {
    for (const Access& access : later.accesses) {
      for (const Engine* engine : {&dmas_, &kernels_}) CountConflict(own, access, *engine);
    }
  }

  void CountConflict(const Engine& own, const Access& access, const Engine& engine) {
    int between = 0;
    for (const Work& earlier : engine.started) {
      bool found = false;
      for (const Access& other : earlier.accesses) {
        if (!(access.writes || other.writes) || !Meet(access.bytes, other.bytes)) continue;
        // Starting an operation takes a place in its own engine's queue.
        const bool pushed_out = between + (&own == &engine) >= engine.depth;
        if (earlier.waited_for) {
          ++counts_[Join(own.name, ": meets an earlier ", engine.name, ", after a wait")];
        } else {
          ++counts_[Join(own.name, " ", access.role, ": meets an earlier ", engine.name, "'s ", other.role, ", after ",
                         pushed_out ? "a full queue alone" : "no wait")];
        }
        found = true;
      }
      if (found) return;
      ++between;
    }
  }

  void CountInPlace() {
    const Footprint written = FootprintOf(chain_.links.back().ofm, Lanes::kUsed);
    for (const Kernel& link : chain_.links) {
      for (const FeatureMap* input : {&link.ifm, &link.ifm2}) {
        if (!Meet(FootprintOf(*input, Lanes::kUsed), written)) continue;
        ++counts_[Join(KindOf(link), " ", NameOf(link, *input), ": is overwritten in place",
                       chain_.links.size() > 1 ? " by its chain" : "")];
      }
    }
  }

  void CountBlockDependency() {
    const int given = chain_.links.front().block_dependency;
    if (given == 0) return;
    if (kernels_.started.empty()) {
      ++counts_["BLOCKDEP: is above 0 in the first kernel"];
      return;
    }
    const Work& previous = kernels_.started[0];
    if (previous.waited_for) return;
    ++counts_[Join("BLOCKDEP: is ", std::to_string(given))];
    CountTrueDependencies(previous.links.back());
    CountEarlyOverwrite(previous);
    if (kernels_.started.size() < 2 || kernels_.started[1].waited_for) return;
    const int beyond = given - static_cast<int>(std::min<int64_t>(JobCount(npu_, previous.links.front()), given));
    const Kernel& older = kernels_.started[1].links.back();
    if (SafeBlockDependency(npu_, older, chain_.links, beyond, sim::Fetch::kWholeWindow, budget_) < beyond) {
      ++counts_["BLOCKDEP: reaches past a short kernel to the output of the one before"];
    }
  }

  void CountTrueDependencies(const Kernel& producer) {
    const Footprint written = FootprintOf(producer.ofm, Lanes::kUsed);
    const auto count = [&](const auto&... parts) { ++counts_[Join("BLOCKDEP: is above 0 ", parts...)]; };
    for (const Kernel& link : chain_.links) {
      for (const FeatureMap* input : {&link.ifm, &link.ifm2}) {
        if (!Meet(FootprintOf(*input, Lanes::kUsed), written)) continue;
        count("on a true dependency");
        count("from ", KindOf(producer));
        count("into ", KindOf(link), " ", NameOf(link, *input));
        count("across ", ViewOf(*input, producer.ofm));
        if (input->tile_count > 1) count("into a wrapped input");
        if (producer.ofm.tile_count > 1) count("from a wrapped output");
        if (producer.order != StoreOrder::kHwc) count("from a permuted output");
        if (producer.ofm.stride_y < 0 || producer.ofm.stride_x < 0) count("from a negative stride");
        if (link.window.upscale != Upscale::kNone) count("into an upscaled input");
        if (IsElementwise(link.function) && input->shape != link.shape) count("into a broadcast input");
        if (&link != &chain_.links.front()) count("into a later link of a chain");
      }
    }
  }

  void CountEarlyOverwrite(const Work& previous) {
    const Kernel& writer = chain_.links.back();
    Footprint first;
    AddFootprint(writer.ofm, sim::StoredBox(FirstBlock(writer), writer.shape, writer.order), Lanes::kUsed, first);
    for (const Kernel& link : previous.links) {
      Footprint last;
      for (const FeatureMap* input : {&link.ifm, &link.ifm2}) {
        AddFootprint(*input, InputBox(link, *input, LastBlock(link)), Lanes::kUsed, last);
      }
      if (Meet(first, last)) ++counts_["first block: overwrites the previous kernel's last input"];
      if (Meet(first, ConstantsOf(link))) ++counts_["first block: overwrites the previous kernel's weights"];
    }
  }

  const target::Npu& npu_;
  Counts& counts_;
  sim::StepBudget budget_{std::numeric_limits<int64_t>::max()};
  Engine dmas_;
  Engine kernels_;
  Work chain_;
};

}  // namespace

Status CountOrdering(const target::Npu& npu, ByteSpan stream, Counts& counts) {
  Tracker tracker(npu, counts);
  sim::Decoder decoder(npu, stream);
  while (const sim::Operation* operation = decoder.Next()) std::visit(tracker, operation->action);
  return decoder.status();
}

}  // namespace markeb::census
