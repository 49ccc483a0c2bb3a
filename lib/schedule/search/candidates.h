// The nests that are worth trying, with the SRAM that each needs. For a = conv(x), y = conv(a), those that end at y are
//
//   y whole                        a and y
//   y sliding, at each pace        a and y, less what y takes of a's place
//   a and y sliding, each pace     x, a ring of a, and y, less what y takes of x's place
//
// A slide that needs no less than its kernels do whole is left out. Two dearer kinds are tried only where they could
// lower the peak: slides that split their bundles, and very long ones.
#pragma once

#include <optional>
#include <vector>

#include "schedule/place/residence.h"
#include "support/context.h"

namespace markeb::schedule {

using CandidateId = Id<struct CandidateTag>;
using StripingId = Id<struct StripingTag>;

// What the candidates with one last kernel and one slide have in common.
struct Striping {
  struct Kernel {
    Tiles tiles;
    std::optional<Layout> ring;  // Of the ring that it is the first to write, if there is one.
  };

  Slide slide;
  std::vector<Kernel> from_last;
};

struct Candidate {
  Range kernels;
  StripingId striping;     // Invalid for one kernel that does not slide.
  int64_t sram_bytes = 0;  // Everything alive, weights aside.
  // With this much SRAM its kernels run at least as well one by one.
  int64_t pointless_from_bytes = kUnlimitedBytes;
};

// The SRAM that whole routes need.
struct Landmarks {
  int64_t smallest_bytes = 0;   // The leanest.
  int64_t unstriped_bytes = 0;  // With each kernel in one piece.
  int64_t plain_bytes = 0;      // Unstriped, with a buffer for weights.
  int64_t roomy_bytes = 0;      // Unstriped, with room for all the weights at once.
};

struct Candidates {
  std::vector<Striping> stripings;
  std::vector<Candidate> all;  // In order of their last kernels.
  Landmarks landmarks;
  std::vector<bool> near_peak;  // For each kernel: whether even the leanest route needs nearly all its SRAM there.
};

// No candidate that slides needs more than `most_bytes`.
StatusOr<Candidates> FindCandidates(const Residence& residence, int64_t most_bytes, const Context& context);

}  // namespace markeb::schedule
