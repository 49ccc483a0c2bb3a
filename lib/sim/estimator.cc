#include "sim/estimator.h"

#include <algorithm>
#include <optional>

#include "cost/operation_model.h"
#include "cost/timeline.h"
#include "sim/decoder.h"
#include "sim/estimator_workload.h"

namespace markeb::sim {
namespace {

using cost::TimedStep;

// Counts stay in doubles until the end, so that a hostile stream cannot overflow them.
struct PortSums {
  double busy = 0;
  cost::Traffic traffic;
  double weight_writes = 0;
  double commands = 0;
};

Bound BoundOf(const cost::Breakdown& kernel) {
  const std::array<double, 5> cycles = {kernel.array, kernel.output,
                                        std::max(kernel.latency, kernel.fill + kernel.drain), kernel.port[0],
                                        kernel.port[1]};
  return static_cast<Bound>(std::max_element(cycles.begin(), cycles.end()) - cycles.begin());
}

// Turns the operations of one stream into the steps of a timeline, under one timing model.
class StreamTimer {
 public:
  StreamTimer(const target::Target& target, const cost::Timing& timing) : target_(target), timing_(timing) {}

  void AddKernel(int64_t offset, const Kernel& kernel, const cost::Workload& workload) {
    const cost::Breakdown link = cost::Analyse(target_, workload, kernel.blocking, timing_);
    for (int port = 0; port < 2; ++port) {
      sums_[port].traffic.map_reads += link.traffic[port].map_reads;
      sums_[port].traffic.map_writes += link.traffic[port].map_writes;
      sums_[port].traffic.weight_reads += link.traffic[port].weight_reads;
    }
    const double macs = MacsOf(workload);
    macs_ += macs;
    Record({.offset = offset, .macs = cost::WholeNumber(macs)});
    if (chain_) {
      chain_->breakdown = cost::Chain(chain_->breakdown, link, timing_);
    } else {
      chain_ = {link, kernel.block_dependency, result_.operations.size() - 1};
    }
    if (kernel.ofm.storage != Storage::kChained) EndChain(offset);
  }

  void AddDma(int64_t offset, const Dma& dma) {
    const int source = target_.PortOf(dma.source.region);
    const int destination = dma.destination.region == kTableRegion ? -1 : target_.PortOf(dma.destination.region);
    const double runs = static_cast<double>(dma.runs) * dma.planes;
    const double bytes = runs * dma.run_bytes;
    const cost::TransferCycles cycles = cost::AnalyseDma(target_, source, destination, dma.run_bytes, runs, timing_);
    const bool weights = dma.source.region == target::kConstantRegion;
    (weights ? sums_[source].traffic.weight_reads : sums_[source].traffic.map_reads) += bytes;
    if (destination >= 0) (weights ? sums_[destination].weight_writes : sums_[destination].traffic.map_writes) += bytes;

    const Bound port = cycles.port[0] >= cycles.port[1] ? Bound::kPort0 : Bound::kPort1;
    Record({.offset = offset, .dma = true, .bound = cycles.latency > cycles.transfer ? Bound::kLatency : port});
    AddStep(offset, result_.operations.size() - 1,
            {.kind = TimedStep::kDma,
             .allowed = target_.npu.unfinished_dmas - 1,
             .lead_in = cycles.latency,
             .work = {cycles.transfer, cycles.port}});
  }

  // Its time goes to the next operation.
  void AddWait(int64_t offset, const Wait& wait) {
    AddStep(offset, chain_ ? chain_->operation : result_.operations.size(),
            {.kind = wait.for_dma ? TimedStep::kDmaWait : TimedStep::kKernelWait, .allowed = wait.unfinished});
  }

  StreamEstimate Finish(int64_t size_bytes) {
    if (chain_) EndChain(size_bytes - 4);
    AddWait(size_bytes - 4, {});
    result_.cycles = cost::WholeNumber(cost::PlayTimeline(steps_));
    ShareOutCycles();
    result_.compute_cycles = cost::WholeNumber(compute_);
    result_.macs = cost::WholeNumber(macs_);
    for (int port = 0; port < 2; ++port) {
      const PortSums& sums = sums_[port];
      result_.ports[port] = {cost::WholeNumber(sums.busy),
                             cost::WholeNumber(sums.traffic.map_reads),
                             cost::WholeNumber(sums.traffic.map_writes),
                             cost::WholeNumber(sums.traffic.weight_reads),
                             cost::WholeNumber(sums.weight_writes),
                             cost::WholeNumber(sums.commands)};
    }
    return std::move(result_);
  }

 private:
  // The links of a U85 chain so far. Any other kernel is a chain of one.
  struct OpenChain {
    cost::Breakdown breakdown;
    int block_dependency = 0;
    size_t operation = 0;
  };

  void Record(const OperationEstimate& operation) { result_.operations.push_back(operation); }

  void AddStep(int64_t offset, size_t operation, TimedStep step) {
    const auto bytes = static_cast<double>(std::max<int64_t>(0, offset + 4 - fetched_));
    fetched_ = offset + 4;
    const cost::TransferCycles fetch = cost::AnalyseCommands(target_, bytes, timing_);
    step.commands = {fetch.transfer, fetch.port};
    sums_[target_.constant_port].commands += bytes;
    for (int port = 0; port < 2; ++port) sums_[port].busy += step.commands.port[port] + step.work.port[port];
    steps_.push_back(step);
    owners_.push_back(operation);
  }

  void EndChain(int64_t offset) {
    const cost::Breakdown& kernel = chain_->breakdown;
    result_.operations[chain_->operation].bound = BoundOf(kernel);
    compute_ += std::max(kernel.array, kernel.output);
    AddStep(offset, chain_->operation, cost::KernelStep(kernel, previous_, chain_->block_dependency));
    previous_ = kernel;
    chain_.reset();
  }

  // Rounds the running sum, so that the shares add up to the total.
  void ShareOutCycles() {
    if (result_.operations.empty()) return;
    double sum = 0;
    int64_t shared = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const TimedStep& step = steps_[i];
      OperationEstimate& operation = result_.operations[std::min(owners_[i], result_.operations.size() - 1)];
      sum += step.busy + step.idle;
      const int64_t so_far = i + 1 == steps_.size() ? result_.cycles : std::min(cost::WholeNumber(sum), result_.cycles);
      operation.cycles += so_far - shared;
      shared = so_far;
      if (step.kind != TimedStep::kKernel && step.kind != TimedStep::kDma) continue;
      operation.start = cost::WholeNumber(step.start);
      operation.end = cost::WholeNumber(step.end);
      if (operation.cycles > 2 * step.busy + 1) operation.bound = Bound::kCommands;
    }
    for (size_t i = 1; i < result_.operations.size(); ++i) {
      OperationEstimate& link = result_.operations[i];
      const OperationEstimate& before = result_.operations[i - 1];
      if (link.end == 0) link = {link.offset, link.dma, before.start, before.end, link.cycles, before.bound, link.macs};
    }
  }

  const target::Target& target_;
  cost::Timing timing_;
  StreamEstimate result_;
  std::vector<TimedStep> steps_;
  std::vector<size_t> owners_;  // For each step, the operation that it counts towards.
  int64_t fetched_ = 0;         // Bytes of commands.
  std::optional<OpenChain> chain_;
  cost::Breakdown previous_;
  std::array<PortSums, 2> sums_;
  double compute_ = 0;
  double macs_ = 0;
};

// Branches are not taken: each command counts once.
Status FeedTimers(const target::Target& target, ByteSpan stream, std::span<StreamTimer> timers) {
  Decoder decoder(target.npu, stream);
  while (const Operation* operation = decoder.Next()) {
    if (const auto* kernel = std::get_if<Kernel>(&operation->action)) {
      const cost::Workload workload = WorkloadOf(target, *kernel);
      for (StreamTimer& timer : timers) timer.AddKernel(operation->offset, *kernel, workload);
    } else if (const auto* dma = std::get_if<Dma>(&operation->action)) {
      for (StreamTimer& timer : timers) timer.AddDma(operation->offset, *dma);
    } else if (const auto* wait = std::get_if<Wait>(&operation->action)) {
      for (StreamTimer& timer : timers) timer.AddWait(operation->offset, *wait);
    }
  }
  return decoder.status();
}

}  // namespace

const char* NameOf(Bound bound) {
  constexpr const char* kNames[] = {"mac", "output", "latency", "axi0", "axi1", "commands"};
  return kNames[static_cast<int>(bound)];
}

StatusOr<Estimates> EstimateStream(const target::Target& target, ByteSpan stream) {
  StreamTimer timers[] = {{target, cost::CalibratedTiming(target.npu)}, {target, cost::NominalTiming()}};
  MARKEB_RETURN_IF_ERROR(FeedTimers(target, stream, timers));
  const auto size_bytes = static_cast<int64_t>(stream.size());
  const int64_t nominal_cycles = timers[1].Finish(size_bytes).cycles;
  return Estimates{timers[0].Finish(size_bytes), nominal_cycles};
}

StatusOr<StreamEstimate> EstimateStream(const target::Target& target, ByteSpan stream, const cost::Timing& timing) {
  StreamTimer timer(target, timing);
  MARKEB_RETURN_IF_ERROR(FeedTimers(target, stream, {&timer, 1}));
  return timer.Finish(static_cast<int64_t>(stream.size()));
}

}  // namespace markeb::sim
