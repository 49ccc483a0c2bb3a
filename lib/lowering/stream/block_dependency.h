// How far a kernel operation may run into the tail of the one before it.
#pragma once

#include <optional>

#include "lowering/stream/byte_set.h"

namespace markeb::lowering {

// With BLOCKDEP k, job i of an operation may fetch its input before block j of the previous one, counted from its end,
// is in memory, if i + j < k. A job is one block, or one pass of `job_depth` input channels over one block.
class BlockDependency {
 public:
  // `across_reshapes`: whether an operation may run ahead into bytes that it sees in another shape than they were
  // written in. Vela's streams for real networks do so on the U55 and U65 only.
  explicit BlockDependency(bool across_reshapes) : across_reshapes_(across_reshapes) {}

  // The largest safe value for `operation`, up to `limit`.
  int Before(const KernelOperation& operation, int64_t job_depth, int limit) const;
  // Makes `operation` the previous one.
  void Record(const KernelOperation& operation, int64_t job_depth);

 private:
  struct Producer {
    FeatureMap ofm;
    ByteSet bytes;
    Hwc block;
    bool in_block_order;
    int64_t jobs;
  };

  bool across_reshapes_;
  std::optional<Producer> previous_;
  std::optional<ByteSet> written_before_previous_;
};

inline bool InMemory(const Operand& operand) { return !operand.scalar && !operand.map.chain_buffer; }

}  // namespace markeb::lowering
