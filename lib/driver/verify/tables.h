// Compares the tables that streams use with the source's functions, since inputs select only some of their entries.
#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "driver/run.h"
#include "sim/simulator.h"
#include "support/arithmetic.h"

namespace markeb::driver {

class Tables {
 public:
  void Add(const sim::Computed& computed);

  // By layer, for each table that is no function of the source but nearly is one of that layer: for how many arguments
  // it differs.
  StatusOr<std::map<int, int64_t>> NearMisses(const Session& source, const Context& context) const;

 private:
  std::set<std::tuple<Lookup, DataType, DataType, Bytes>> seen_;
  std::vector<Curve> curves_;
  int64_t entries_ = 0;
};

}  // namespace markeb::driver
