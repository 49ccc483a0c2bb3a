// Refuses what a TOSA file says and markeb does not understand. A flatbuffer reader would skip it without a word.
#pragma once

#include "support/status.h"
#include "tosa/schema_generated.h"

namespace markeb::tosa {

// The file's feature flags, and the fields of the tables on the way to `block` and inside it, attributes aside.
// `graph` has been verified.
Status CheckFileIsUnderstood(const file::Graph& graph, const file::Region& region, const file::Block& block);

// That the operator has no attribute beyond those that its code is known to have.
Status CheckAttributesAreKnown(const file::Operator& op);

}  // namespace markeb::tosa
