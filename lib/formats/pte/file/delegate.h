// What ExecuTorch's Ethos-U backend stores of a raw archive: a row of named blocks.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "formats/pte/file/model.h"
#include "support/status.h"

namespace markeb::pte {

inline constexpr std::string_view kEthosUBackend = "EthosUBackend";

// Finds a block that is stored apart. Nothing if it is in another file.
using BlockFinder = std::function<std::optional<ByteSpan>(std::string_view key)>;

// `blob` is untrusted, and the result points into it. `flags` are those that the compiler was given.
StatusOr<Delegate> ReadEthosUDelegate(ByteSpan blob, std::string_view flags, const BlockFinder& find);

}  // namespace markeb::pte
