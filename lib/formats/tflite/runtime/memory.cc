#include "formats/tflite/runtime/memory.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/parser.h"
#include "isa/payload.h"
#include "sim/simulator.h"

namespace markeb::tflite {
namespace {

bool HasSeparateRegions(const Subgraph& subgraph, const Operator& op) {
  if (!IsNpuOperator(op) || op.input(0) == kNoTensor) return false;
  const StatusOr<isa::Payload> payload = isa::ParsePayload(subgraph.tensors[op.inputs[0]].data);
  return payload.ok() && payload->options.separate_io_regions;
}

}  // namespace

void RunMemory::TraceLifetimes(const Subgraph& subgraph, const model::Habits& habits, bool keeps_inputs) {
  std::vector<Slot>& slots = slots_.emplace_back(subgraph.tensors.size());
  std::vector<bool> is_separate(slots.size());
  std::vector<bool> is_scratch(slots.size());
  for (int input : subgraph.inputs) slots[input].first_write = -1;
  for (int step = 0; step < std::ssize(subgraph.operators); ++step) {
    const Operator& op = subgraph.operators[step];
    const bool separate = HasSeparateRegions(subgraph, op);
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.inputs[i] == kNoTensor) continue;
      slots[op.inputs[i]].last_read = step;
      slots[op.inputs[i]].is_npu_input |= IsNpuOperator(op);
      if (!IsNpuOperator(op)) continue;
      // A driver with fast memory moves fast scratch out of the arena.
      const bool is_fast = i == kNpuMemoryInputs - 1 && op.inputs[i] != op.inputs[i - 1];
      if (i < kNpuMemoryInputs) is_scratch[op.inputs[i]] = true;
      if (is_fast ? !habits.no_fast_memory : separate && i >= kNpuMemoryInputs) is_separate[op.inputs[i]] = true;
    }
    for (int output : op.outputs) {
      slots[output].first_write = std::min(slots[output].first_write, step);
      slots[output].last_write = step;
      if (separate) is_separate[output] = true;
    }
  }
  for (int output : subgraph.outputs) slots[output].last_read = kNever;
  for (int input : subgraph.inputs) slots[input].last_read = keeps_inputs ? kNever : slots[input].last_read;
  for (size_t i = 0; i < slots.size(); ++i) {
    const Tensor& tensor = subgraph.tensors[i];
    slots[i].in_use = !tensor.is_constant && (slots[i].first_write != kNever || slots[i].last_read >= 0);
    slots[i].in_arena = slots[i].in_use && tensor.arena_offset != kUnplanned && TakesArena(tensor) &&
                        (tensor.is_variable || !is_separate[i]) && (is_scratch[i] || !habits.copied_inputs);
  }
}

StatusOr<RunMemory> RunMemory::Make(Model& model, const model::Habits& habits, uint64_t seed) {
  RunMemory memory;
  memory.model_ = &model;
  const bool has_plan = IsCompiled(model) || model.description == kCompiledDescription;
  const bool keeps_inputs = NotesOf(model).keeps_inputs;
  int64_t arena_bytes = 0;
  for (int subgraph = 0; subgraph < std::ssize(model.subgraphs); ++subgraph) {
    memory.TraceLifetimes(model.subgraphs[subgraph], habits, keeps_inputs && IsEntry(model, subgraph));
    std::vector<int>& planned = memory.planned_.emplace_back();
    for (int index = 0; index < std::ssize(memory.slots_[subgraph]); ++index) {
      Slot& slot = memory.slots_[subgraph][index];
      const TensorRef ref{subgraph, index};
      slot.in_arena &= has_plan;
      if (slot.in_use && !slot.in_arena) memory.own_bytes_ += memory.tensor(ref).ByteSize();
      if (!slot.in_arena) continue;
      slot.planned_bytes = memory.tensor(ref).ByteSize();
      arena_bytes = std::max(arena_bytes, memory.RangeOf(ref).end);
      if (memory.tensor(ref).is_variable) {
        memory.variables_.push_back(ref);
      } else {
        planned.push_back(index);
      }
    }
  }
  MARKEB_RETURN_IF_ERROR(model::CheckRunMemory(arena_bytes + memory.own_bytes_));
  memory.arena_.resize(arena_bytes);
  sim::FillWithNoise(memory.arena_, seed);
  for (TensorRef ref : memory.variables_) {
    const std::span<uint8_t> state = memory.Write(ref);
    std::fill(state.begin(), state.end(), InitialStateByte(memory.tensor(ref)));
  }
  return memory;
}

std::span<uint8_t> RunMemory::Write(TensorRef ref) {
  Slot& slot = slots_[ref.subgraph][ref.tensor];
  const auto size = static_cast<size_t>(tensor(ref).ByteSize());
  if (slot.in_arena) return arena().subspan(tensor(ref).arena_offset, size);
  slot.own.resize(size, InitialStateByte(tensor(ref)));
  return slot.own;
}

Status RunMemory::Resize(TensorRef ref, const Shape& shape) {
  Tensor& tensor = model_->subgraphs[ref.subgraph].tensors[ref.tensor];
  // Scales for each channel tie a tensor to its shape.
  const bool is_free =
      tensor.is_dynamic && !tensor.is_constant && !tensor.is_variable && tensor.quantization.scales.size() <= 1;
  if (!is_free || tensor.shape == shape) return OkStatus();
  if (const Status status = CheckShape(tensor, shape); !status.ok()) {
    const bool is_too_large = status.code() == error::kLimitExceeded;
    return Prefixed(is_too_large ? status : InvalidArgument("%s", MessageOf(status)),
                    "the result '" + tensor.name + "'");
  }
  Slot& slot = slots_[ref.subgraph][ref.tensor];
  const int64_t bytes = Tensor{.type = tensor.type, .shape = shape}.ByteSize();
  const bool fits = bytes <= slot.planned_bytes;
  const int64_t own_bytes = own_bytes_ - (slot.in_arena ? 0 : tensor.ByteSize()) + (fits ? 0 : bytes);
  MARKEB_RETURN_IF_ERROR(model::CheckRunMemory(std::ssize(arena_) + own_bytes));
  if (!slot.stored_shape) slot.stored_shape = tensor.shape;
  if (bytes != tensor.ByteSize()) slot.own = Bytes();
  tensor.shape = shape;
  slot.in_arena = fits;
  own_bytes_ = own_bytes;
  return OkStatus();
}

const Shape& RunMemory::StoredShape(TensorRef ref) const {
  const std::optional<Shape>& stored = slots_[ref.subgraph][ref.tensor].stored_shape;
  return stored ? *stored : tensor(ref).shape;
}

ArenaRange RunMemory::RangeOf(TensorRef ref) const {
  if (!slots_[ref.subgraph][ref.tensor].in_arena) return {};
  return {tensor(ref).arena_offset, tensor(ref).arena_offset + tensor(ref).ByteSize()};
}

std::vector<TensorRef> RunMemory::LiveTensors(std::span<const Frame> stack, bool after) const {
  std::vector<TensorRef> live;
  const Frame& top = stack.back();
  const std::vector<int>& listed = model_->subgraphs[top.subgraph].operators[top.step].inputs;
  for (TensorRef ref : variables_) {
    const bool is_listed = ref.subgraph == top.subgraph && std::count(listed.begin(), listed.end(), ref.tensor) > 0;
    if (!after || !is_listed) live.push_back(ref);
  }
  for (const Frame& frame : stack) {
    const bool is_top = &frame == &top;
    // A loop carries its values in its outputs.
    const bool is_loop = !is_top && model_->subgraphs[frame.subgraph].operators[frame.step].code == Builtin::kWhile;
    for (int index : planned_[frame.subgraph]) {
      const Slot& slot = slots_[frame.subgraph][index];
      const bool is_read = slot.last_read > frame.step || (slot.last_read == frame.step && (is_top ? !after : is_loop));
      if ((slot.first_write < frame.step && is_read) || (is_loop && slot.first_write == frame.step))
        live.push_back({frame.subgraph, index});
    }
  }
  return live;
}

}  // namespace markeb::tflite
