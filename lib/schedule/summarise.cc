#include "schedule/summarise.h"

#include <algorithm>
#include <map>

namespace markeb::schedule {
namespace {

constexpr size_t kTensorsNamed = 5;

const Group* FullestGroup(const Route& route) {
  const auto bytes = [](const Group& group) { return group.sram_bytes + group.cost.buffers.bytes(); };
  const auto fullest = std::max_element(route.groups.begin(), route.groups.end(),
                                        [&](const Group& a, const Group& b) { return bytes(a) < bytes(b); });
  return fullest == route.groups.end() ? nullptr : &*fullest;
}

// A value that an operator was expanded into takes the name of that operator's result.
class Names {
 public:
  Names(const ir::Graph& graph, const packing::PackedGraph& packed) : graph_(graph), packed_(packed) {
    for (const ir::Value& value : graph.values) {
      const ir::Node& node = graph.node(value.producer);
      if (!value.name.empty() && !node.operands.empty()) results_[node.source_op] = &value.name;
    }
  }

  std::string Of(StorageId id) const {
    const ir::Value& value = graph_.value(packed_.storage(id).value);
    if (!value.name.empty()) return value.name;
    const int source_op = graph_.node(value.producer).source_op;
    const auto result = results_.find(source_op);
    return result != results_.end() ? *result->second + " (intermediate)"
                                    : safe::StrFormat("operator %d (intermediate)", source_op);
  }

 private:
  const ir::Graph& graph_;
  const packing::PackedGraph& packed_;
  std::map<int, const std::string*> results_;
};

std::vector<BufferKind> KindsOf(const Plan& plan) {
  std::vector<BufferKind> kinds;
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const bool variable = plan.graph->storages[index].role == packing::Role::kVariable;
    kinds.push_back(plan.buffers[index].ring ? BufferKind::kRing : BufferKind::kFeatureMap);
    if (plan.buffers[index].at.region == target::kInputRegion) kinds.back() = BufferKind::kInput;
    if (plan.buffers[index].at.region == target::kOutputRegion) kinds.back() = BufferKind::kOutput;
    if (variable) kinds.back() = BufferKind::kVariable;
  }
  for (const StorageId output : plan.graph->outputs) kinds[output.index] = BufferKind::kOutput;
  for (const StorageId input : plan.graph->inputs) {
    if (kinds[input.index] != BufferKind::kVariable) kinds[input.index] = BufferKind::kInput;
  }
  return kinds;
}

// The rings that are emptied make some of a cascade's kernels need more than others.
int64_t FullestTime(const Range& kernels, const Plan& plan) {
  std::vector<int64_t> bytes(kernels.size());
  for (const Buffer& buffer : plan.buffers) {
    if (!buffer.ring || !buffer.live.Meets(kernels)) continue;
    for (int64_t time = std::max(buffer.live.begin, kernels.begin); time < std::min(buffer.live.end, kernels.end);
         ++time)
      bytes[time - kernels.begin] += buffer.size_bytes;
  }
  return kernels.begin + (std::max_element(bytes.begin(), bytes.end()) - bytes.begin());
}

int64_t MacsOf(const packing::Kernel& kernel) {
  if (kernel.engine != packing::Engine::kNpu) return 0;
  if (kernel.function == Function::kMatMul) return kernel.shape.Elements() * kernel.inputs[0].view.shape.c;
  const Filter* filter = kernel.filter;
  return filter == nullptr ? 0 : kernel.shape.Elements() * filter->height * filter->width * filter->input_depth;
}

}  // namespace

Summary Summarise(const ir::Graph& graph, const Arrangement& arrangement, const Plan& plan,
                  const std::vector<LoadedWeights>& loaded, int64_t arena_base) {
  const Residence& residence = *arrangement.residence;
  const packing::PackedGraph& packed = residence.graph;
  const Names names(graph, packed);
  Summary summary{.fast_bytes = plan.fast_bytes};
  for (const packing::Kernel& kernel : packed.kernels) {
    summary.timeline.push_back({kernel.source_op, kernel.engine == packing::Engine::kCpu});
    summary.macs += MacsOf(kernel);
  }
  const std::vector<BufferKind> kinds = KindsOf(plan);
  for (StorageId id{0}; id.index < std::ssize(plan.buffers); ++id.index) {
    const Buffer& buffer = plan.buffers[id.index];
    if (buffer.live.empty()) continue;
    for (const auto& [bytes, live] : buffer.Extents())
      summary.buffers.push_back(
          {names.Of(id), kinds[id.index], buffer.layout, buffer.at.region, bytes.begin, bytes.size(), live});
  }
  for (const LoadedWeights& buffer : loaded) {
    const packing::Kernel& reader = packed.kernels[buffer.kernel.index];
    summary.buffers.push_back({names.Of(reader.output().storage), BufferKind::kWeights, Layout::kNhwc,
                               residence.sram_region(), buffer.bytes.begin, buffer.bytes.size(), buffer.live,
                               reader.source_op});
  }
  for (BufferSummary& buffer : summary.buffers) {
    const Address at = Resolved({buffer.region, buffer.offset}, arena_base);
    buffer.region = at.region;
    buffer.offset = at.offset;
  }
  for (size_t index = 0; index < arrangement.route.groups.size(); ++index) {
    const Nest& nest = arrangement.route.groups[index].nest;
    const std::vector<Member>& members = arrangement.route.groups[index].members;
    if (!nest.slide) continue;
    for (size_t i = 0; i < members.size(); ++i)
      summary.timeline[nest.kernels.begin + i].stripes = members[i].tiles.count;
    if (members.size() == 1 && members[0].tiles.count == 1) continue;
    summary.cascades.push_back({nest.kernels, members.back().tiles.largest.h,
                                nest.slide->direction == Direction::kBackward, arrangement.overlap_bytes[index]});
  }
  if (const Group* fullest = FullestGroup(arrangement.route))
    summary.peak_time = FullestTime(fullest->nest.kernels, plan);
  for (const FilterInfo& info : residence.analysis.costs.filters()) {
    summary.raw_weight_bytes += std::ssize(info.filter->values);
  }
  for (const Blob& blob : plan.blobs) summary.encoded_weight_bytes += std::ssize(blob->bytes);
  return summary;
}

std::string DescribePeak(const ir::Graph& graph, const Arrangement& arrangement) {
  const packing::PackedGraph& packed = arrangement.residence->graph;
  const Group* fullest = FullestGroup(arrangement.route);
  const Range time = fullest != nullptr ? fullest->nest.kernels : Range{0, 1};
  std::string text = "at the model's inputs";
  if (fullest != nullptr) {
    const int first = packed.kernels[time.begin].source_op;
    const int last = packed.kernels[time.end - 1].source_op;
    text = first == last ? safe::StrFormat("at operator %d", first)
                         : safe::StrFormat("in the cascade of operators %d to %d", first, last);
  }
  const Names names(graph, packed);
  // The bands of a tensor have its name.
  std::map<std::string, int64_t> bytes_of;
  for (StorageId id{0}; id.index < std::ssize(arrangement.buffers); ++id.index) {
    const Buffer& buffer = arrangement.buffers[id.index];
    if (buffer.at.region == arrangement.residence->sram_region() && !buffer.live.empty() && buffer.live.Meets(time))
      bytes_of[names.Of(id)] += buffer.size_bytes;
  }
  std::vector<std::pair<std::string, int64_t>> alive(bytes_of.begin(), bytes_of.end());
  std::ranges::stable_sort(alive, std::greater(), [](const auto& entry) { return entry.second; });
  for (size_t i = 0; i < std::min(alive.size(), kTensorsNamed); ++i) {
    safe::StrAppendFormat(&text, "%s '%s' (%d bytes)", i == 0 ? ", with" : ",", alive[i].first, alive[i].second);
  }
  if (alive.size() > kTensorsNamed)
    safe::StrAppendFormat(&text, " and %d smaller buffers", alive.size() - kTensorsNamed);
  return text;
}

}  // namespace markeb::schedule
