// Compares the tables that streams use with the source's functions, since inputs select only some of their entries.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "model/session.h"
#include "sim/simulator.h"
#include "support/arithmetic.h"

namespace markeb::run {

class Tables {
 public:
  // The number of the table that a command uses, if it has one and there is room to follow it.
  std::optional<size_t> Add(const sim::Computed& computed);
  void Select(size_t table, std::span<const int64_t> arguments);

  // By layer, for each table that stands for a function of that layer but differs from it: for how many arguments.
  StatusOr<std::map<int, int64_t>> Mismatches(const model::Session& source, const Context& context) const;

 private:
  struct Table {
    // For how many arguments it differs from `function`, unless it stands for something else.
    std::optional<int64_t> DifferencesFrom(const model::Curve& function) const;

    model::Curve results;
    int64_t lowest_argument = 0;
    // The command's clamp comes before a table, and after the U85's tanh or sigmoid.
    bool is_tanh_or_sigmoid = false;
    int64_t clamp_min = 0;
    int64_t clamp_max = 0;
    std::vector<bool> is_selected;
  };

  std::map<std::tuple<Lookup, DataType, DataType, int64_t, int64_t, Bytes>, size_t> numbers_;
  std::vector<Table> tables_;
  int64_t entries_ = 0;
};

}  // namespace markeb::run
