// A job's copy of the host's memory. Regions that share addresses share bytes here too, so they go wrong as on a board.
#pragma once

#include <vector>

#include "device/job.h"
#include "sim/hazards.h"

namespace markeb::device {

// Addresses that hold one region from its base to the end of its reach, or several that overlap.
struct Window {
  Range addresses;
  std::vector<int> regions;
  Bytes bytes;
};

// Of the regions that the job uses, and without their bytes.
std::vector<Window> WindowsOf(const Job& job);

// The window's writable regions, as parts of the one that starts first.
std::vector<sim::Alias> AliasesOf(const Job& job, const Window& window);

// `harm` follows "and".
Problem Overlap(const Job& job, int region, int other, const std::string& harm);

// Finds, once for each pair of regions, a byte that the stream writes through one while the other needs it. Regions
// may overlap without harm, as when an output takes the place of a spent input.
std::vector<Problem> FindOverlaps(const target::Npu& npu, ByteSpan stream, const Job& job, const Window& window);

}  // namespace markeb::device
