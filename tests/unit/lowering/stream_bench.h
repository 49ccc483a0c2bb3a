// Writes a stream, and works out by plain loops what it must leave in memory.
#pragma once

#include <memory>
#include <string>

#include "isa/command.h"
#include "lowering/command_writer.h"

namespace markeb::lowering {

template <typename Visit>
void ForEach(const Hwc& shape, Visit visit) {
  for (int64_t i = 0; i < shape.Elements(); ++i) visit(Hwc{i / shape.c / shape.w, i / shape.c % shape.w, i % shape.c});
}

FeatureMap DenseMap(DataType type, const Hwc& shape, int64_t base, Layout layout = Layout::kNhwc);
int64_t AddressOf(const FeatureMap& map, const Hwc& at);

class StreamBench {
 public:
  static constexpr int64_t kArenaBytes = 1 << 17;
  // Where the model keeps what a chain hands on.
  static constexpr int64_t kChainBytes = 1 << 14;

  explicit StreamBench(const char* npu, int max_block_dependency = 7);

  // Adds the table and the weights to the constants, and chooses the block if `op` has none.
  Status Add(KernelOperation op, const OutputStage& stage, const Filter* filter = nullptr);
  Status Add(const CopyOperation& copy);
  Status Add(const IndexedCopyOperation& copy);
  Span AddConstant(const Bytes& bytes);

  // Ends the stream, checks it and runs it. Empty if it has no hazard and leaves the expected bytes.
  std::string Faults();
  // The parameter of each such command, after Faults.
  std::vector<int> Parameters(isa::Code code) const;
  // What the register holds at each kernel operation, after Faults.
  std::vector<int> AtEachKernel(isa::Code code) const;

  const target::Npu& npu() const { return npu_; }
  int64_t size_bytes() const { return writer_->size_bytes(); }
  const target::Blocking& last_blocking() const { return last_blocking_; }

 private:
  uint8_t* At(int region, int64_t offset);
  uint8_t* At(const FeatureMap& map, const Hwc& at);
  int64_t Read(const Operand& operand, Hwc at);
  int64_t Accumulate(const KernelOperation& op, const Filter* filter, const Hwc& at);
  int64_t Resample(const KernelOperation& op, const Hwc& at);
  void Execute(const KernelOperation& op, const Filter* filter);
  void AddWeights(KernelOperation& op, const Filter& filter);

  const target::Npu& npu_;
  std::unique_ptr<CommandWriter> writer_;
  Bytes constants_;
  Bytes arena_;
  Bytes expected_;
  Bytes chained_;
  Bytes stream_;
  target::Blocking last_blocking_;
};

}  // namespace markeb::lowering
