// A loaded file of any format. All that the rest of markeb does with one goes through this.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "model/outline.h"
#include "model/program.h"
#include "model/session.h"

namespace markeb::ir {
struct Graph;
}

namespace markeb::model {

// Whether the NPU can run a graph. A refusal gives the rule.
using GraphTrial = std::function<Status(const ir::Graph&)>;

class Source;
struct ImportRequest;

class Model {
 public:
  virtual ~Model() = default;

  virtual std::vector<Subgraph> Outline() const = 0;
  virtual Interface InterfaceOf(int subgraph) const = 0;
  // What stands before the name of its tensors in Probe::on_tensor.
  virtual std::string KeyPrefix(int /*subgraph*/) const { return ""; }
  // It has no streams unless the model is compiled.
  virtual StatusOr<Program> ReadProgram() const = 0;
  virtual StatusOr<std::unique_ptr<Session>> Open(const RunOptions& options, const Context& context) const = 0;
  // Only for a model that is not compiled.
  virtual StatusOr<std::unique_ptr<Source>> Import(const ImportRequest& request, const GraphTrial& runs_on_npu,
                                                   const Context& context) const = 0;

  std::string format;
  std::shared_ptr<const Bytes> file;
  bool is_compiled = false;
  bool has_state = false;                               // An inference may leave something for the next.
  bool knows_signs = false;                             // Otherwise a signed type may stand for the unsigned one.
  std::vector<std::pair<std::string, int>> signatures;  // Each key, and the subgraph that it names.
  Notes notes;
  std::vector<std::string> warnings;  // What the reader corrected.
};

// A model, and the subgraph of it that an application invokes.
struct Entry : Interface {
  explicit Entry(std::shared_ptr<const Model> whole, int index = 0)
      : Interface(whole->InterfaceOf(index)), model(std::move(whole)), subgraph(index) {}

  // An unknown key's error lists the known ones.
  StatusOr<Entry> WithSignature(const std::string& key) const;
  // With that inner tensor or variable as a further output.
  StatusOr<Entry> WithOutput(const std::string& name) const;

  std::shared_ptr<const Model> model;
  int subgraph;
  std::vector<std::string> inner_keys;  // Of the last outputs, as in Probe::on_tensor.
};

}  // namespace markeb::model
