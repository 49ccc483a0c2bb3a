// Names what a command stream relies on, from its bytes alone. A name is put together from an operation's kind, an
// operand and a feature, so a combination that nobody foresaw gets a name of its own.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "sim/decoder.h"

namespace markeb::census {

// How often each pattern occurs.
using Counts = std::map<std::string, int64_t>;

template <typename... Parts>
std::string Join(const Parts&... parts) {
  std::string text;
  ((text += parts), ...);
  return text;
}

// The part of the hardware that runs it. All elementwise functions fetch and store alike.
const char* KindOf(const sim::Kernel& kernel);
const char* NameOf(const sim::Kernel& kernel, const sim::FeatureMap& operand);

// `registers` are those that the operation started with.
void CountAddressing(const target::Npu& npu, const sim::Kernel& kernel, const sim::RegisterFile& registers,
                     Counts& counts);
void CountAddressing(const sim::Dma& dma, Counts& counts);

// The waits, and how each operation is kept apart from the earlier ones with which it shares bytes.
Status CountOrdering(const target::Npu& npu, ByteSpan stream, Counts& counts);

}  // namespace markeb::census
