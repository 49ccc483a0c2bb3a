// The state that a stream's register writes leave, and the readings of it that are the same on every NPU.
#pragma once

#include <array>
#include <bitset>
#include <optional>

#include "isa/registers.h"
#include "sim/operation.h"
#include "support/status.h"

namespace markeb::sim {

class RegisterFile {
 public:
  void Write(const isa::Command& command) {
    values_[isa::SlotOf(command.code)] = command;
    written_[isa::SlotOf(command.code)] = true;
  }

  // Treats a register as never written, though it keeps its value.
  void Forget(isa::Code code) { written_[isa::SlotOf(code)] = false; }
  void ForgetAll() { written_.reset(); }

  bool Written(isa::Code code) const { return written_[isa::SlotOf(code)]; }
  const isa::Command& Value(isa::Code code) const { return values_[isa::SlotOf(code)]; }

 private:
  std::array<isa::Command, isa::kSlotCount> values_ = {};
  std::bitset<isa::kSlotCount> written_;
};

// Reads registers on behalf of one operation, and notes in it the first that was never written.
class RegisterReader {
 public:
  RegisterReader(const target::Npu& npu, const RegisterFile& file, Operation& operation)
      : npu_(npu), file_(file), operation_(operation) {}

  const target::Npu& npu() const { return npu_; }

  void NoteUnknown(const char* setting) { operation_.unknown_setting = setting; }

  const isa::Command& Get(isa::Code code) {
    if (!file_.Written(code) && !operation_.unwritten) operation_.unwritten = code;
    return file_.Value(code);
  }
  uint32_t Parameter(isa::Code code) { return Get(code).parameter; }
  int64_t Count(isa::Code minus_one) { return int64_t{Parameter(minus_one)} + 1; }
  int64_t Address(isa::Code code) { return isa::AddressOf(Get(code), npu_.address_bits); }
  int64_t Stride(isa::Code code) { return isa::StrideOf(Get(code), npu_.address_bits); }
  // A 16-bit value that is signed if the data is.
  int32_t Number(isa::Code code, DataType type) {
    return IsSigned(type) ? static_cast<int16_t>(Parameter(code)) : static_cast<int32_t>(Parameter(code));
  }
  Span ReadSpan(isa::Code region, const isa::SpanRegisters& registers) {
    const int64_t size_bytes = Get(registers.length).payload;
    return size_bytes == 0 ? Span{} : Span{static_cast<int>(Parameter(region)), Address(registers.base), size_bytes};
  }

  // Fills in the type and the layout, from the PRECISION register.
  Status ReadFormat(const isa::MapRegisters& registers, FeatureMap& map);
  // Makes `map`, whose format is known, a map of `shape` in memory. `stacked` selects three tiles above each other.
  void ReadAddressing(const isa::MapRegisters& registers, const Hwc& shape, bool stacked, FeatureMap& map);
  // Fills in the result's shape, the block and the block dependency.
  void ReadShapes(Kernel& kernel);
  // Fills in the window and the weight order, and returns the shape of the input, which no register holds.
  StatusOr<Hwc> ReadWindow(Kernel& kernel);
  // The regions, the addresses and the length of a transfer.
  Dma ReadPlainDma();

 private:
  const target::Npu& npu_;
  const RegisterFile& file_;
  Operation& operation_;
};

// `shape` with 1 along each axis that a BROADCAST register names.
Hwc BroadcastShape(const Hwc& shape, uint32_t broadcast);

// Each NPU's reading of an OP_ command.
namespace u55 {
Status DecodeKernel(const isa::Command& command, RegisterReader& registers, Kernel& kernel);
StatusOr<Dma> DecodeDma(RegisterReader& registers);
}  // namespace u55

namespace u85 {
Status DecodeKernel(const isa::Command& command, RegisterReader& registers, Kernel& kernel);
StatusOr<Dma> DecodeDma(RegisterReader& registers);
// The hardware is taken to lose some registers in each link of a chain.
void ForgetChainRegisters(RegisterFile& file);
}  // namespace u85

}  // namespace markeb::sim
