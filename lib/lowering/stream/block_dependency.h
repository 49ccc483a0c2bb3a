// How far a kernel operation may run into the tail of the one before it.
#pragma once

#include <optional>

#include "lowering/stream/byte_set.h"

namespace markeb::lowering {

// With BLOCKDEP k, job i of an operation may fetch its input before block j of the previous one, counted from its end,
// is in memory, if i + j < k. A job is one block, or one pass of `job_depth` input channels over one block.
class BlockDependency {
 public:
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

  std::optional<Producer> previous_;
  std::optional<ByteSet> written_before_previous_;
};

inline bool InMemory(const Operand& operand) { return !operand.scalar && !operand.map.chain_buffer; }

}  // namespace markeb::lowering
