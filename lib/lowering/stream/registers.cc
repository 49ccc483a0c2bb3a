#include "lowering/stream/registers.h"

#include <algorithm>

namespace markeb::lowering {
namespace {

bool Serves(const isa::Command& held, const RegisterWrite& write) {
  switch (write.accepts) {
    case RegisterWrite::Accepts::kAny:
      return true;
    case RegisterWrite::Accepts::kLarger:
      return held.parameter >= write.command.parameter;
    case RegisterWrite::Accepts::kAlignedStride:
      if (held.parameter == 0 && static_cast<int32_t>(held.payload) > 0 && held.payload % write.alignment == 0) {
        return true;
      }
      break;
    case RegisterWrite::Accepts::kSame:
      break;
  }
  return held == write.command;
}

}  // namespace

void RegisterFile::Write(const RegisterWrite& write, Bytes& stream) {
  const int slot = isa::SlotOf(write.command.code);
  if (held_[slot] && Serves(*held_[slot], write)) return;
  isa::Command command = write.command;
  if (write.accepts == RegisterWrite::Accepts::kLarger) {
    // The largest value so far is the likeliest to serve the next operations too.
    command.parameter = largest_[slot] = std::max(largest_[slot], command.parameter);
  }
  held_[slot] = command;
  isa::AppendCommand(stream, command);
}

void RegisterFile::Write(const RegisterList& list, Bytes& stream) {
  for (const RegisterWrite& write : list.writes()) Write(write, stream);
}

}  // namespace markeb::lowering
