#include "model/lasting.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace markeb::model {
namespace {

// Each with the name by which the user can always give it.
std::vector<std::pair<std::string, int>> EdgesOf(const Subgraph& subgraph) {
  std::vector<std::pair<std::string, int>> edges;
  for (const auto& [role, tensors] : {std::pair("input", &subgraph.inputs), std::pair("output", &subgraph.outputs)}) {
    for (size_t i = 0; i < tensors->size(); ++i) edges.emplace_back(absl::StrCat(role, i), (*tensors)[i]);
  }
  return edges;
}

Status RefuseTensorName(const Subgraph& subgraph, const std::string& name) {
  constexpr size_t kShown = 8;
  std::vector<std::string> known;
  for (const auto& [alias, tensor] : EdgesOf(subgraph)) {
    if (known.size() < kShown) known.push_back(safe::StrFormat("%s ('%s')", alias, subgraph.tensors[tensor].name));
  }
  return InvalidConfig("keep-tensors: the model has no tensor '%s' that can be kept; it has %s", name,
                       absl::StrJoin(known, ", "));
}

StatusOr<std::set<int>> KeptTensors(const ImportedSubgraph& imported, const SourceOptions& options, bool is_main) {
  const Subgraph& source = imported.source;
  std::set<int> kept;
  if (options.keep_inputs && imported.is_entry) kept.insert(source.inputs.begin(), source.inputs.end());
  for (const std::string& name : is_main ? options.kept_tensors : std::vector<std::string>()) {
    const std::optional<int> tensor = FindTensor(source, name);
    if (!tensor || std::ranges::count(source.inputs, *tensor) + std::ranges::count(source.outputs, *tensor) == 0)
      return RefuseTensorName(source, name);
    kept.insert(*tensor);
  }
  // They are in the caller's own memory.
  if (options.separate_io_regions) kept.clear();
  // Nothing can overwrite these.
  std::erase_if(
      kept, [&](int index) { return source.tensors[index].is_constant || source.tensors[index].ElementCount() == 0; });
  for (const int index : kept) {
    if (std::ranges::count(imported.graph.values, index, &ir::Value::source_tensor) > 0) continue;
    return Unsupported("tensor '%s' cannot be kept, since the run-time places it; copy it in the firmware",
                       source.tensors[index].name);
  }
  return kept;
}

}  // namespace

std::optional<int> FindTensor(const Subgraph& subgraph, const std::string& name) {
  const std::vector<std::pair<std::string, int>> edges = EdgesOf(subgraph);
  for (const bool by_alias : {true, false}) {
    for (const auto& [alias, tensor] : edges) {
      if (name == (by_alias ? alias : subgraph.tensors[tensor].name)) return tensor;
    }
  }
  for (const Operator& op : subgraph.operators) {
    for (const int tensor : op.outputs) {
      if (subgraph.tensors[tensor].name == name) return tensor;
    }
  }
  return std::nullopt;
}

StatusOr<int64_t> PlaceLastingTensors(Source& source, int64_t offset, int64_t alignment) {
  const SourceOptions& options = source.request.options;
  for (ImportedSubgraph& imported : source.subgraphs) {
    MARKEB_ASSIGN_OR_RETURN(std::set<int> lasting,
                            KeptTensors(imported, options, &imported == source.subgraphs.data()));
    for (const ir::Node& node : imported.graph.nodes) {
      const auto* input = std::get_if<ir::Input>(&node.op);
      if (input == nullptr || !input->variable) continue;
      const int index = imported.graph.value(node.results[0]).source_tensor;
      if (options.shares_arena) lasting.insert(index);
      if (!options.separate_persistent_region) continue;
      imported.fixed_addresses[index] = {target::kPersistentRegion, imported.state_bytes};
      imported.state_bytes += RoundUp(imported.source.tensors[index].ByteSize(), target::kAlignment);
    }
    for (const int index : lasting) {
      if (imported.fixed_addresses.contains(index)) continue;
      const Tensor& tensor = imported.source.tensors[index];
      // Only the NPU touches the state, so its pieces may share lines.
      const int64_t granule = tensor.is_variable ? target::kAlignment : std::max(alignment, target::kCacheLineBytes);
      offset = RoundUp(offset, granule);
      imported.fixed_addresses[index] = {target::kLastingRegion, offset};
      offset += RoundUp(tensor.ByteSize(), granule);
    }
  }
  return target::WholeLines(offset);
}

}  // namespace markeb::model
