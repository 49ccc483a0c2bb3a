// Turns operations on placed values into kernels within the hardware's three axes and their limits.
#pragma once

#include <span>
#include <vector>

#include "packing/strided.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::packing {

// The output stage of a copy.
const OutputStage& CopyStage();

class KernelList {
 public:
  KernelList(const target::Npu& npu, PackedGraph& packed) : npu_(npu), packed_(packed) {}

  // `kernel` lacks only its shape and its views.
  Status AddForEachImage(Kernel kernel, Strided input, Strided output);
  Status AddElementwise(const ir::Elementwise& op, std::vector<Strided> operands, const Strided& output);
  Status AddConversion(const Strided& input, int32_t zero_point, const OutputStage& stage, const Strided& output);
  Status AddCopy(Strided source, Strided destination);
  Status AddMatMul(const ir::MatMul& op, const Strided& lhs, const Strided& rhs, const Strided& output);
  // `weights` holds what `streamed` describes.
  Status AddStreamedMatMul(const ir::MatMul& op, const Strided& lhs, const Strided& weights,
                           const StreamedWeights& streamed, const Strided& output);
  // Both are dense and aligned.
  Status AddDma(const Strided& source, const Strided& destination);
  // Both are dense. It moves bricks of 16 bytes that lie side by side, which are written in the longest bursts.
  Status AddCopyInBursts(const Strided& source, const Strided& destination);
  Status AddIndexed(Engine engine, const Strided& source, const Strided& indices, const Strided& destination);
  void AddCpuOperator(std::span<const Strided> inputs, std::span<const Strided> outputs);

  // Bytes that no value of the graph stands for. `value` lends them its name.
  Strided AddScratch(ir::ValueId value, int64_t size_bytes);
  Strided AddConstant(ir::ValueId value, Bytes data);

  int source_op = -1;  // Of the kernels added from now on.

 private:
  Status Add(Kernel kernel);
  std::optional<int32_t> ScalarOf(const Strided& operand) const;
  int64_t WidthOf(std::span<const Strided> operands) const;

  const target::Npu& npu_;
  PackedGraph& packed_;
  std::vector<int64_t> written_width_;  // For each storage, of its first writer's rows.
};

}  // namespace markeb::packing
