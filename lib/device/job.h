// One job of the device: a stream that runs on the host's memory, and what a board would not tell about it.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/accesses.h"
#include "sim/simulator.h"
#include "target/target.h"

namespace markeb::device {

// Each returns false unless the NPU can reach all of those bytes.
struct Bus {
  std::function<bool(int64_t address, std::span<uint8_t>)> read;
  std::function<bool(int64_t address, ByteSpan)> write;
};

// The commands, treated as one more region.
inline constexpr int kCommandRegion = target::kRegionCount;
inline constexpr int kPlaceCount = kCommandRegion + 1;

// What the registers ask for.
struct Request {
  std::array<int64_t, kPlaceCount> bases = {};
  std::array<bool, kPlaceCount> is_read_only = {};  // By the port that it goes through.
  int64_t command_bytes = 0;
};

enum class Trouble : uint8_t {
  kHazard,
  kUnconfirmed,  // The only one that is no fault.
  kBadStream,
  kNullBase,
  kMisalignedBase,
  kUnreachable,
  kReadOnlyPort,
  kOverlap,
  kNotReset,
};

struct Problem {
  Trouble trouble = Trouble::kHazard;
  std::string message;
  std::optional<int> region;
  std::optional<Range> addresses;
};

enum class Outcome : uint8_t { kDone, kBusFault, kStreamFault };

struct Job {
  int64_t number = 0;  // From 1.
  Request request;
  std::array<sim::Reach, kPlaceCount> reach;
  Outcome outcome = Outcome::kDone;
  int64_t cycles = 0;
  std::vector<Problem> problems;
};

// "region 1", or "the commands".
std::string NameOfPlace(int region);

// A fault of the firmware's is part of the result. It fails if it is cancelled or passes one of the simulator's limits.
StatusOr<Job> RunJob(const target::Target& target, const Request& request, const Bus& bus, sim::Simulator& simulator,
                     const Context& context);

}  // namespace markeb::device
