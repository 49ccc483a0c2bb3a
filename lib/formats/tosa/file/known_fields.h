// Refuses what a TOSA file says and markeb does not understand. A flatbuffer reader would skip it without a word.
#pragma once

#include "support/status.h"
#include "tosa/schema_generated.h"

namespace markeb::tosa {

// The file's feature flags, and the fields of the tables on the way to `block` and inside it, attributes aside.
// `graph` has been verified.
Status CheckFileIsUnderstood(const file::Graph& graph, const file::Region& region, const file::Block& block);

// That the operator sets no attribute after the first `known_count`, and none of another operator.
Status CheckAttributesAreKnown(const file::Operator& op, int known_count);

template <typename Table>
int FieldCount() {
  return static_cast<int>(Table::MiniReflectTypeTable()->num_elems);
}

}  // namespace markeb::tosa
