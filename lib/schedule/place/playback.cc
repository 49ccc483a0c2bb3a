#include "schedule/place/playback.h"

#include <algorithm>

#include "cost/envelope.h"
#include "cost/timeline.h"
#include "schedule/tuning.h"

namespace markeb::schedule {

using cost::TimedStep;

int64_t PlayBack(const target::Target& target, const Unrolled& unrolled, const Prefetched& prefetched) {
  const cost::Timing timing = cost::CalibratedTiming(target.npu);
  auto tile = unrolled.steps.begin();
  auto loaded = prefetched.loaded.begin();
  double cycles = 0;
  for (const std::vector<Step>& steps : prefetched.steps) {
    std::vector<TimedStep> timeline;
    const auto add = [&](TimedStep step, int64_t command_bytes) {
      const cost::TransferCycles fetch = cost::AnalyseCommands(target, static_cast<double>(command_bytes), timing);
      step.commands = {fetch.transfer, fetch.port};
      timeline.push_back(step);
    };
    int loads = 0;
    std::vector<int> load_of(unrolled.blobs.size());  // How many loads there had been, with each blob's latest.
    cost::Breakdown previous;
    for (const Step& step : steps) {
      if (const auto* load = std::get_if<Load>(&step)) {
        const auto size_bytes = static_cast<double>(unrolled.blob_bytes[load->blob.index]);
        const cost::TransferCycles dma =
            cost::AnalyseDma(target, target.constant_port, target.cache_port, size_bytes, 1, timing);
        add({.kind = TimedStep::kKernelWait, .allowed = loaded++->steps_since_freed}, tuning::kLoadCommandBytes);
        add({.kind = TimedStep::kDma,
             .allowed = cost::DmasInFlight(target.npu) - 1,
             .lead_in = dma.latency,
             .work = {dma.transfer, dma.port}},
            0);
        load_of[load->blob.index] = ++loads;
        continue;
      }
      const Compute& compute = std::get<Compute>(step);
      const bool repeats = tile != unrolled.steps.begin() && std::prev(tile)->compute.kernel == compute.kernel;
      add({.kind = TimedStep::kDmaWait, .allowed = loads},
          repeats ? tuning::kRepeatCommandBytes : tuning::kKernelCommandBytes);
      for (const BlobUse& use : {compute.weights, compute.scales}) {
        if (use.loaded) timeline.back().allowed = std::min(timeline.back().allowed, loads - load_of[use.blob.index]);
      }
      cost::Breakdown work = (compute.weights.loaded ? tile->member->cost->buffered : tile->member->cost->direct).parts;
      for (double* part : {&work.total, &work.blocks, &work.port[0], &work.port[1]}) *part *= tile->share;
      add(cost::KernelStep(work, previous, OverlappedBlocks(previous)), 0);
      previous = work;
      ++tile;
    }
    cycles += cost::PlayTimeline(timeline);
  }
  return cost::WholeNumber(cycles);
}

}  // namespace markeb::schedule
