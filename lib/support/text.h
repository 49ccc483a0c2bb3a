// Text from and for files, which are untrusted.
#pragma once

#include <string>
#include <string_view>

#include "support/bytes.h"

namespace markeb {

// The same memory as text or as bytes.
inline std::string_view TextOf(ByteSpan bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
inline ByteSpan SpanOf(const std::string& text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

// Valid UTF-8 that is safe on a terminal: control characters, direction overrides and bad bytes become U+FFFD.
std::string Printable(std::string_view text);
// The same, but line feeds stay.
std::string PrintableLines(std::string_view text);

}  // namespace markeb
