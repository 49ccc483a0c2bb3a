#include "packing/chain.h"

#include <algorithm>

namespace markeb::packing {
namespace {

constexpr size_t kMaxLinks = 3;
constexpr int64_t kMaxMapsRead = 3;

int64_t MapsRead(const Kernel& kernel) {
  return std::count_if(kernel.inputs.begin(), kernel.inputs.end(), [](const Operand& input) { return !input.scalar; });
}

// All the tables of a chain are loaded before it starts. Only the small ones are sure to fit together.
bool TablesFit(const Kernel& head, const Kernel& next) {
  const auto small = [](Lookup lookup) { return lookup == Lookup::kInt8 || lookup == Lookup::kUint8; };
  const auto fits = [&](const OutputStage* stage) {
    return stage->lookup == Lookup::kNone || (small(stage->lookup) && small(next.stage->lookup));
  };
  return next.stage->lookup == Lookup::kNone ||
         (fits(head.stage) &&
          std::all_of(head.links.begin(), head.links.end(), [&](const Link& link) { return fits(link.stage); }));
}

bool CanStartChain(const Kernel& kernel) {
  if (kernel.engine != Engine::kNpu || kernel.order != StoreOrder::kHwc || IsResize(kernel.function)) return false;
  // A pool of 32-bit data loads its input as accumulators.
  if (IsPool(kernel.function) && SizeOf(kernel.inputs[0].view.type) > 2) return false;
  return kernel.function != Function::kArgMaxPool && SizeOf(kernel.output().type) <= 4;
}

// `uses` counts the views of each storage.
bool TryLink(const PackedGraph& packed, const std::vector<int>& uses, const LinkTest& pays, const Kernel& next,
             Kernel& head) {
  if (next.engine != Engine::kNpu || !IsElementwise(next.function) || !CanStartChain(head)) return false;
  const View between = head.output();
  if (next.shape != head.shape || next.order != StoreOrder::kHwc || head.links.size() == kMaxLinks) return false;
  if (packed.storage(between.storage).role != Role::kInternal || uses[between.storage.index] != 2) return false;
  if (MapsRead(head) + MapsRead(next) - 1 > kMaxMapsRead || !TablesFit(head, next)) return false;
  const auto chained =
      std::find_if(next.inputs.begin(), next.inputs.end(), [&](const Operand& input) { return input.view == between; });
  if (chained == next.inputs.end()) return false;

  Kernel linked = head;
  Link link{.function = next.function, .input_type = between.type, .input_stage = chained->stage, .stage = next.stage};
  if (next.inputs.size() == 2) {
    const bool is_ifm = chained == next.inputs.begin();
    link.other = static_cast<int>(head.inputs.size());
    link.reversed_operands = is_ifm == next.reversed_operands;
    linked.inputs.push_back(next.inputs[is_ifm ? 1 : 0]);
  }
  linked.links.push_back(link);
  linked.outputs = next.outputs;
  if (pays && !pays(packed, head, next, linked)) return false;
  head = std::move(linked);
  return true;
}

}  // namespace

void ChainKernels(PackedGraph& packed, const LinkTest& pays) {
  std::vector<int> uses(packed.storages.size());
  for (const Kernel& kernel : packed.kernels) {
    for (const View& output : kernel.outputs) ++uses[output.storage.index];
    for (const Operand& input : kernel.inputs) {
      if (!input.scalar) ++uses[input.view.storage.index];
    }
  }
  std::vector<Kernel> kernels;
  for (Segment& segment : packed.segments) {
    const size_t first = kernels.size();
    for (int64_t index = segment.kernels.begin; index < segment.kernels.end; ++index) {
      Kernel& next = packed.kernels[index];
      if (kernels.size() == first || !TryLink(packed, uses, pays, next, kernels.back()))
        kernels.push_back(std::move(next));
    }
    segment.kernels = {static_cast<int64_t>(first), static_cast<int64_t>(kernels.size())};
  }
  packed.kernels = std::move(kernels);
}

}  // namespace markeb::packing
