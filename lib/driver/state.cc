#include "driver/state.h"

#include <charconv>

#include "support/math.h"

namespace markeb::driver {
namespace {

constexpr size_t kMostBlocks = target::kRegionCount - target::kFirstTensorRegion;
constexpr char kBlockName[] = "markeb state";

std::string MemberLabel(const std::string& variable) { return "; " + variable + " at "; }

// A run-time gives the driver an element count as a base's size, and caches are cleaned by that. So a block is bytes.
tflite::Tensor EmptyBlock(uint8_t fill) {
  return {.name = kBlockName,
          .type = tflite::TensorType::kInt8,
          .shape = {0},
          .quantization = {.scales = {1.0f}, .zero_points = {static_cast<int8_t>(fill)}},
          .is_variable = true};
}

// A plain tensor like `variable`.
int AddStandIn(tflite::Subgraph& subgraph, int variable, const char* suffix) {
  const tflite::Tensor state = subgraph.tensors[variable];
  subgraph.tensors.push_back({state.name + suffix, state.type, state.shape, state.quantization});
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

}  // namespace

StateChoice ChooseStateForm(const Options& options, const target::Target& target) {
  if (options.state_in_arena || options.no_interpreter) return {StateForm::kInArena};
  constexpr char kRemedy[] = "; state-in-arena keeps it on the NPU, as bare and raw output do";
  if (options.schedule.separate_io_regions) {
    return {StateForm::kOnCpu,
            std::string("with separate-io-regions, the run-time keeps no state for the NPU") + kRemedy};
  }
  // That delegate passes no further bases, and its interpreter cannot order two operators that share a variable.
  if (target.npu.family == target::Family::kU65) {
    return {StateForm::kInArena,
            std::string("NXP's delegate for the U65 would reset this state at every inference") + kRemedy};
  }
  // Firmware with its arena behind AXI1 sends region 1 there, but leaves the further regions on AXI0.
  return {target.arena_port == 0 ? StateForm::kOwnBases : StateForm::kCopied};
}

int64_t StateBlocks::Bytes() const {
  int64_t bytes = 0;
  for (const tflite::Tensor& tensor : tensors) bytes += tensor.ByteSize();
  return bytes;
}

std::optional<StateBlocks> GatherState(const tflite::Subgraph& subgraph, const ir::Graph& graph) {
  StateBlocks blocks;
  std::map<uint8_t, size_t> block_of_fill;
  for (const ir::Node& node : graph.nodes) {
    const auto* input = std::get_if<ir::Input>(&node.op);
    if (input == nullptr || !input->variable) continue;
    const int index = graph.value(node.results[0]).source_tensor;
    const tflite::Tensor& variable = subgraph.tensors[index];
    const auto [entry, is_new] = block_of_fill.emplace(tflite::InitialStateByte(variable), blocks.tensors.size());
    if (is_new) blocks.tensors.push_back(EmptyBlock(entry->first));
    tflite::Tensor& block = blocks.tensors[entry->second];
    blocks.addresses[index] = {target::kFirstTensorRegion + static_cast<int>(entry->second), block.shape[0]};
    // This lets `verify` compare it. One that stands for a resource has nothing to be compared with.
    if (variable.record != nullptr) block.name += MemberLabel(variable.name) + std::to_string(block.shape[0]);
    block.shape[0] += RoundUp(variable.ByteSize(), target::kAlignment);
  }
  if (blocks.tensors.size() > kMostBlocks) return std::nullopt;
  return blocks;
}

std::optional<int64_t> OffsetInStateBlock(const tflite::Tensor& block, const std::string& variable) {
  const std::string label = MemberLabel(variable);
  const size_t at = block.name.find(label);
  if (!block.is_variable || !block.name.starts_with(kBlockName) || at == std::string::npos) return std::nullopt;
  uint32_t offset = 0;
  const char* end = block.name.data() + block.name.size();
  if (std::from_chars(block.name.data() + at + label.size(), end, offset).ec != std::errc()) return std::nullopt;
  return offset;
}

StateCopies PassStateThrough(tflite::Subgraph& subgraph, ir::Graph& graph) {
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

}  // namespace markeb::driver
