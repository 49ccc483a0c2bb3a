// From high-level steps to NPU operations. This is the only place where a view's coordinates become addresses.
#pragma once

#include <map>
#include <vector>

#include "lowering/constant_pool.h"
#include "lowering/npu_operation.h"
#include "schedule/plan.h"
#include "target/npu.h"

namespace markeb::lowering {

class StepLowerer {
 public:
  StepLowerer(const schedule::Plan& plan, const target::Npu& npu, ConstantPool& constants, int64_t arena_base = 0);

  // Usually one operation. A chain has one for each link, and a box is cut where it would leave the envelope. The
  // result lasts until the next call.
  const std::vector<NpuOperation>& Lower(const schedule::Step& step);

 private:
  void Add(const schedule::Load& load);
  void Add(const schedule::TableLoad& load);
  void Add(const schedule::NextBand& next);
  void Add(const schedule::Compute& step);
  void AddLines(const schedule::Compute& step);
  void AddKernel(const schedule::Compute& step);
  void AddDma(const packing::Kernel& kernel);
  void AddLinks(const schedule::Compute& step, const KernelOperation& head);

  // Whether it crosses the end of a ring in an operand that may not wrap.
  bool WrapsOutsideEnvelope(const schedule::Compute& step);
  // Whether an operand's rows interleave where no known stream's do, and single rows or columns would avoid that.
  bool NeedsLines(const schedule::Compute& step) const;
  // Whether it is a copy that, with height and width exchanged, interleaves only its output.
  bool MayTurn(const schedule::Compute& step) const;
  void AddTurned(const schedule::Compute& step);
  FeatureMap MapOf(const packing::View& view, const Box& box, const schedule::Access& access);
  Operand OperandOf(const schedule::Compute& step, size_t index);
  void SetOutput(const schedule::Compute& step, KernelOperation& operation);
  void SetWeights(const schedule::Compute& step, KernelOperation& operation);
  void SetStreamedWeights(const schedule::Compute& step, KernelOperation& operation);
  int64_t WeightsOffset(schedule::BlobId blob);
  Span TableOf(const OutputStage& stage);

  const schedule::Plan& plan_;
  const target::Npu& npu_;
  const int64_t arena_base_;
  ConstantPool& pool_;
  // Offsets in region 0, from the first use on.
  std::vector<std::optional<int64_t>> weight_offsets_;
  std::vector<std::optional<int64_t>> storage_offsets_;
  std::map<const OutputStage*, Span> tables_;
  std::vector<NpuOperation> operations_;
};

}  // namespace markeb::lowering
