#include "lowering/stream/registers.h"

namespace markeb::lowering {

void RegisterFile::Write(const RegisterWrite& write, Bytes& stream) {
  std::optional<isa::Command>& held = held_[isa::SlotOf(write.command.code)];
  if (held && (write.accepts == RegisterWrite::Accepts::kAny || *held == write.command)) return;
  held = write.command;
  isa::AppendCommand(stream, write.command);
}

void RegisterFile::Write(const RegisterList& list, Bytes& stream) {
  for (const RegisterWrite& write : list.writes()) Write(write, stream);
}

}  // namespace markeb::lowering
