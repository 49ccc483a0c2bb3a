#include "lowering/u85/chain.h"

#include "isa/u85/registers.h"
#include "lowering/stream/block_dependency.h"
#include "lowering/stream/envelope.h"

namespace markeb::lowering::u85 {
namespace {

constexpr int kMaxLinks = 4;
constexpr int kMaxMapsRead = 3;

int MapsRead(const KernelOperation& op) { return InMemory(op.ifm) + (op.ifm2 && InMemory(*op.ifm2)); }

Status CheckChainedInput(std::span<const KernelOperation> links, const KernelOperation& next, const FeatureMap& map) {
  for (const KernelOperation& link : links) {
    if (link.ofm.chain_buffer != map.chain_buffer) continue;
    if (link.ofm.type == map.type && map.shape == next.shape) return OkStatus();
    return Unsupported("a chained input cannot be broadcast or change its type");
  }
  return Internal("no operation of the chain writes buffer %d", *map.chain_buffer);
}

}  // namespace

Status CheckLink(std::span<const KernelOperation> links, const KernelOperation& next) {
  for (const Operand* operand : {&next.ifm, next.ifm2 ? &*next.ifm2 : nullptr}) {
    if (operand == nullptr || !operand->map.chain_buffer) continue;
    MARKEB_RETURN_IF_ERROR(CheckChainedInput(links, next, operand->map));
  }
  if (links.empty() && !next.ofm.chain_buffer) return OkStatus();

  if (next.order != StoreOrder::kHwc || IsResize(next.function) || SizeOf(next.ofm.type) > 4) {
    return Unsupported("a chain cannot resize, transpose, reverse or hold 64-bit values");
  }
  if (next.ofm.chain_buffer) {
    MARKEB_RETURN_IF_ERROR(CheckRange("the chaining buffer", *next.ofm.chain_buffer, 0, isa::u85::kChainBuffers - 1));
    MARKEB_RETURN_IF_ERROR(CheckRange("the length of a chain", links.size() + 2, 2, kMaxLinks));
  }
  int maps_read = MapsRead(next);
  for (const KernelOperation& link : links) {
    maps_read += MapsRead(link);
    if (link.ofm.chain_buffer == next.ofm.chain_buffer) return Internal("a chain writes one buffer twice");
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("the number of maps that a chain reads", maps_read, 0, kMaxMapsRead));
  if (links.empty()) return OkStatus();

  const KernelOperation& first = links.front();
  if (!IsElementwise(next.function) || next.shape != first.shape || next.blocking.block != first.blocking.block ||
      next.blocking.micro_block != first.blocking.micro_block) {
    return Unsupported("a chain continues only with elementwise operations of the same shape and block");
  }
  return OkStatus();
}

}  // namespace markeb::lowering::u85
