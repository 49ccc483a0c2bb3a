// The same memory as bytes or as text: files are read as the one, and written as the other.
#pragma once

#include <string>
#include <string_view>

#include "support/bytes.h"

namespace markeb::emit {

inline std::string_view TextOf(ByteSpan bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

inline ByteSpan SpanOf(const std::string& text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

}  // namespace markeb::emit
