#include "packing/scalars.h"

#include <algorithm>
#include <map>

namespace markeb::packing {
namespace {

// The copy takes as long as one such operation, and its result stays in SRAM from the first to the last.
constexpr int64_t kFewestUses = 3;
constexpr int64_t kLongestPause = 8;
constexpr int64_t kMostUses = 32;

struct ScalarUse {
  int64_t kernel = 0;
  View* view = nullptr;
};

std::vector<std::vector<ScalarUse>> FindRuns(PackedGraph& packed, Range kernels) {
  std::vector<std::vector<ScalarUse>> runs;
  for (int64_t index = kernels.begin; index < kernels.end; ++index) {
    Kernel& kernel = packed.kernels[index];
    if (kernel.engine != Engine::kNpu || !IsElementwise(kernel.function)) continue;
    for (Operand& input : kernel.inputs) {
      View& view = input.view;
      if (input.scalar || view.type != DataType::kInt32 || view.shape.Elements() != 1 ||
          packed.storage(view.storage).role != Role::kConstant)
        continue;
      if (runs.empty() || index - runs.back().back().kernel > kLongestPause || std::ssize(runs.back()) == kMostUses)
        runs.emplace_back();
      runs.back().push_back({index, &view});
    }
  }
  std::erase_if(runs, [](const std::vector<ScalarUse>& run) { return std::ssize(run) < kFewestUses; });
  return runs;
}

// Points the uses at the copy's result.
Kernel Fetch(const std::vector<ScalarUse>& run, KernelList& list, PackedGraph& packed) {
  const ir::ValueId value = packed.storage(run[0].view->storage).value;
  std::map<int32_t, int64_t> offsets;
  Bytes data;
  for (const ScalarUse& use : run) {
    const uint8_t* element = packed.storage(use.view->storage).data->data() + use.view->offset;
    const auto [entry, is_new] = offsets.emplace(Load<int32_t>(element), std::ssize(data));
    if (is_new) data.insert(data.end(), element, element + sizeof(int32_t));
    use.view->offset = entry->second;
  }
  const Hwc shape{1, 1, std::ssize(data)};
  const Strided near = list.AddScratch(value, shape.c);
  const Strided far = list.AddConstant(value, std::move(data));
  for (const ScalarUse& use : run) use.view->storage = near.storage;
  return {.shape = shape,
          .inputs = {{MakeView(far, 0, shape, 0, 0)}},
          .outputs = {MakeView(near, 0, shape, 0, 0)},
          .stage = &CopyStage(),
          .source_op = packed.kernels[run[0].kernel].source_op};
}

}  // namespace

void FetchScalarsTogether(KernelList& list, PackedGraph& packed) {
  std::multimap<int64_t, Kernel> copies;  // By the kernel that each comes before.
  for (const Segment& segment : packed.segments) {
    for (const std::vector<ScalarUse>& run : FindRuns(packed, segment.kernels)) {
      Kernel copy = Fetch(run, list, packed);
      // At the start of its operator, it runs beside the end of the one before.
      int64_t before = run[0].kernel;
      const int64_t earliest = std::max(segment.kernels.begin, before - kLongestPause);
      while (before > earliest && packed.kernels[before - 1].source_op == copy.source_op) --before;
      copies.emplace(before, std::move(copy));
    }
  }
  if (copies.empty()) return;
  std::vector<Kernel> kernels;
  auto copy = copies.begin();
  for (Segment& segment : packed.segments) {
    const int64_t first = std::ssize(kernels);
    for (int64_t index = segment.kernels.begin; index < segment.kernels.end; ++index) {
      for (; copy != copies.end() && copy->first == index; ++copy) kernels.push_back(std::move(copy->second));
      kernels.push_back(std::move(packed.kernels[index]));
    }
    segment.kernels = {first, std::ssize(kernels)};
  }
  packed.kernels = std::move(kernels);
}

}  // namespace markeb::packing
