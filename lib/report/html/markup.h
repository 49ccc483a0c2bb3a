// The elements that the HTML report is made of.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/report.h"

namespace markeb::report {

std::string Milliseconds(double seconds);

// Markup for a report's names and operators.
class Labels {
 public:
  explicit Labels(const Report& report);

  // A long one is shortened, and its title has all of it.
  std::string Name(const std::string& name) const;
  // The same, which opens to show all of it.
  std::string NameThatOpens(const std::string& name) const;
  // "operator 12, CONV_2D block3/conv".
  std::string Of(const Operator& op) const;
  std::string OfStep(int64_t step) const;

 private:
  const Report& report_;
  std::map<std::string, std::string> short_names_;
};

// "12", or "1:12" outside the main subgraph.
std::string Position(const Operator& op);

// On a narrow screen each row becomes a block, in which names and prose get lines of their own.
class Table {
 public:
  enum class Kind : uint8_t { kWord, kNumber, kText };
  struct Column {
    const char* title;
    Kind kind = Kind::kWord;
    bool is_descending = false;  // The rows come in that order.
  };
  struct Cell {
    std::string markup;
    std::string key;  // What it sorts by, if not by its text.
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  static Cell Number(int64_t number);
  void AddRow(const std::vector<Cell>& cells, const std::string& attributes = "");
  // Empty if it has no row.
  std::string Markup() const;

 private:
  std::vector<Column> columns_;
  std::string rows_;
};

struct Section {
  const char* id;
  std::string title;
  std::string lead;
  std::string body;  // Without one, the section is left out.
};

}  // namespace markeb::report
