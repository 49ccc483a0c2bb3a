// Where a .tflite file keeps the state that the NPU reads and updates. docs/runtimes.md gives each form's reasons.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/tflite/file/compiled.h"
#include "model/source.h"

namespace markeb::tflite {

enum class StateForm : uint8_t {
  // In tensors that the run-time places, and passes to the driver as bases 3 and up.
  kOwnBases,
  // The stream takes it as an input and gives it as an output, and the CPU copies both.
  kCopied,
  // At planned offsets, which TFLite Micro ignores before February 2023.
  kInArena,
  // Its operators stay on the CPU.
  kOnCpu,
};

struct StateChoice {
  StateForm form = StateForm::kInArena;
  // If not empty, resource variables stay on the CPU, for this reason. With kOnCpu, all state does.
  std::string cpu_reason;
};

// The form that is right on every run-time that the options and the target leave possible.
StateChoice ChooseStateForm(const model::SourceOptions& options, const target::Target& target);

// The variables of one subgraph that a reset fills with the same byte, end to end in one tensor.
struct StateBlocks {
  std::vector<Tensor> tensors;              // For regions 3 and up.
  std::map<int, model::Address> addresses;  // By the variable's source tensor.

  int64_t Bytes() const;
};

// Nothing if that takes more bases than a run-time passes.
std::optional<StateBlocks> GatherState(const Subgraph& subgraph, const ir::Graph& graph);

struct StateCopies {
  std::vector<TensorCopy> before;
  std::vector<TensorCopy> after;
};

// Makes each variable of `graph` an input and an output, with new tensors in `subgraph`.
StateCopies PassStateThrough(Subgraph& subgraph, ir::Graph& graph);

}  // namespace markeb::tflite
