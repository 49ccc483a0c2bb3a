#include "cost/cost.h"

#include "cost/operation_model.h"

namespace markeb::cost {

int64_t LoneCycles(const target::Target& target, const Workload& workload, const target::Blocking& blocking) {
  if (workload.ofm.shape.Elements() <= 0) return 0;
  const Breakdown breakdown = Analyse(target, workload, blocking, CalibratedTiming(target.npu));
  return WholeNumber(breakdown.total) + WholeNumber(breakdown.fill) + WholeNumber(breakdown.drain);
}

int64_t DmaCycles(const target::Target& target, int source_port, int destination_port, int64_t size_bytes) {
  const TransferCycles dma = AnalyseDma(target, source_port, destination_port, static_cast<double>(size_bytes), 1,
                                        CalibratedTiming(target.npu));
  return WholeNumber(dma.latency + dma.transfer);
}

int64_t CommandCycles(const target::Target& target, int64_t size_bytes) {
  return WholeNumber(AnalyseCommands(target, static_cast<double>(size_bytes), CalibratedTiming(target.npu)).transfer);
}

}  // namespace markeb::cost
