#include "formats/tflite/state.h"

#include "formats/tflite/micro/state_block.h"

namespace markeb::tflite {
namespace {

constexpr size_t kMostBlocks = target::kRegionCount - target::kFirstTensorRegion;

// A plain tensor like `variable`.
int AddStandIn(Subgraph& subgraph, int variable, const char* suffix) {
  const Tensor state = subgraph.tensors[variable];
  subgraph.tensors.push_back({state.name + suffix, state.type, state.shape, state.quantization});
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

}  // namespace

StateChoice ChooseStateForm(const model::SourceOptions& options, const target::Target& target) {
  // One interpreter's start-up writes all over the planned part of a shared arena, and so over another's state.
  if (options.no_interpreter || (options.state_in_arena && !options.shares_arena)) return {StateForm::kInArena};
  constexpr char kRemedy[] = "; state-in-arena keeps it on the NPU, as bare and raw output do";
  if (options.separate_io_regions) {
    return {StateForm::kOnCpu,
            std::string("with separate-io-regions, the run-time keeps no state for the NPU") + kRemedy};
  }
  // That delegate passes no further bases, and its interpreter cannot order two operators that share a variable.
  if (target.npu.family == target::Family::kU65 && !options.shares_arena) {
    return {StateForm::kInArena,
            std::string("NXP's delegate for the U65 would reset this state at every inference") + kRemedy};
  }
  // Firmware with its arena behind AXI1 sends region 1 there, but leaves the further regions on AXI0.
  return {target.arena_port == 0 ? StateForm::kOwnBases : StateForm::kCopied};
}

int64_t StateBlocks::Bytes() const {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.ByteSize();
  return bytes;
}

std::optional<StateBlocks> GatherState(const Subgraph& subgraph, const ir::Graph& graph) {
  StateBlocks blocks;
  std::map<uint8_t, size_t> block_of_fill;
  for (const ir::Node& node : graph.nodes) {
    const auto* input = std::get_if<ir::Input>(&node.op);
    if (input == nullptr || !input->variable) continue;
    const int index = graph.value(node.results[0]).source_tensor;
    const Tensor& variable = subgraph.tensors[index];
    const auto [entry, is_new] = block_of_fill.emplace(InitialStateByte(variable), blocks.tensors.size());
    if (is_new) blocks.tensors.push_back(EmptyStateBlock(entry->first));
    blocks.addresses[index] = {target::kFirstTensorRegion + static_cast<int>(entry->second),
                               AddToStateBlock(variable, blocks.tensors[entry->second])};
  }
  if (blocks.tensors.size() > kMostBlocks) return std::nullopt;
  return blocks;
}

StateCopies PassStateThrough(Subgraph& subgraph, ir::Graph& graph) {
  StateCopies copies;
  std::map<ir::ValueId, int> variables;
  for (ir::NodeId id{0}; id.index < std::ssize(graph.nodes); ++id.index) {
    ir::Node& node = graph.nodes[id.index];
    if (auto* input = std::get_if<ir::Input>(&node.op); input != nullptr && input->variable) {
      ir::Value& value = graph.values[node.results[0].index];
      const int variable = variables[node.results[0]] = value.source_tensor;
      input->variable = false;
      value.source_tensor = AddStandIn(subgraph, variable, "/before");
      graph.inputs.push_back(node.results[0]);
      copies.before.push_back({variable, value.source_tensor});
    } else if (std::holds_alternative<ir::Assign>(node.op)) {
      const int variable = variables[node.operands[0]];
      const int after = AddStandIn(subgraph, variable, "/after");
      const ir::ValueId result{static_cast<int32_t>(graph.values.size())};
      graph.values.push_back({graph.type(node.operands[1]), id, after, subgraph.tensors[after].name});
      node = {ir::Reshape{}, {node.operands[1]}, {result}, node.source_op};
      graph.outputs.push_back(result);
      copies.after.push_back({after, variable});
    }
  }
  return copies;
}

}  // namespace markeb::tflite
