// Compiled models: how `ethos-u` operators and their memory sit in a TFLite model.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "formats/tflite/file/model.h"
#include "model/notes.h"
#include "support/status.h"

namespace markeb::tflite {

// An `ethos-u` operator's inputs start with its payload, constants, scratch and fast scratch.
inline constexpr size_t kNpuMemoryInputs = 4;

inline constexpr char kCompiledDescription[] = "Compiled by markeb";

bool IsNpuOperator(const Operator& op);
bool IsCompiled(const Model& model);
// Empty for another compiler's file.
model::Notes NotesOf(const Model& model);

// What the run-times fill state with: the zero point for int8, otherwise 0.
uint8_t InitialStateByte(const Tensor& tensor);

// Whether TFLite Micro looks in the plan for the tensor's place.
bool TakesArena(const Tensor& tensor);

// Those that the interface or an operator lists. The writer drops the others.
std::vector<bool> UsedTensors(const Subgraph& subgraph);

// An `ethos-u` operator of a model that was read, whoever compiled it.
struct NpuOperatorView {
  ByteSpan payload;         // The driver's header and the command stream.
  ByteSpan constants;       // Region 0.
  int scratch = kNoTensor;  // The tensor that stands for region 1.
  int fast_scratch = kNoTensor;
  int64_t scratch_bytes = 0;
  int64_t fast_scratch_bytes = 0;  // Some compilers repeat `scratch_bytes` here when the stream has no region 2.
  std::vector<int> inputs;         // The model's own tensors, variables included.
  std::vector<int> outputs;
};

StatusOr<NpuOperatorView> ViewNpuOperator(const Subgraph& subgraph, const Operator& op);

struct TensorPlacement {
  int tensor = kNoTensor;
  int64_t offset = 0;
};

// With separate I/O regions, where an operator's inputs or outputs lie in theirs: as the plan says, or else end to
// end. Variables stay in the arena.
std::vector<TensorPlacement> PlacesInRegion(const Subgraph& subgraph, const std::vector<int>& tensors);

// In the plan below, a tensor index counts the source subgraph's tensors and then SubgraphPlan::new_tensors.

struct KeptOperator {
  int index = 0;             // Into the source's Subgraph::operators.
  std::map<int, int> bands;  // If it does only part of the work: the tensor that stands for each of the source's.
};

struct NpuOperator {
  Bytes payload;
  std::vector<int> inputs;  // Variables included.
  std::vector<int> outputs;
};

// By the CPU, as a RESHAPE.
struct TensorCopy {
  int from = kNoTensor;
  int to = kNoTensor;
};

struct SubgraphPlan {
  std::vector<Tensor> new_tensors;
  std::vector<std::variant<KeptOperator, NpuOperator, TensorCopy>> operators;  // In running order.
  std::vector<TensorPlacement> placements;      // In region 1. The run-time places the others.
  std::vector<TensorPlacement> region_offsets;  // In separate I/O regions. Arm's Linux delegate has them from the plan.
  // This subgraph's region 1 is `scratch_bytes` long and starts at `scratch_offset` in the arena. It must not overlap
  // that of a subgraph that calls it.
  int64_t scratch_offset = 0;
  int64_t scratch_bytes = 0;
};

struct ModelPlan {
  std::vector<SubgraphPlan> subgraphs;  // One for each of the source's.
  Bytes constants;                      // Region 0, which all streams share.
  int64_t fast_scratch_bytes = 0;       // Region 2.
  int64_t fast_scratch_offset = 0;      // In the arena, for a driver that has no fast memory to put in its place.
  int64_t lasting_bytes = 0;            // At the arena's start: see model/lasting.h.
  // A payload whose stream only stops. TFLite Micro takes a planned variable or a lasting tensor for dead after its
  // last use and may put a later kernel's temporaries on it, so where that could happen an operator with this payload
  // ends the model.
  Bytes idle_payload;
  model::Notes notes;
};

// The compiled model, ready for WriteModel. The source's interface, signatures and metadata are kept, and its memory
// plan is not.
StatusOr<Model> AssembleCompiledModel(const Model& source, ModelPlan plan);

}  // namespace markeb::tflite
