// When each storage holds a value that is still needed, whatever the plan.
//
//   time 0: a = conv(x)        x: {kBeforeStart, 2}    live 0-3
//   time 1: b = conv(a)        a: {0, 1}               live 0-2
//   time 2: y = add(x, b)      y: {2, 3}               live 2-3, and it must outlast the kernels
//
// A storage that is written or read a stretch at a time, such as a concatenation along the outermost axis, grows and
// shrinks: each piece lives from the first kernel that touches it to the last.
#pragma once

#include <vector>

#include "packing/kernel.h"
#include "schedule/tiling/nest.h"

namespace markeb::schedule {

using packing::StorageId;

inline constexpr Time kBeforeStart = -1;

struct Lifetime {
  Time first_write = kBeforeStart;
  Time last_use = kBeforeStart;
  int uses = 0;

  bool needs_memory() const { return last_use != kBeforeStart; }
};

// Some of a storage's bytes, and when they are needed.
struct Piece {
  Range bytes;
  Lifetime life;
};

class Liveness {
 public:
  // If the I/O regions may coincide, no cascade both reads the input and writes the output.
  Liveness(const packing::PackedGraph& graph, bool io_regions_may_coincide);

  const packing::PackedGraph& graph;

  Time end() const { return std::ssize(graph.kernels); }
  const Lifetime& Of(StorageId id) const { return lives_[id.index]; }
  // Empty if it needs no memory.
  Range LiveRange(StorageId id) const { return LiveRange(Of(id)); }
  Range LiveRange(const Lifetime& life) const;
  // Of its dense bytes, in order, if it grows or shrinks. Where it may be kept in bricks, each is whole rows.
  const std::vector<Piece>& PiecesOf(StorageId id) const { return pieces_[id.index]; }
  // The first kernel that may share a cascade with the one at `time`.
  Time EarliestInCascade(Time time) const { return earliest_[time]; }

 private:
  void FindLifetimes();
  void FindPieces();
  void FindCascadeBounds(bool io_regions_may_coincide);

  std::vector<Lifetime> lives_;
  std::vector<std::vector<Piece>> pieces_;
  std::vector<Time> earliest_;
};

}  // namespace markeb::schedule
