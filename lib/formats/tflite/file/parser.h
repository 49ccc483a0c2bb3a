// The steps of ReadModel.
#pragma once

#include "formats/tflite/file/reader.h"
#include "support/context.h"
#include "support/status.h"

namespace markeb::tflite {

inline constexpr uint32_t kSchemaVersion = 3;
inline constexpr char kMemoryPlanName[] = "OfflineMemoryAllocation";

// The file's tables as structs, with every tensor and buffer index in range, or kNoTensor in a signature. Nothing else
// is checked yet.
StatusOr<Model> ParseModel(ByteSpan file, const Context& context);

// Whether the file says that the tensor's data is in another file.
bool HasExternalData(const Tensor& tensor);

// The axes of the tensor that the file leaves open, as a bit for each.
uint32_t OpenAxes(const Tensor& tensor);

// For each tensor, whether it is an input or output of the subgraph.
std::vector<bool> InterfaceOf(const Subgraph& subgraph);

// Gives each value a tensor of its own where an operator writes over an input, a constant or an earlier result.
void SeparateWrites(Model& model);

// A signature is stale if it names a tensor that is no input or output. It is pointed at the right one where only one
// can be meant, and dropped otherwise. Returns a warning for each.
std::vector<std::string> RepairSignatures(Model& model);

// Removes the content of the subgraphs that can never run. Returns whether there were any.
bool EmptyUnusedSubgraphs(Model& model);

// Checks the tensors in use, who writes and reads them, and the calls between subgraphs. Trims constants to size.
Status CheckStructure(Model& model);

// Checks a shape that the file or inference gives to the tensor.
Status CheckShape(const Tensor& tensor, const Shape& shape);

// Whether the result is decided before the model runs.
bool IsFoldable(const Operands& operands);

// An empty part adds nothing to a concatenation, which can go on the NPU without it.
void DropEmptyParts(const Subgraph& subgraph, Operator& op);

// Moves to `folded` the operators whose outputs are now constant or unused.
void DropDeadOperators(Subgraph& subgraph);

// Replaces stale shapes and, with an evaluator, turns shape arithmetic into constants.
Status SettleShapes(Model& model, Evaluator evaluator, const Context& context);

}  // namespace markeb::tflite
