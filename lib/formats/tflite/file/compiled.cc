#include "formats/tflite/file/compiled.h"

#include <algorithm>

#include "formats/tflite/file/reader.h"
#include "support/math.h"
#include "support/text.h"

namespace markeb::tflite {
namespace {

constexpr char kNpuOperatorName[] = "ethos-u";
constexpr char kNotesName[] = "markeb";  // Of a metadata entry.
// A FlexBuffer that holds the integer 1, which the run-time's kernel checks.
constexpr uint8_t kNpuCustomOptions[] = {1, 4, 1};

int AddByteTensor(Subgraph& subgraph, std::string name, int64_t size, ByteSpan data, int64_t arena_offset) {
  subgraph.tensors.push_back({.name = std::move(name),
                              .type = TensorType::kUint8,
                              .shape = {size},
                              .data = data,
                              .is_constant = !data.empty(),
                              .arena_offset = arena_offset});
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

// Adds `ethos-u` operators to one subgraph, and the memory tensors that they share.
class NpuOperatorAdder {
 public:
  NpuOperatorAdder(Model& model, Subgraph& subgraph, ByteSpan constants, const ModelPlan& plan)
      : model_(model), subgraph_(subgraph), constants_(constants), plan_(plan) {}

  void Add(NpuOperator npu, int64_t scratch_offset, int64_t scratch_bytes) {
    if (memory_.empty()) {
      memory_.push_back(AddByteTensor(subgraph_, "read_only", std::ssize(constants_), constants_, kUnplanned));
      memory_.push_back(AddByteTensor(subgraph_, "scratch", scratch_bytes, {}, scratch_offset));
      memory_.push_back(
          AddByteTensor(subgraph_, "scratch_fast", plan_.fast_scratch_bytes, {}, plan_.fast_scratch_offset));
    }
    const ByteSpan payload = model_.Keep(std::move(npu.payload));
    Operator op{.code = Builtin::kCustom,
                .custom_code = kNpuOperatorName,
                .outputs = std::move(npu.outputs),
                .custom_options = kNpuCustomOptions};
    op.inputs.push_back(AddByteTensor(subgraph_, "ethos_u_command_stream", std::ssize(payload), payload, kUnplanned));
    op.inputs.insert(op.inputs.end(), memory_.begin(), memory_.end());
    op.inputs.insert(op.inputs.end(), npu.inputs.begin(), npu.inputs.end());
    subgraph_.operators.push_back(std::move(op));
  }

 private:
  Model& model_;
  Subgraph& subgraph_;
  const ByteSpan constants_;
  const ModelPlan& plan_;
  std::vector<int> memory_;
};

void AddCopy(Model& model, Subgraph& subgraph, const TensorCopy& copy) {
  Bytes shape;
  for (const int64_t size : subgraph.tensors[copy.to].shape) Append(shape, static_cast<int32_t>(size));
  subgraph.tensors.push_back({.name = "state_shape",
                              .type = TensorType::kInt32,
                              .shape = {subgraph.tensors[copy.to].rank()},
                              .data = model.Keep(std::move(shape)),
                              .is_constant = true});
  subgraph.operators.push_back({.code = Builtin::kReshape,
                                .inputs = {copy.from, static_cast<int>(subgraph.tensors.size()) - 1},
                                .outputs = {copy.to}});
}

void AddKept(const Subgraph& source, Subgraph& subgraph, const KeptOperator& kept) {
  Operator& op = subgraph.operators.emplace_back(source.operators[kept.index]);
  for (const auto& [whole, band] : kept.bands) {
    std::ranges::replace(op.inputs, whole, band);
    std::ranges::replace(op.outputs, whole, band);
  }
}

// The kernels that usually end a model are known to ask for no temporary buffer.
bool MayNeedTemporaries(const Operator& op) {
  using enum Builtin;
  return op.code != kQuantize && op.code != kDequantize && op.code != kReshape && op.code != kAssignVariable;
}

bool HasPlannedVariables(const Model& model) {
  const auto is_planned_variable = [](const Tensor& tensor) {
    return tensor.is_variable && tensor.arena_offset != kUnplanned;
  };
  const auto has_planned_variable = [&](const Subgraph& subgraph) {
    return std::any_of(subgraph.tensors.begin(), subgraph.tensors.end(), is_planned_variable);
  };
  return IsCompiled(model) && std::ranges::any_of(model.subgraphs, has_planned_variable);
}

// Whether the run-time could give a kernel memory in the planned arena. That is safe while a scratch tensor that covers
// it is alive, which is until the last `ethos-u` operator of the entry subgraph.
bool ArenaIsExposed(const Subgraph& entry) {
  const auto is_unplanned = [&](int tensor) { return entry.tensors[tensor].arena_offset == kUnplanned; };
  if (std::ranges::none_of(entry.operators, IsNpuOperator) && std::ranges::any_of(entry.inputs, is_unplanned))
    return true;
  for (auto op = entry.operators.rbegin(); op != entry.operators.rend() && !IsNpuOperator(*op); ++op) {
    if (MayNeedTemporaries(*op) || std::any_of(op->outputs.begin(), op->outputs.end(), is_unplanned)) return true;
  }
  return false;
}

}  // namespace

bool IsNpuOperator(const Operator& op) { return op.code == Builtin::kCustom && op.custom_code == kNpuOperatorName; }

bool IsCompiled(const Model& model) {
  return std::any_of(model.subgraphs.begin(), model.subgraphs.end(), [](const Subgraph& subgraph) {
    return std::any_of(subgraph.operators.begin(), subgraph.operators.end(), IsNpuOperator);
  });
}

model::Notes NotesOf(const Model& model) {
  const auto entry = std::ranges::find(model.metadata, kNotesName, &Metadata::name);
  return entry == model.metadata.end() ? model::Notes() : model::ParseNotes(TextOf(entry->data));
}

uint8_t InitialStateByte(const Tensor& tensor) {
  return tensor.type == TensorType::kInt8 ? static_cast<uint8_t>(tensor.quantization.zero_point()) : 0;
}

// A resource's handle is in its kernel's own data.
bool TakesArena(const Tensor& tensor) { return !tensor.is_constant && tensor.type != TensorType::kResource; }

std::vector<bool> UsedTensors(const Subgraph& subgraph) {
  std::vector<bool> used(subgraph.tensors.size());
  const auto mark = [&](const std::vector<int>& tensors) {
    for (int tensor : tensors) {
      if (tensor != kNoTensor) used[tensor] = true;
    }
  };
  mark(subgraph.inputs);
  mark(subgraph.outputs);
  for (const Operator& op : subgraph.operators) {
    for (const auto* tensors : {&op.inputs, &op.outputs, &op.intermediates}) mark(*tensors);
  }
  return used;
}

std::vector<TensorPlacement> PlacesInRegion(const Subgraph& subgraph, const std::vector<int>& tensors) {
  constexpr int64_t kTensorAlignment = 16;
  std::vector<TensorPlacement> places;
  int64_t offset = 0;
  for (const int tensor : tensors) {
    if (subgraph.tensors[tensor].is_variable) continue;
    if (subgraph.tensors[tensor].arena_offset != kUnplanned) offset = subgraph.tensors[tensor].arena_offset;
    places.push_back({tensor, offset});
    offset += RoundUp(subgraph.tensors[tensor].ByteSize(), kTensorAlignment);
  }
  return places;
}

StatusOr<NpuOperatorView> ViewNpuOperator(const Subgraph& subgraph, const Operator& op) {
  if (op.inputs.size() < kNpuMemoryInputs || std::count(op.inputs.begin(), op.inputs.end(), kNoTensor) > 0) {
    return InvalidModel("it needs a command stream, constants, scratch and fast scratch, and no input may be left out");
  }
  const auto input = [&](size_t slot) -> const Tensor& { return subgraph.tensors[op.inputs[slot]]; };
  if (input(0).data.empty()) return InvalidModel("its command stream is empty");
  if (input(2).is_constant || input(3).is_constant) return InvalidModel("its scratch memory is a constant");
  return NpuOperatorView{.payload = input(0).data,
                         .constants = input(1).data,
                         .scratch = op.inputs[2],
                         .fast_scratch = op.inputs[3],
                         .scratch_bytes = input(2).ByteSize(),
                         .fast_scratch_bytes = input(3).ByteSize(),
                         .inputs = {op.inputs.begin() + kNpuMemoryInputs, op.inputs.end()},
                         .outputs = op.outputs};
}

StatusOr<Model> AssembleCompiledModel(const Model& source, ModelPlan plan) {
  if (plan.subgraphs.size() != source.subgraphs.size())
    return Internal("the plan has %d subgraphs, the model %d", plan.subgraphs.size(), source.subgraphs.size());
  Model model = source;
  model.description = kCompiledDescription;
  model.is_assembled = true;
  const ByteSpan constants = model.Keep(std::move(plan.constants));
  const std::string notes = ToText(plan.notes);
  std::erase_if(model.metadata, [](const Metadata& entry) { return entry.name == kNotesName; });
  model.metadata.push_back({kNotesName, model.Keep(Bytes(notes.begin(), notes.end()))});
  int64_t arena_bytes = plan.lasting_bytes;
  for (const SubgraphPlan& part : plan.subgraphs)
    arena_bytes = std::max(arena_bytes, part.scratch_offset + part.scratch_bytes);
  if (arena_bytes > kMaxTensorBytes || plan.fast_scratch_bytes > kMaxTensorBytes) {
    return LimitExceeded("the model needs %d bytes of working memory; the limit is %d MiB",
                         std::max(arena_bytes, plan.fast_scratch_bytes), kMaxTensorBytes >> 20);
  }

  // The entry subgraph comes last, so that the check for variables sees all of them.
  for (size_t index = plan.subgraphs.size(); index-- > 0;) {
    SubgraphPlan& part = plan.subgraphs[index];
    Subgraph& subgraph = model.subgraphs[index];
    subgraph.operators.clear();
    subgraph.folded.clear();
    subgraph.tensors.insert(subgraph.tensors.end(), part.new_tensors.begin(), part.new_tensors.end());
    for (Tensor& tensor : subgraph.tensors) tensor.arena_offset = kUnplanned;
    for (const TensorPlacement& placement : part.placements)
      subgraph.tensors[placement.tensor].arena_offset = part.scratch_offset + placement.offset;
    for (const TensorPlacement& place : part.region_offsets) subgraph.tensors[place.tensor].arena_offset = place.offset;
    // The entry subgraph's scratch reaches to the end of the arena, and keeps the run-time's own buffers out of it.
    const int64_t scratch_bytes = index == 0 ? arena_bytes - part.scratch_offset : part.scratch_bytes;
    NpuOperatorAdder adder(model, subgraph, constants, plan);
    for (auto& step : part.operators) {
      if (auto* npu = std::get_if<NpuOperator>(&step)) {
        adder.Add(std::move(*npu), part.scratch_offset, scratch_bytes);
      } else if (const auto* copy = std::get_if<TensorCopy>(&step)) {
        AddCopy(model, subgraph, *copy);
      } else {
        AddKept(source.subgraphs[index], subgraph, std::get<KeptOperator>(step));
      }
    }
    if (index == 0 && (plan.lasting_bytes > 0 || HasPlannedVariables(model)) && ArenaIsExposed(subgraph)) {
      if (plan.idle_payload.empty()) return Internal("the plan has variables but no idle payload");
      adder.Add({.payload = std::move(plan.idle_payload)}, part.scratch_offset, scratch_bytes);
    }
  }
  return model;
}

}  // namespace markeb::tflite
