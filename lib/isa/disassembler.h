// A command stream as text.
#pragma once

#include <string>

#include "support/bytes.h"
#include "target/npu.h"

namespace markeb::isa {

// One line for each command: its byte offset, its words, its name and its value. Any bytes are accepted; words that
// are no command of this NPU are marked as such.
std::string Disassemble(const target::Npu& npu, ByteSpan stream);

}  // namespace markeb::isa
