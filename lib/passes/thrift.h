// Where a form of the graph should save memory, at a cost in time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

namespace markeb::passes {

struct Thrift {
  // One that all the rules make alike, wherever they are.
  struct Choice {
    bool is_wanted = false;
    bool is_offered = false;

    bool Ask() {
      is_offered = true;
      return is_wanted;
    }
  };

  std::set<int> source_ops;
  int64_t piece_bytes = 0;  // Smaller values are not worth it.
  Choice keeps_cascades;    // No fast form may keep a map out of a ring, or from being overwritten in place.
  Choice last_resort;       // Even forms that are several times as slow are taken.
  // For each source operator that has kept a fast form, the most bytes that a lean one would have spared.
  std::map<int, int64_t> declined;

  bool Covers(int source_op, int64_t bytes) const { return bytes > piece_bytes && source_ops.contains(source_op); }

  // For a rule that has both forms.
  bool Chooses(int source_op, int64_t bytes) {
    if (Covers(source_op, bytes)) return true;
    declined[source_op] = std::max(declined[source_op], bytes);
    return false;
  }
};

}  // namespace markeb::passes
