// Command streams written register by register, without the compiler, so that a test can get one register wrong.
#pragma once

#include <string>
#include <vector>

#include "isa/u55/registers.h"
#include "isa/u85/registers.h"
#include "sim/hazards.h"
#include "sim/simulator.h"

namespace markeb::sim {

inline constexpr int64_t kTestArenaBytes = 65536;
inline constexpr int64_t kTestInputBytes = 8192;  // The start of the arena holds data.

// Calls such as Copy() only set registers. Go() starts the operation that was last described.
class TestStream {
 public:
  explicit TestStream(const char* npu);

  const target::Npu& npu() const { return npu_; }

  TestStream& Set(isa::Code code, int64_t value);
  TestStream& SetScale(isa::Code code, uint32_t multiplier, uint32_t parameter);
  // Leaves out every later write of `code`.
  TestStream& Omit(isa::Code code);
  // A dense map in the arena.
  TestStream& Map(const isa::MapRegisters& map, int64_t base, Hwc shape, DataType type = DataType::kInt8,
                  Layout layout = Layout::kNhwc);
  TestStream& Block(Hwc block);
  // A 1x1 pool of int8 in blocks of 4x4x16.
  TestStream& Copy(int64_t from, int64_t to, Hwc shape = {8, 8, 16});
  TestStream& Binary(int mode, int64_t first, int64_t second, int64_t to, Hwc shape = {8, 8, 16},
                     DataType type = DataType::kInt8);
  // Makes the operation look its result up in the first table.
  TestStream& UseTable();
  TestStream& Dma(int from_region, int64_t from, int to_region, int64_t to, int64_t size_bytes);
  TestStream& LoadTable();
  TestStream& Go() { return Set(next_.code, next_.parameter); }

  int64_t size_bytes() const { return std::ssize(bytes_); }
  Bytes Finish() const;
  // The names of the kinds of hazard that the check finds, in order and each once.
  std::string Hazards(const std::vector<Span>& outputs = {}, const std::vector<Span>& preserved = {}) const;
  StatusOr<Findings> Run(Bytes& arena, ByteSpan constants = {}, const RunOptions& options = {}) const;

 private:
  bool is_u85() const { return npu_.isa == target::Isa::kU85; }
  void Output(int64_t to, Hwc shape, DataType type);
  void Shram(int input_end, int accumulator_start);

  const target::Npu& npu_;
  Bytes bytes_;
  isa::Command next_;
  std::vector<isa::Code> omitted_;
};

}  // namespace markeb::sim
