#include "cost/u55/shram.h"

#include "cost/u55/jobs.h"

namespace markeb::cost::u55 {
namespace {

constexpr int64_t kBankBytes = 1024;
constexpr int kOutputBanks = 2;
constexpr int kTableBanks = 2;

// Every buffer holds two blocks.
int64_t BanksFor(int64_t block_bytes) { return 2 * ((block_bytes + kBankBytes - 1) / kBankBytes); }

int64_t InputGranule(const target::Npu& npu) { return std::clamp(npu.macs / 32, 2, 8); }

int64_t InputBanks(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  const Window window = IsElementwise(workload.function) ? Window{} : workload.window;
  const int64_t element_bytes = SizeOf(workload.ifm.type);
  const int64_t rows = AlignUp(InputExtent(blocking.block.h, window.y, window.upscale), npu.micro_block.h);
  const int64_t columns = AlignUp(InputExtent(blocking.block.w, window.x, window.upscale), npu.micro_block.w);
  const int64_t pixel_bytes = AlignUp(JobDepth(npu, workload, blocking) * element_bytes, 8);
  return AlignUp(BanksFor(rows * columns * pixel_bytes), InputGranule(npu) * (element_bytes == 4 ? 2 : 1));
}

int64_t AccumulatorBanks(const target::Npu& npu, const Workload& workload, const Hwc& block) {
  const int64_t elements = (IsOneDimensional(npu, workload) ? 1 : block.h) * block.w * AlignUp(block.c, 8);
  if (!workload.wide_accumulator) return AlignUp(BanksFor(elements * 4), 2 * InputGranule(npu));
  const int64_t granule = npu.macs == 32 ? 4 : 2 * InputGranule(npu) + 4;
  return RoundUp(BanksFor(elements * 5), granule);
}

}  // namespace

std::optional<ShramLayout> LayOutShram(const target::Npu& npu, const Workload& workload,
                                       const target::Blocking& blocking) {
  const bool has_table =
      workload.lookup != Lookup::kNone && workload.lookup != Lookup::kTanh && workload.lookup != Lookup::kSigmoid;
  const int top = npu.shram_banks - (has_table || !npu.TablesShareShram() ? kTableBanks : 0);
  const int64_t input_banks = InputBanks(npu, workload, blocking);
  const int64_t input_end = kOutputBanks + input_banks;
  if (IsElementwise(workload.function)) {
    const bool second_map = workload.ifm2 && workload.ifm2->in_memory;
    if (input_end + (second_map ? input_banks : 0) > top) return std::nullopt;
    return ShramLayout{top, top, second_map ? static_cast<int>(input_end) : 0, top};
  }
  const int64_t accumulators = top - AccumulatorBanks(npu, workload, blocking.block);
  if (input_end > accumulators) return std::nullopt;
  return ShramLayout{static_cast<int>(input_end), static_cast<int>(accumulators), 0, top};
}

}  // namespace markeb::cost::u55
