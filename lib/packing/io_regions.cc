#include "packing/io_regions.h"

#include <algorithm>

#include "target/npu.h"

namespace markeb::packing {
namespace {

bool IsVariable(const ir::Graph& graph, ir::ValueId value) {
  const auto* input = graph.Producer<ir::Input>(value);
  return input != nullptr && input->variable;
}

bool IsIn(const PackedGraph& graph, const View& view, int region) {
  return view.storage.valid() && graph.storage(view.storage).fixed &&
         graph.storage(view.storage).fixed->region == region;
}

}  // namespace

std::map<ir::ValueId, int64_t> LayOutIoRegions(const ir::Graph& graph, std::vector<Segment>& segments,
                                               const std::optional<BandRequest>& bands) {
  // Firmware that calls a model's only stream itself expects a place for every input, read or not.
  if (segments.size() == 1 && !segments[0].cpu_node.valid()) {
    std::erase_if(segments[0].inputs, [&](ir::ValueId value) { return !IsVariable(graph, value); });
    segments[0].inputs.insert(segments[0].inputs.end(), graph.inputs.begin(), graph.inputs.end());
  }
  std::vector<std::vector<ir::ValueId>*> lists;
  std::map<ir::ValueId, std::vector<size_t>> lists_of;
  // The model's own inputs and outputs come first, in its order.
  std::vector<ir::ValueId> order = graph.inputs;
  order.insert(order.end(), graph.outputs.begin(), graph.outputs.end());
  for (Segment& segment : segments) {
    if (segment.cpu_node.valid()) continue;
    for (std::vector<ir::ValueId>* list : {&segment.inputs, &segment.outputs}) {
      for (const ir::ValueId value : *list) lists_of[value].push_back(lists.size());
      order.insert(order.end(), list->begin(), list->end());
      lists.push_back(list);
    }
  }
  std::map<ir::ValueId, int64_t> offsets;
  std::vector<int64_t> ends(lists.size());
  for (const ir::ValueId value : order) {
    if (offsets.contains(value) || IsVariable(graph, value)) continue;
    int64_t& offset = offsets[value];
    for (const size_t list : lists_of[value]) offset = std::max(offset, ends[list]);
    int64_t size_bytes = graph.type(value).SizeBytes();
    if (bands && graph.value(value).source_tensor == bands->source_tensor)
      size_bytes = size_bytes / bands->image_rows * bands->band_rows;
    for (const size_t list : lists_of[value]) ends[list] = offset + RoundUp(size_bytes, target::kAlignment);
  }
  const auto rank = [&](ir::ValueId value) { return offsets.contains(value) ? offsets[value] : INT64_MAX; };
  for (std::vector<ir::ValueId>* list : lists)
    std::stable_sort(list->begin(), list->end(), [&](ir::ValueId a, ir::ValueId b) { return rank(a) < rank(b); });
  return offsets;
}

int LastInputReader(const PackedGraph& graph) {
  const auto reads = [&](const Kernel& kernel) {
    return std::any_of(kernel.inputs.begin(), kernel.inputs.end(),
                       [&](const Operand& input) { return IsIn(graph, input.view, target::kInputRegion); });
  };
  return static_cast<int>(graph.kernels.rend() - std::find_if(graph.kernels.rbegin(), graph.kernels.rend(), reads)) - 1;
}

int FirstOutputWriter(const PackedGraph& graph) {
  const auto writes = [&](const Kernel& kernel) {
    return !kernel.outputs.empty() && IsIn(graph, kernel.output(), target::kOutputRegion);
  };
  return static_cast<int>(std::find_if(graph.kernels.begin(), graph.kernels.end(), writes) - graph.kernels.begin());
}

}  // namespace markeb::packing
