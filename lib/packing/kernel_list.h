// Turns operations on placed values into kernels within the hardware's three axes and their limits.
#pragma once

#include <span>
#include <vector>

#include "packing/strided.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::packing {

class KernelList {
 public:
  KernelList(const target::Npu& npu, PackedGraph& packed) : npu_(npu), packed_(packed) {}

  // `kernel` lacks only its shape and its views.
  Status AddForEachImage(Kernel kernel, Strided input, Strided output);
  Status AddElementwise(const ir::Elementwise& op, std::vector<Strided> operands, const Strided& output);
  Status AddConversion(const Strided& input, int32_t zero_point, const OutputStage& stage, const Strided& output);
  Status AddCopy(Strided source, Strided destination);
  Status AddMatMul(const ir::MatMul& op, const Strided& lhs, const Strided& rhs, const Strided& output);
  Status AddIndexed(Engine engine, const Strided& source, const Strided& indices, const Strided& destination);
  void AddCpuOperator(std::span<const Strided> inputs, std::span<const Strided> outputs);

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
