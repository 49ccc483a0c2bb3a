#include "formats/tflite/import/resources.h"

#include <algorithm>

namespace markeb::tflite {
namespace {

// A state access has the variable in slot 0. A read of one that does not start as its zero point has two more inputs:
// the initial value, and a variable that is 0 until the first read. The state then starts as 0, and that read adds the
// initial value to it.
constexpr size_t kInitialSlot = 1;
constexpr size_t kStartedSlot = 2;

struct Resource {
  const Tensor* initial = nullptr;
  const Tensor* value = nullptr;  // What the read gives.
  bool assigned = false;
  std::vector<int> inputs;  // Of the read, in the new model.
};

// Gives each handle the resource that it names.
class Handles {
 public:
  explicit Handles(std::map<std::pair<std::string, std::string>, Resource>& resources) : resources_(resources) {}

  bool Declare(const Operator& op) {
    if (op.code != Builtin::kVarHandle || op.outputs.size() != 1) return false;
    by_tensor_[op.outputs[0]] = &resources_[{op.options.container, op.options.shared_name}];
    return true;
  }

  Resource* Find(int tensor) const {
    const auto found = by_tensor_.find(tensor);
    return found == by_tensor_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::pair<std::string, std::string>, Resource>& resources_;
  std::map<int, Resource*> by_tensor_;
};

bool HoldsState(const Tensor& tensor, const Tensor& initial) {
  return tensor.type == initial.type && tensor.shape == initial.shape && !tensor.is_dynamic && !tensor.is_sparse &&
         !tensor.is_variable;
}

bool ReadInitializer(const Subgraph& subgraph, Handles handles) {
  for (const Operator& op : subgraph.operators) {
    if (handles.Declare(op)) continue;
    Resource* resource = handles.Find(op.input(0));
    if (op.code != Builtin::kAssignVariable || resource == nullptr || op.input(1) == kNoTensor) return false;
    const Tensor& initial = subgraph.tensors[op.inputs[1]];
    if (!IntegerTypeOf(initial.type) || BitsOf(initial.type) > 32 || !initial.is_constant || initial.is_sparse ||
        initial.data.empty()) {
      return false;
    }
    resource->initial = &initial;
  }
  return true;
}

int AddStateTensor(Subgraph& subgraph, Tensor tensor) {
  tensor.record = nullptr;
  tensor.arena_offset = kUnplanned;
  subgraph.tensors.push_back(std::move(tensor));
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

// The inputs of the resource's read.
std::vector<int> AddState(Subgraph& subgraph, const Resource& resource) {
  const Tensor& value = *resource.value;
  Tensor state{value.name + "/state", value.type, value.shape};
  state.is_variable = true;
  // The run-time fills an int8 variable with its zero point, and any other with zeros.
  const std::optional<int64_t> uniform = UniformValue(*resource.initial);
  if (uniform && value.type == TensorType::kInt8) state.quantization = {{value.quantization.scale()}, {*uniform}};
  std::vector<int> inputs = {AddStateTensor(subgraph, state)};
  if (uniform == state.quantization.zero_point()) return inputs;
  inputs.push_back(AddStateTensor(subgraph, *resource.initial));
  state.name = value.name + "/started";
  state.shape = {1};
  inputs.push_back(AddStateTensor(subgraph, state));
  return inputs;
}

// Points a read or an assignment at its variable. Returns false for any other use of a resource.
bool Redirect(Operator& op, Resource& resource, const Subgraph& source, Subgraph& subgraph) {
  const bool reads = op.code == Builtin::kReadVariable && op.inputs.size() == 1 && op.outputs.size() == 1;
  const bool assigns = op.code == Builtin::kAssignVariable && op.inputs.size() == 2 && op.outputs.empty();
  if (resource.initial == nullptr || resource.assigned || !(resource.value == nullptr ? reads : assigns)) return false;
  const int tensor = reads ? op.outputs[0] : op.inputs[1];
  if (tensor == kNoTensor || !HoldsState(source.tensors[tensor], *resource.initial)) return false;
  if (reads) {
    resource.value = &source.tensors[tensor];
    op.inputs = resource.inputs = AddState(subgraph, resource);
  } else {
    resource.assigned = true;
    op.inputs[0] = resource.inputs[0];
  }
  return true;
}

}  // namespace

std::optional<Model> WithResourcesAsVariables(const Model& model) {
  const auto is_entry = [](const Signature& signature) { return signature.subgraph == 0; };
  const auto has_operators = [](const Subgraph& subgraph) { return !subgraph.operators.empty(); };
  const auto call = std::ranges::find(model.subgraphs[0].operators, Builtin::kCallOnce, &Operator::code);
  if (call == model.subgraphs[0].operators.end() || std::ranges::count_if(model.subgraphs, has_operators) != 2 ||
      !std::ranges::all_of(model.signatures, is_entry)) {
    return std::nullopt;
  }
  std::map<std::pair<std::string, std::string>, Resource> resources;
  if (!ReadInitializer(model.subgraphs[call->options.first_subgraph], Handles(resources)) || resources.empty())
    return std::nullopt;

  const Subgraph& source = model.subgraphs[0];
  Model result = model;
  result.subgraphs.resize(1);
  Subgraph& subgraph = result.subgraphs[0];
  subgraph.operators.clear();
  Handles handles(resources);
  bool initialized = false;
  for (Operator op : source.operators) {
    const bool initializes = op.code == Builtin::kCallOnce && !initialized;
    initialized |= initializes;
    if (initializes || handles.Declare(op)) {
      subgraph.folded.push_back(std::move(op));
      continue;
    }
    Resource* resource = handles.Find(op.input(0));
    if (resource != nullptr && (!initialized || !Redirect(op, *resource, source, subgraph))) return std::nullopt;
    const auto is_handle = [&](int tensor) { return handles.Find(tensor) != nullptr; };
    if (op.options.first_subgraph >= 0 || std::any_of(op.inputs.begin(), op.inputs.end(), is_handle))
      return std::nullopt;
    subgraph.operators.push_back(std::move(op));
  }
  for (int output : source.outputs) {
    if (handles.Find(output) != nullptr) return std::nullopt;
  }
  for (const auto& [name, resource] : resources) {
    if (!resource.assigned) return std::nullopt;
  }
  return result;
}

bool IsStateAccess(const Subgraph& subgraph, const Operator& op) {
  if ((op.code != Builtin::kReadVariable && op.code != Builtin::kAssignVariable) || op.input(0) == kNoTensor)
    return false;
  const Tensor& state = subgraph.tensors[op.inputs[0]];
  return state.is_variable && state.record == nullptr;
}

Status ImportStateAccess(PartBuilder& part) {
  ValueId state = part.Read();
  if (part.op.code == Builtin::kAssignVariable) {
    part.AddAssign(state, part.Read(1));
    return OkStatus();
  }
  if (part.has_input(kStartedSlot)) {
    const DataType element = part.element(state);
    const ValueId started = part.Read(kStartedSlot);
    const ValueId fresh = ir::AddPlain(part, Function::kSub, 1, started, element);
    const ValueId initial = ir::AddPlain(part, Function::kMul, part.Read(kInitialSlot), fresh, element);
    state = ir::AddPlain(part, Function::kAdd, state, initial, element);
    part.AddAssign(started, ir::AddPlain(part, Function::kAdd, started, fresh, element));
  }
  return part.Write(state);
}

}  // namespace markeb::tflite
