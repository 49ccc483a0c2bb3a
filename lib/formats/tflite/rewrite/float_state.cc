#include "formats/tflite/rewrite/float_state.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "formats/tflite/import/float_table.h"
#include "formats/tflite/rewrite/editor.h"

namespace markeb::tflite {
namespace {

using ResourceName = std::pair<std::string, std::string>;

struct FloatResource {
  std::optional<Tensor> integers;  // As its readers want it.
  bool stays = false;
};

// What is known of one subgraph's tensors.
struct Flow {
  std::map<int, FloatResource*> handles;
  std::map<int, FloatResource*> carriers;  // Those that hold elements of the resource.
};

bool IsAccess(const Operator& op) {
  const bool reads = op.code == Builtin::kReadVariable && op.inputs.size() == 1 && op.outputs.size() == 1;
  return reads || (op.code == Builtin::kAssignVariable && op.inputs.size() == 2 && op.inputs[1] != kNoTensor);
}

int ValueOf(const Operator& access) {
  return access.code == Builtin::kReadVariable ? access.outputs[0] : access.inputs[1];
}

// One reader of a tensor that holds elements of `resource`.
void FollowReader(const Subgraph& subgraph, const Operator& op, int input, FloatResource& resource, Flow& flow) {
  if (IsFloatQuantize(subgraph, op)) {
    const Tensor& wanted = subgraph.tensors[op.outputs[0]];
    if (!resource.integers) resource.integers = wanted;
    resource.stays |= wanted.type != resource.integers->type ||
                      wanted.quantization != resource.integers->quantization || !SurvivesFloat(wanted);
  } else if (OnlyMoves(op) && std::ranges::count(DataOf(op), input) > 0) {
    for (const int output : op.outputs) {
      FloatResource& other = *flow.carriers.try_emplace(output, &resource).first->second;
      if (&other != &resource) other.stays = resource.stays = true;
    }
  } else {
    const auto handle = flow.handles.find(op.input(0));
    resource.stays |= !IsAccess(op) || handle == flow.handles.end() || handle->second != &resource;
  }
}

Flow Follow(const Subgraph& subgraph, std::map<ResourceName, FloatResource>& resources) {
  Flow flow;
  for (const Operator& op : subgraph.operators) {
    if (op.code == Builtin::kVarHandle && op.outputs.size() == 1)
      flow.handles[op.outputs[0]] = &resources[{op.options.container, op.options.shared_name}];
    for (const int input : op.inputs) {
      if (const auto carrier = flow.carriers.find(input); carrier != flow.carriers.end())
        FollowReader(subgraph, op, input, *carrier->second, flow);
      const auto handle = flow.handles.find(input);
      if (handle == flow.handles.end()) continue;
      const Tensor* value = IsAccess(op) && input == op.inputs[0] ? &subgraph.tensors[ValueOf(op)] : nullptr;
      handle->second->stays |= value == nullptr || value->type != TensorType::kFloat32 || value->is_dynamic ||
                               value->is_sparse || value->is_variable;
      if (value != nullptr && op.code == Builtin::kReadVariable) flow.carriers[op.outputs[0]] = handle->second;
    }
  }
  for (const int output : subgraph.outputs) {
    for (const auto* tensors : {&flow.handles, &flow.carriers}) {
      if (tensors->contains(output)) tensors->at(output)->stays = true;
    }
  }
  return flow;
}

bool Changes(const FloatResource& resource) { return resource.integers && !resource.stays; }

void Rewrite(Model& model, int subgraph, const Flow& flow) {
  Editor editor(model, subgraph);
  // They no longer have the source's values.
  for (const auto& [tensor, resource] : flow.carriers) {
    if (Changes(*resource)) editor.tensor(tensor).name += "/rounded";
  }
  for (Operator op : editor.old_operators()) {
    const auto handle = flow.handles.find(op.input(0));
    if (handle == flow.handles.end() || !Changes(*handle->second)) {
      editor.Append(std::move(op));
      continue;
    }
    op = editor.Traced(op);
    const int floats = ValueOf(op);
    const Tensor value = editor.tensor(floats);
    const Tensor like = {value.name, handle->second->integers->type, value.shape,
                         handle->second->integers->quantization};
    const int integers =
        value.is_constant ? editor.AddConstant(like, QuantizedData(value, like)) : editor.AddTensor(like, "/integers");
    if (op.code == Builtin::kReadVariable) {
      op.outputs = {integers};
      editor.Append(op);
      editor.Append(StandIn(op, Builtin::kDequantize, {integers}, floats));
      continue;
    }
    if (!value.is_constant) editor.Append(StandIn(op, Builtin::kQuantize, {floats}, integers));
    op.inputs[1] = integers;
    editor.Append(std::move(op));
  }
  editor.Finish();
}

// Without a start, a run-time fills a float with 0, and that need not be what it fills an integer with.
std::set<const FloatResource*> Initialised(const Model& model, const std::vector<Flow>& flows) {
  std::set<const FloatResource*> initialised;
  const std::vector<Operator>& main = model.subgraphs[0].operators;
  const auto first =
      std::ranges::find_if(main, [](const Operator& op) { return op.code == Builtin::kCallOnce || IsAccess(op); });
  if (first == main.end() || first->code != Builtin::kCallOnce) return initialised;
  const int subgraph = first->options.first_subgraph;
  for (const Operator& op : model.subgraphs[subgraph].operators) {
    if (op.code == Builtin::kReadVariable) break;
    const auto handle = flows[subgraph].handles.find(op.input(0));
    if (handle != flows[subgraph].handles.end()) initialised.insert(handle->second);
  }
  return initialised;
}

}  // namespace

void HoldStateAsIntegers(Model& model) {
  if (model.subgraphs.size() == 1) return;
  std::map<ResourceName, FloatResource> resources;
  std::vector<Flow> flows;
  for (const Subgraph& subgraph : model.subgraphs) flows.push_back(Follow(subgraph, resources));
  const std::set<const FloatResource*> initialised = Initialised(model, flows);
  for (auto& [name, resource] : resources) resource.stays |= !initialised.contains(&resource);
  for (int s = 0; s < std::ssize(flows); ++s) {
    if (std::ranges::any_of(flows[s].handles, [](const auto& handle) { return Changes(*handle.second); }))
      Rewrite(model, s, flows[s]);
  }
}

}  // namespace markeb::tflite
