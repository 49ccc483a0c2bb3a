// Decides which values are written straight into the concatenation that they are a piece of.
#pragma once

#include <optional>
#include <vector>

#include "packing/segments.h"
#include "packing/strided.h"

namespace markeb::packing {

StorageId AddStorage(const ir::Graph& graph, ir::ValueId value, std::vector<Storage>& storages);

// For each value, the place that it should be made in, if it has one. Adds a storage for each outermost concatenation.
// A piece never gets a home from another segment, so all the writers of a storage are in one command stream.
// With `copy_distant_pieces`, a piece that is made long before the others keeps to itself until then.
std::vector<std::optional<Strided>> FindHomes(const ir::Graph& graph, const Segmentation& cut, bool copy_distant_pieces,
                                              std::vector<Storage>& storages);

// Whether `copy_distant_pieces` changes anything.
bool HasDistantPieces(const ir::Graph& graph, const Segmentation& cut);

}  // namespace markeb::packing
