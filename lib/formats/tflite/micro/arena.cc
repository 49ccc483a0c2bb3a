#include "formats/tflite/micro/arena.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/tensor_numbers.h"
#include "support/math.h"

namespace markeb::tflite {
namespace {

constexpr int64_t kMicroAlignment = 16;
constexpr Range kAlways = {0, INT64_MAX};
// Placing n blocks among m takes n * m steps. Past this many, the rest are stacked, which only overestimates.
constexpr int64_t kMaxPlacementSteps = 200'000'000;

struct Block {
  int64_t size_bytes = 0;
  Range live;
  int64_t offset = kUnplanned;
};

int64_t SizeInArena(const Tensor& tensor) { return RoundUp(tensor.ByteSize(), kMicroAlignment); }

// Null if the operator has none.
const Tensor* TensorAt(const Subgraph& subgraph, const std::vector<int>& list, size_t slot) {
  return slot < list.size() && list[slot] != kNoTensor ? &subgraph.tensors[list[slot]] : nullptr;
}

int64_t ElementsAt(const Subgraph& subgraph, const std::vector<int>& list, size_t slot) {
  const Tensor* tensor = TensorAt(subgraph, list, slot);
  return tensor == nullptr ? 0 : tensor->ElementCount();
}

// The temporary buffers that an operator's reference kernel asks for.
std::vector<int64_t> KernelScratch(const Subgraph& subgraph, const Operator& op) {
  const Tensor* output = TensorAt(subgraph, op.outputs, 0);
  const int64_t outputs = ElementsAt(subgraph, op.outputs, 0);
  if (IsNpuOperator(op)) {
    const int64_t bases = std::ssize(op.inputs) + std::ssize(op.outputs);
    return {8 * bases, 8 * bases};
  }
  if (op.custom_code == "TFLite_Detection_PostProcess") {
    const int64_t boxes = ElementsAt(subgraph, op.inputs, 0) / 4;
    const int64_t scores = ElementsAt(subgraph, op.inputs, 1);
    return {boxes,     16 * boxes, 4 * scores, 4 * boxes, 4 * boxes,
            4 * boxes, 4 * boxes,  4 * scores, 4 * boxes, 4 * boxes};
  }
  switch (op.code) {
    case Builtin::kTransposeConv:
      if (output == nullptr || output->type == TensorType::kFloat32) return {};
      return {outputs * (output->type == TensorType::kInt16 ? 8 : 4)};
    case Builtin::kMean:
    case Builtin::kSum:
      return {4 * outputs, 32, 32};
    case Builtin::kReduceMax:
    case Builtin::kReduceMin:
    case Builtin::kReduceAll:
    case Builtin::kMirrorPad:
      return {32, 32};
    case Builtin::kSvdf:
      return {4 * outputs * std::clamp<int64_t>(op.options.count, 1, 1024), 4 * outputs};
    case Builtin::kUnidirectionalSequenceLstm: {
      const Tensor* cell = TensorAt(subgraph, op.inputs, 19);
      return std::vector<int64_t>(4, cell == nullptr ? 0 : cell->ByteSize());
    }
    case Builtin::kAddN:
      return {8 * std::ssize(op.inputs)};
    default:
      return {};
  }
}

// What an operator keeps for good: its options, and what its kernel works out from them.
int64_t KernelData(const Subgraph& subgraph, const Operator& op) {
  const Tensor* output = TensorAt(subgraph, op.outputs, 0);
  const int64_t channels = output == nullptr || output->shape.empty() ? 0 : output->shape.back();
  const int64_t per_channel = 2 * RoundUp(4 * channels, kMicroAlignment);
  const bool int16 = output != nullptr && output->type == TensorType::kInt16;
  if (IsNpuOperator(op)) return 16;
  switch (op.code) {
    case Builtin::kConv2d:
    case Builtin::kDepthwiseConv2d:
    case Builtin::kTransposeConv:
      return 128 + per_channel;
    case Builtin::kFullyConnected: {
      const Tensor* filter = TensorAt(subgraph, op.inputs, 1);
      return 112 + (filter != nullptr && filter->quantization.scales.size() > 1 ? per_channel : 0);
    }
    case Builtin::kSoftmax:
      return 112 + (int16 ? 2 * 1040 : 0);
    case Builtin::kBatchMatmul:
      // It keeps a transposed copy of each operand.
      return 320 + (output == nullptr ? 0 : BitsOf(output->type) / 8) *
                       (ElementsAt(subgraph, op.inputs, 0) * (op.options.adj_x ? 1 : 0) +
                        ElementsAt(subgraph, op.inputs, 1) * (op.options.adj_y ? 0 : 1));
    case Builtin::kUnidirectionalSequenceLstm:
      return 800;
    case Builtin::kConcatenation:
      return 96 + 8 * std::ssize(op.inputs);
    default:
      return 96;
  }
}

// One for each tensor in use that is neither constant nor a variable left to the run-time.
std::vector<Block> TensorBlocks(const Subgraph& subgraph, int subgraph_index, const std::set<TensorKey>& left_out) {
  // Time 0 is before the first operator.
  std::vector<Range> live(subgraph.tensors.size());
  const auto touch = [&](const std::vector<int>& tensors, int64_t first, int64_t time) {
    for (int tensor : tensors) {
      if (tensor != kNoTensor) live[tensor] = {live[tensor].empty() ? first : live[tensor].begin, time + 1};
    }
  };
  touch(subgraph.inputs, 0, 0);
  int64_t time = 0;
  for (const Operator& op : subgraph.operators) {
    ++time;
    touch(op.inputs, 0, time);
    touch(op.outputs, time, time);
  }
  touch(subgraph.outputs, 0, time);

  std::vector<Block> blocks;
  for (int i = 0; i < std::ssize(subgraph.tensors); ++i) {
    const Tensor& tensor = subgraph.tensors[i];
    const bool kept_apart = tensor.is_variable && tensor.arena_offset == kUnplanned;
    if (live[i].empty() || tensor.is_constant || kept_apart || left_out.contains({subgraph_index, i})) continue;
    blocks.push_back({SizeInArena(tensor), live[i], tensor.arena_offset});
  }
  return blocks;
}

// As TFLite Micro places them: the largest first, each in the lowest gap. Returns the end of the highest.
int64_t PlaceGreedily(std::vector<Block> blocks) {
  const auto waiting = std::stable_partition(blocks.begin(), blocks.end(),
                                             [](const Block& block) { return block.offset != kUnplanned; });
  std::reverse(waiting, blocks.end());
  std::stable_sort(waiting, blocks.end(), [](const Block& a, const Block& b) { return a.size_bytes > b.size_bytes; });
  int64_t end = 0;
  int64_t steps = 0;
  std::vector<Range> taken;
  for (auto block = blocks.begin(); block != blocks.end(); ++block) {
    if (block >= waiting && steps > kMaxPlacementSteps) {
      block->offset = end;
    } else if (block >= waiting) {
      taken.clear();
      for (auto other = blocks.begin(); other != block; ++other) {
        if (other->live.Meets(block->live)) taken.push_back({other->offset, other->offset + other->size_bytes});
      }
      std::sort(taken.begin(), taken.end());
      steps += (block - blocks.begin()) + 16 * std::ssize(taken);
      block->offset = 0;
      for (const Range& range : taken) {
        if (range.begin >= block->offset + block->size_bytes) break;
        block->offset = std::max(block->offset, range.end);
      }
    }
    end = std::max(end, block->offset + block->size_bytes);
  }
  return end;
}

// A called subgraph's tensors are taken to be alive throughout the main one, which only overestimates.
ArenaUse PlaceAll(const Model& model, const std::set<TensorKey>& left_out, bool with_kernel_scratch) {
  int64_t planned_end = 0;
  int64_t called_planned_end = 0;
  int64_t called_unplanned = 0;
  std::vector<Block> main;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const Subgraph& subgraph = model.subgraphs[s];
    std::vector<Block> blocks = TensorBlocks(subgraph, s, left_out);
    for (int64_t i = 0; with_kernel_scratch && i < std::ssize(subgraph.operators); ++i) {
      for (int64_t bytes : KernelScratch(subgraph, subgraph.operators[i])) {
        blocks.push_back({RoundUp(bytes, kMicroAlignment), {i + 1, i + 2}});
      }
    }
    for (const Block& block : blocks) {
      if (block.offset == kUnplanned) continue;
      planned_end = std::max(planned_end, block.offset + block.size_bytes);
      if (s > 0) called_planned_end = std::max(called_planned_end, block.offset + block.size_bytes);
    }
    if (s == 0) {
      main = std::move(blocks);
      continue;
    }
    std::erase_if(blocks, [](const Block& block) { return block.offset != kUnplanned; });
    called_unplanned += PlaceGreedily(std::move(blocks));
  }
  main.push_back({called_planned_end, kAlways, 0});
  return {planned_end, PlaceGreedily(std::move(main)) + called_unplanned - planned_end};
}

// Variables that the run-time places, and resources: each of those is as large as what is assigned to it.
int64_t VariableBytes(const Model& model) {
  int64_t bytes = 0;
  for (const Subgraph& subgraph : model.subgraphs) {
    std::set<int> seen;
    for (const Operator& op : subgraph.operators) {
      for (int input : op.inputs) {
        if (input == kNoTensor) continue;
        const Tensor& tensor = subgraph.tensors[input];
        if (tensor.is_variable && tensor.arena_offset == kUnplanned && seen.insert(input).second) {
          bytes += SizeInArena(tensor);
        }
      }
      const Tensor* value = TensorAt(subgraph, op.outputs, 0);
      if (op.code == Builtin::kReadVariable && value != nullptr && seen.insert(op.input(0)).second) {
        bytes += SizeInArena(*value) + 48;
      }
    }
  }
  return bytes;
}

int64_t CountResources(const Model& model) {
  std::set<std::pair<std::string, std::string>> names;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operator& op : subgraph.operators) {
      if (op.code == Builtin::kVarHandle) names.emplace(op.options.container, op.options.shared_name);
    }
  }
  return std::ssize(names);
}

int64_t RuntimeBytes(const Model& model, int64_t tensor_bytes, int64_t pointer_bytes) {
  const Subgraph& main = model.subgraphs.front();
  // The allocators, and a full description of each input and output.
  int64_t lasting = 256 + 48 * pointer_bytes;
  for (const std::vector<int>* list : {&main.inputs, &main.outputs}) {
    for (int tensor : *list) {
      lasting += 32 + 12 * pointer_bytes + 4 * std::ssize(main.tensors[tensor].quantization.scales);
    }
  }
  // The planner's tables lie where the tensors will, so they count only if they are larger.
  int64_t passing = 0;
  int64_t largest_description = 0;
  const auto add_tensors = [&](int64_t count, bool is_constant) {
    lasting += count * 3 * pointer_bytes;
    passing += count * (16 + 2 * pointer_bytes + (is_constant ? 0 : 40));
  };
  if (const auto placeholders = Placeholders(model); placeholders && model.is_assembled) {
    for (const std::vector<int64_t>& offsets : *placeholders) add_tensors(std::ssize(offsets), false);
  }
  for (const Subgraph& subgraph : model.subgraphs) {
    lasting += 32 + 4 * pointer_bytes;
    const std::vector<bool> used = UsedTensors(subgraph);
    for (size_t i = 0; i < used.size(); ++i) {
      if (!used[i] && model.is_assembled) continue;
      const Tensor& tensor = subgraph.tensors[i];
      add_tensors(1, tensor.is_constant);
      largest_description = std::max<int64_t>(largest_description, 4 * std::ssize(tensor.quantization.scales));
    }
    for (const Operator& op : subgraph.operators) {
      const int64_t buffers = std::ssize(KernelScratch(subgraph, op));
      lasting += 8 * pointer_bytes + KernelData(subgraph, op) + buffers * pointer_bytes;
      passing += buffers * (80 + 2 * pointer_bytes);
    }
  }
  // Before that, a kernel that is being prepared holds up to four descriptions of per-channel tensors.
  passing = 256 + std::max(passing, 512 + 4 * largest_description);
  return lasting + std::max<int64_t>(0, passing - tensor_bytes);
}

}  // namespace

ArenaUse MeasureArena(const Model& model, const std::set<TensorKey>& left_out) {
  return PlaceAll(model, left_out, false);
}

model::MicroArena EstimateMicroArena(const Model& model) {
  const ArenaUse use = PlaceAll(model, {}, true);
  const int64_t tensor_bytes = use.planned_bytes + use.unplanned_bytes;
  // So that no neighbour shares the arena's last cache line.
  const auto lines = target::WholeLines;
  return {lines(tensor_bytes), lines(VariableBytes(model)), lines(RuntimeBytes(model, tensor_bytes, 4)),
          lines(RuntimeBytes(model, tensor_bytes, 8)), CountResources(model)};
}

}  // namespace markeb::tflite
