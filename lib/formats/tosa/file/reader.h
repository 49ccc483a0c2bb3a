// Reads an untrusted .tosa file into a checked model.
#pragma once

#include "formats/tosa/file/model.h"
#include "support/context.h"

namespace markeb::tosa {

// Past these the reader refuses with LimitExceeded.
inline constexpr int64_t kMaxFileBytes = int64_t{512} << 20;
inline constexpr int64_t kMaxOperators = 400'000;  // Constants count.
inline constexpr int64_t kMaxRank = 8;
inline constexpr int64_t kMaxTensorBytes = int64_t{256} << 20;

bool HasTosaIdentifier(ByteSpan file);

// Takes TOSA 1.x. A graph that is valid but outside the integer profile is Unsupported. In the result every tensor
// has one writer, no data is empty, and each operator has passed CheckOperator.
StatusOr<Model> ReadModel(ByteSpan file, const Context& context = {});

}  // namespace markeb::tosa
