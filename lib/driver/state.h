// Where a .tflite file keeps the state that the NPU reads and updates. docs/runtimes.md gives each form's reasons.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/options.h"
#include "formats/tflite/file/compiled.h"
#include "ir/graph.h"
#include "packing/kernel.h"

namespace markeb::driver {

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
StateChoice ChooseStateForm(const Options& options, const target::Target& target);

// The variables of one subgraph that a reset fills with the same byte, end to end in one tensor.
struct StateBlocks {
  std::vector<tflite::Tensor> tensors;        // For regions 3 and up.
  std::map<int, packing::Address> addresses;  // By the variable's source tensor.

  int64_t Bytes() const;
};

// Nothing if that takes more bases than a run-time passes.
std::optional<StateBlocks> GatherState(const tflite::Subgraph& subgraph, const ir::Graph& graph);

// Where in `block`, which GatherState made, the source's variable of this name starts.
std::optional<int64_t> OffsetInStateBlock(const tflite::Tensor& block, const std::string& variable);

struct StateCopies {
  std::vector<tflite::TensorCopy> before;
  std::vector<tflite::TensorCopy> after;
};

// Makes each variable of `graph` an input and an output, with new tensors in `subgraph`.
StateCopies PassStateThrough(tflite::Subgraph& subgraph, ir::Graph& graph);

}  // namespace markeb::driver
