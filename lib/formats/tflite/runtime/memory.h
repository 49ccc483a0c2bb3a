// The memory of a running model, laid out as TFLite Micro would: one arena at the planned offsets, and room of its own
// for each other tensor.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"
#include "model/session.h"

namespace markeb::tflite {

struct TensorRef {
  int subgraph = 0;
  int tensor = 0;
};

// An operator that is running. Those that call subgraphs stay on the stack meanwhile.
struct Frame {
  int subgraph = 0;
  int step = 0;
};

// The bytes from `begin` up to `end`.
struct ArenaRange {
  int64_t begin = 0;
  int64_t end = 0;

  bool Overlaps(const ArenaRange& other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
  auto operator<=>(const ArenaRange&) const = default;
};

class RunMemory {
 public:
  // `model` must outlive this, and its dynamic tensors take their present shapes. The arena starts as noise, but for
  // the variables.
  static StatusOr<RunMemory> Make(Model& model, const model::Habits& habits, uint64_t seed);

  const Tensor& tensor(TensorRef ref) const { return model_->subgraphs[ref.subgraph].tensors[ref.tensor]; }
  ByteSpan Read(TensorRef ref) { return tensor(ref).is_constant ? tensor(ref).data : Write(ref); }
  std::span<uint8_t> Write(TensorRef ref);
  std::span<uint8_t> arena() { return arena_; }

  // Gives a dynamic tensor another shape, and leaves any other as it is. The content is lost if the size changes. A
  // tensor that outgrows its place in the arena gets room of its own, as in LiteRT.
  Status Resize(TensorRef ref, const Shape& shape);
  const Shape& StoredShape(TensorRef ref) const;

  bool IsInUse(TensorRef ref) const { return slots_[ref.subgraph][ref.tensor].in_use; }

  // Empty for a tensor outside the arena.
  ArenaRange RangeOf(TensorRef ref) const;

  // Whether the tensor is whole after operator `step`. Other compilers let an `ethos-u` operator write to a tensor that
  // it lists as an input, so only `strict` rules can tell for those.
  bool IsFinished(TensorRef ref, int step, bool strict) const {
    const Slot& slot = slots_[ref.subgraph][ref.tensor];
    return slot.last_write == step && (strict || !slot.is_npu_input);
  }

  // The last operator that writes the tensor, or -1.
  int LastWriter(TensorRef ref) const { return slots_[ref.subgraph][ref.tensor].last_write; }

  // The arena's tensors that have a value when the innermost operator starts and are read by it or later; with
  // `after`, only those read later. Variables count unless `after` and that operator lists them.
  std::vector<TensorRef> LiveTensors(std::span<const Frame> stack, bool after) const;

 private:
  static constexpr int kNever = INT32_MAX;

  struct Slot {
    bool in_use = false;
    bool in_arena = false;
    bool is_npu_input = false;
    int first_write = kNever;  // -1 for the subgraph's inputs.
    int last_write = -1;
    int last_read = -1;
    Bytes own;
    std::optional<Shape> stored_shape;  // Once it has been resized.
    int64_t planned_bytes = -1;         // Its room in the arena.
  };

  void TraceLifetimes(const Subgraph& subgraph, const model::Habits& habits, bool keeps_inputs);

  Model* model_ = nullptr;
  Bytes arena_;
  int64_t own_bytes_ = 0;
  std::vector<std::vector<Slot>> slots_;
  std::vector<std::vector<int>> planned_;  // For each subgraph.
  std::vector<TensorRef> variables_;       // Those in the arena.
};

}  // namespace markeb::tflite
