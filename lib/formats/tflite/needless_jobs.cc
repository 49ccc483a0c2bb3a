#include "formats/tflite/needless_jobs.h"

#include <algorithm>

#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/micro/kernels.h"
#include "model/jobs.h"

namespace markeb::tflite {
namespace {

// For each operator on the NPU its job, if each runs as soon as it can and the CPU goes first. That makes the fewest.
std::map<int, std::vector<int>> OperatorsByJob(const model::ImportedSubgraph& imported) {
  std::map<int, std::vector<int>> jobs;
  // Even turns are the CPU's, and odd ones the NPU's.
  std::vector<int> ready(imported.source.tensors.size());
  int ordered = 0;
  for (int index = 0; index < std::ssize(imported.source.operators); ++index) {
    const model::Operator& op = imported.source.operators[index];
    const bool is_on_npu = imported.cpu_reasons[index].empty();
    const bool keeps_order = !is_on_npu && imported.MustKeepOrder(index);
    int turn = keeps_order ? ordered : 0;
    for (const int input : op.inputs) turn = std::max(turn, ready[input]);
    turn += (turn % 2 == 1) != is_on_npu;
    for (const int output : op.outputs) ready[output] = turn;
    if (keeps_order) ordered = turn;
    if (is_on_npu) jobs[turn].push_back(index);
  }
  return jobs;
}

bool SuitsMicro(const Subgraph& subgraph, const Operator& op) {
  return !RowOf(op.code).micro.data.empty() && WhyMicroRefuses(subgraph, op).empty() &&
         WhyMicroMisreads(subgraph, op).empty();
}

// Roughly, beyond the call. Nothing for an operator that works on a network's own data.
std::optional<int64_t> BookkeepingCycles(const Subgraph& subgraph, const Operator& op, const model::Operator& outline) {
  constexpr int64_t kCyclesPerElement = 14;
  constexpr TypeSet kIndexTypes = {TensorType::kInt32, TensorType::kInt64, TensorType::kBool};
  if (HasSideEffects(subgraph, op) || !SuitsMicro(subgraph, op)) return std::nullopt;
  if (outline.only_renames) return 0;
  int64_t elements = 0;
  for (const std::vector<int>* tensors : {&outline.inputs, &outline.outputs}) {
    for (const int index : *tensors) {
      const Tensor& tensor = subgraph.tensors[index];
      if (!kIndexTypes.Has(tensor.type)) return std::nullopt;
      elements = std::max(elements, tensor.ElementCount());
    }
  }
  return elements * kCyclesPerElement;
}

}  // namespace

std::map<int, std::string> OperatorsOfNeedlessJobs(const Subgraph& subgraph, const model::ImportedSubgraph& imported) {
  std::map<int, std::string> reasons;
  for (const auto& [turn, operators] : OperatorsByJob(imported)) {
    int64_t cycles = 0;
    for (const int index : operators) {
      cycles += BookkeepingCycles(subgraph, subgraph.operators[index], imported.source.operators[index])
                    .value_or(model::kJobCpuCycles);
    }
    if (cycles >= model::kJobCpuCycles) continue;
    for (const int index : operators) {
      reasons[index] =
          safe::StrFormat("it only %s, and a job for that would take the CPU longer than the operator does",
                          imported.source.operators[index].only_renames ? "renames a tensor" : "keeps a count");
    }
  }
  return reasons;
}

}  // namespace markeb::tflite
