#include "sim/hazards.h"

#include <algorithm>

#include "sim/block_dependency.h"
#include "sim/decoder.h"
#include "sim/memory_state.h"
#include "sim/rules.h"

namespace markeb::sim {
namespace {

// A step takes a few nanoseconds.
constexpr int64_t kMaxCheckSteps = int64_t{1} << 31;
constexpr int64_t kStepsPerOperation = 250;
constexpr int64_t kStepsPerComparison = 8;
constexpr int64_t kStepsBetweenReports = 1 << 20;
constexpr size_t kUnfinishedKernels = 2;
// Bounds the work of comparing an operation with every DMA that has had no wait.
constexpr size_t kMaxDmasWithoutWait = 64;

// A DMA, a kernel operation or a whole chain that may still be running.
struct Unfinished {
  int64_t offset = 0;
  Footprint reads;
  Footprint writes;
};

struct UnfinishedKernel : Unfinished {
  Kernel last_link;
  int64_t jobs = 0;
};

template <typename T>
void KeepNewest(std::vector<T>& list, size_t count) {
  if (list.size() > count) list.erase(list.begin(), list.end() - count);
}

void AddSpans(std::span<const Span> spans, Footprint& footprint) {
  for (const Span& span : spans) {
    if (span.size_bytes > 0) footprint.push_back(Lattice::Of(span));
  }
}

// Whether each element of `input` is read only for the output element that is stored at the same address.
bool IsElementForElement(const Kernel& reader, const FeatureMap& input, const Kernel& writer) {
  const Window& window = reader.window;
  const Function f = reader.function;
  // A depth sum has its input's shape only if that has one channel.
  const bool reads_in_place = (IsElementwise(f) || IsPool(f) || f == Function::kDepthwise) &&
                              window.y.taps * window.x.taps == 1 && window.y.pad_before + window.x.pad_before == 0 &&
                              window.y.stride * window.x.stride == 1 && window.upscale == Upscale::kNone;
  const bool pointwise = &input == &reader.ifm2 ? f != Function::kMatMul : reads_in_place;
  const FeatureMap& output = writer.ofm;
  const Hwc& shape = input.shape;
  return pointwise && writer.order == StoreOrder::kHwc && shape == output.shape && input.layout == output.layout &&
         SizeOf(input.type) == SizeOf(output.type) && input.tiles == output.tiles &&
         (shape.h == 1 || input.stride_y == output.stride_y) && (shape.w == 1 || input.stride_x == output.stride_x) &&
         (shape.c <= kBrickDepth || input.stride_c == output.stride_c);
}

// Moves a place to the alias's host if it is in the alias, and says whether it was.
template <typename Place>
bool Rehost(const Alias& alias, Place& place) {
  if (place.region != alias.region) return false;
  place.region = alias.host;
  return true;
}

void Resolve(const Alias& alias, Operation& operation) {
  const auto move = [&](auto& place) { place.offset += Rehost(alias, place) ? alias.offset : 0; };
  if (auto* dma = std::get_if<Dma>(&operation.action)) {
    for (DmaSide* side : {&dma->source, &dma->destination, &dma->indices}) move(*side);
  } else if (auto* kernel = std::get_if<Kernel>(&operation.action)) {
    std::ranges::for_each(kernel->weights, move);
    std::ranges::for_each(kernel->scales, move);
    for (FeatureMap* map : {&kernel->ifm, &kernel->ifm2, &kernel->ofm}) {
      if (!map->in_memory() || !Rehost(alias, *map)) continue;
      for (Tile& tile : std::span(map->tiles).first(map->tile_count)) tile.base += alias.offset;
    }
  }
}

class Checker {
 public:
  Checker(const target::Npu& npu, const Environment& environment)
      : npu_(npu), aliases_(environment.aliases), commands_(npu), memory_(environment, recorder_, budget_) {}

  Status Check(ByteSpan stream, const Context& context) {
    Decoder decoder(npu_, stream);
    int64_t next_report = kMaxCheckSteps - kStepsBetweenReports;
    while (const Operation* operation = decoder.Next()) {
      if (aliases_.empty()) {
        Check(*operation);
      } else {
        Operation resolved = *operation;
        for (const Alias& alias : aliases_) Resolve(alias, resolved);
        Check(resolved);
      }
      if (!budget_.Spend(kStepsPerOperation)) return LimitExceeded("the command stream is too much work to check");
      if (budget_.left() > next_report) continue;
      next_report = budget_.left() - kStepsBetweenReports;
      MARKEB_RETURN_IF_ERROR(context.Progress("check", static_cast<double>(decoder.offset()) / stream.size()));
    }
    recorder_.MoveTo(decoder.offset());
    recorder_.Require(decoder.status().ok(), Fault::kMalformed, "%s", MessageOf(decoder.status()));
    return OkStatus();
  }

  Findings TakeFindings() { return recorder_.Take(); }

 private:
  void Check(const Operation& operation) {
    offset_ = operation.offset;
    recorder_.MoveTo(offset_);
    if (operation.unwritten) {
      recorder_.Require(false, Fault::kUnwrittenRegister, "the operation needs %s",
                        commands_.Find(*operation.unwritten)->name);
    }
    if (operation.unknown_setting != nullptr) {
      recorder_.Require(false, Fault::kUnknownBehaviour, "%s", operation.unknown_setting);
    }
    std::visit([this](const auto& action) { Visit(action); }, operation.action);
  }

  void Visit(const Stop&) {
    RequireNoChain("the end of the stream");
    memory_.CheckOutputs();
  }

  // With nothing unfinished at any branch, the order of the bytes stands for every path.
  void Visit(const Branch&) {
    RequireNoChain("a branch");
    recorder_.Require(kernels_.empty() && dmas_.empty(), Fault::kMissingWait, "work is unfinished at a branch");
  }

  void Visit(const Wait& wait) {
    if (wait.for_dma) {
      KeepNewest(dmas_, wait.unfinished);
    } else {
      RequireNoChain("a KERNEL_WAIT");
      KeepNewest(kernels_, wait.unfinished);
    }
  }

  void Visit(const Dma& dma) {
    RequireNoChain("a DMA");
    CheckDmaRules(npu_, dma, recorder_);
    Unfinished work = {offset_, {LatticeOf(dma, dma.source)}, {LatticeOf(dma, dma.destination)}};
    if (dma.indexed()) work.reads.push_back(IndicesOf(dma));
    const bool onto_itself = dma.source.region == dma.destination.region &&
                             dma.source.offset == dma.destination.offset && dma.runs * dma.planes == 1 &&
                             !dma.indexed();
    recorder_.Expect(!onto_itself, Fault::kOverlap, "a DMA copies a range onto itself");
    recorder_.Require(onto_itself || !Meet(work.reads, work.writes, budget_), Fault::kOverlap,
                      "a DMA's source and destination overlap");
    recorder_.Require(dma.destination.indexed || !OverlapsItself(work.writes, budget_), Fault::kOverlap,
                      "a DMA writes some bytes twice");
    RequireDmasFinished(work, npu_.unfinished_dmas - 1);
    for (const Unfinished& kernel : kernels_) {
      if (Conflict(kernel, work)) ReportMissingWait(kernel, "KERNEL");
    }
    memory_.Copy(dma);
    recorder_.Expect(dmas_.size() < kMaxDmasWithoutWait, Fault::kMissingWait, "over %d DMAs start without a DMA_WAIT",
                     kMaxDmasWithoutWait);
    KeepNewest(dmas_, kMaxDmasWithoutWait - 1);
    dmas_.push_back(std::move(work));
  }

  void Visit(const Kernel& kernel) {
    CheckKernelRules(npu_, kernel, recorder_);
    if (kernel.accumulator_input == AccumulatorInput::kKeep) {
      u85::CheckKeptAccumulators(last_on_mac_array_ ? &*last_on_mac_array_ : nullptr, kernel, recorder_);
    }
    if (npu_.isa == target::Isa::kU85 && !IsElementwise(kernel.function) && !IsResize(kernel.function)) {
      last_on_mac_array_ = kernel;
    }
    if (chain_.empty()) chain_reads_.clear();
    Unfinished work = {offset_};
    ReadConstants(kernel, work.reads);
    for (const FeatureMap* input : {&kernel.ifm, &kernel.ifm2}) {
      memory_.Read(input == &kernel.ifm ? "the IFM" : "IFM2", *input);
      AddFootprint(*input, {{}, input->shape}, Lanes::kUsed, work.reads);
    }
    work.writes = FootprintOf(kernel.ofm, Lanes::kWholeBricks);
    chain_.push_back(kernel);
    if (kernel.ofm.storage != Storage::kChained) CheckOwnOverlap(work.writes);
    if (DestroysTables(kernel)) {
      work.writes.push_back(Lattice::Of(kTableRegion, 0, target::kTableMemoryBytes));
      memory_.LoseTables();
    }
    RequireDmasFinished(work, npu_.unfinished_dmas);
    chain_reads_.insert(chain_reads_.end(), work.reads.begin(), work.reads.end());
    if (kernel.ofm.storage != Storage::kChained) {
      EndChain(std::move(work.writes));
    } else if (!recorder_.Require(chain_.size() < u85::kMaxChainLinks, Fault::kChain, "a chain has over 4 links")) {
      chain_.clear();
    }
  }

  void ReadConstants(const Kernel& kernel, Footprint& reads) {
    AddSpans(kernel.weights, reads);
    AddSpans(kernel.scales, reads);
    for (const Lattice& lattice : reads) memory_.Read("a stream of weights or scales", lattice);
    // They are fetched ahead of any block, so BLOCKDEP does not cover them.
    if (!kernels_.empty() && Meet(reads, kernels_.back().writes, budget_)) {
      ReportMissingWait(kernels_.back(), "KERNEL");
    }
    AddSpans({&kernel.activation.table, 1}, reads);
    memory_.Read("the table", Lattice::Of(kernel.activation.table));
  }

  // A kernel by itself is a chain of one link.
  void EndChain(Footprint writes) {
    const Kernel& last = chain_.back();
    if (npu_.isa == target::Isa::kU85) u85::CheckChain(chain_, recorder_);
    CheckBlockDependency();
    memory_.Write(last.ofm);
    KeepNewest(kernels_, kUnfinishedKernels - 1);
    kernels_.push_back({{offset_, std::move(chain_reads_), std::move(writes)}, last, JobCount(npu_, chain_.front())});
    chain_.clear();
  }

  void CheckOwnOverlap(const Footprint& writes) {
    recorder_.Require(!OverlapsItself(writes, budget_), Fault::kOverlap, "two elements of the OFM share an address");
    for (const Kernel& link : chain_) {
      for (const FeatureMap* input : {&link.ifm, &link.ifm2}) {
        if (input->region != chain_.back().ofm.region || IsElementForElement(link, *input, chain_.back())) continue;
        recorder_.Require(!Meet(FootprintOf(*input, Lanes::kUsed), writes, budget_), Fault::kOverlap,
                          "the OFM lies over %s, and not element for element", input == &link.ifm ? "the IFM" : "IFM2");
      }
      Footprint constants;
      AddSpans(link.weights, constants);
      AddSpans(link.scales, constants);
      recorder_.Require(!Meet(constants, writes, budget_), Fault::kOverlap, "the OFM lies over its weights or scales");
    }
  }

  void CheckBlockDependency() {
    int given = 0;
    for (const Kernel& link : chain_) given = std::max(given, link.block_dependency);
    recorder_.Expect(given == 0 || has_run_a_kernel_, Fault::kBlockDependency, "the first BLOCKDEP should be 0");
    has_run_a_kernel_ = true;
    if (given == 0 || kernels_.empty()) return;
    const UnfinishedKernel& previous = kernels_.back();
    recorder_.Require(!DestroysTables(chain_.back()) || DestroysTables(previous.last_link), Fault::kBlockDependency,
                      "BLOCKDEP is %d; it must be 0, or the previous operation's table is overwritten", given);
    if (const int safe = Safe(previous, given, Fetch::kWholeWindow); safe < given) {
      const bool arguable = Safe(previous, given, Fetch::kFirst32x64) == given;
      recorder_.Require(arguable, Fault::kBlockDependency,
                        "BLOCKDEP is %d; more than %d reads what 0x%x has yet to write", given, safe, previous.offset);
      recorder_.Expect(!arguable, Fault::kBlockDependency, "BLOCKDEP %d is safe only for the first sub-kernels", given);
    }
    if (kernels_.size() < 2 || previous.jobs >= given) return;
    const int beyond = given - static_cast<int>(previous.jobs);
    recorder_.Expect(Safe(kernels_.front(), beyond, Fetch::kWholeWindow) == beyond, Fault::kBlockDependency,
                     "BLOCKDEP %d reaches past the previous operation to the output of 0x%x", given,
                     kernels_.front().offset);
  }

  int Safe(const UnfinishedKernel& earlier, int limit, Fetch fetch) {
    if (!Meet(chain_reads_, earlier.writes, budget_)) return limit;
    budget_.Spend(kStepsPerOperation * limit);
    return SafeBlockDependency(npu_, earlier.last_link, chain_, limit, fetch, budget_);
  }

  bool Conflict(const Unfinished& earlier, const Unfinished& later) {
    return Meet(earlier.writes, later.reads, budget_) || Meet(earlier.writes, later.writes, budget_) ||
           Meet(earlier.reads, later.writes, budget_);
  }

  // Only a DMA_WAIT shows that a DMA has finished. That all but the newest `queued` have left a full queue is Vela's
  // model of the engine, which Arm does not state.
  void RequireDmasFinished(const Unfinished& later, size_t queued) {
    budget_.Spend(kStepsPerComparison * std::ssize(dmas_));
    for (size_t i = 0; i < dmas_.size(); ++i) {
      if (!Conflict(dmas_[i], later)) continue;
      if (dmas_.size() - i <= queued) {
        ReportMissingWait(dmas_[i], "DMA");
      } else {
        recorder_.Expect(false, Fault::kMissingWait,
                         "it shares bytes with the DMA at 0x%x, and only a full queue says that this has finished",
                         dmas_[i].offset);
      }
    }
  }

  void ReportMissingWait(const Unfinished& earlier, const char* engine) {
    recorder_.Require(false, Fault::kMissingWait,
                      "it shares bytes with the operation at 0x%x, and needs a %s_WAIT for it", earlier.offset, engine);
  }

  void RequireNoChain(const char* what) {
    recorder_.Require(chain_.empty(), Fault::kChain, "%s comes inside a chain", what);
  }

  bool DestroysTables(const Kernel& kernel) const {
    return npu_.TablesShareShram() && kernel.activation.table.size_bytes == 0;
  }

  const target::Npu& npu_;
  const std::vector<Alias> aliases_;
  const isa::CommandTable commands_;
  Recorder recorder_;
  StepBudget budget_{kMaxCheckSteps};
  MemoryState memory_;
  int64_t offset_ = 0;
  bool has_run_a_kernel_ = false;
  // Oldest first.
  std::vector<Unfinished> dmas_;  // All that no DMA_WAIT has covered.
  std::vector<UnfinishedKernel> kernels_;
  std::vector<Kernel> chain_;
  Footprint chain_reads_;
  std::optional<Kernel> last_on_mac_array_;
};

}  // namespace

StatusOr<Findings> CheckHazards(const target::Npu& npu, ByteSpan stream, const Environment& environment,
                                const Context& context) {
  for (int64_t size_bytes : environment.region_bytes) {
    if (size_bytes < 0 || size_bytes > MemoryState::kMaxRegionBytes) {
      return LimitExceeded("a region has %d bytes; the most is 4 GiB", size_bytes);
    }
  }
  Checker checker(npu, environment);
  MARKEB_RETURN_IF_ERROR(checker.Check(stream, context));
  return checker.TakeFindings();
}

Environment WithOneIoRegion(Environment environment) {
  int64_t& bytes = environment.region_bytes[target::kInputRegion];
  bytes = std::max(bytes, environment.region_bytes[target::kOutputRegion]);
  environment.outputs.clear();
  environment.aliases.push_back({target::kOutputRegion, target::kInputRegion});
  return environment;
}

}  // namespace markeb::sim
