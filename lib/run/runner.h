// Runs a loaded model of any format for the application.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/model.h"

namespace markeb::run {

// A session whose callback is given with each run.
class Runner {
 public:
  static StatusOr<std::unique_ptr<Runner>> Create(const model::Entry& entry, model::RunOptions options);
  explicit Runner(model::Entry entry) : entry_(std::move(entry)) {}

  // Later runs go through that signature. The state stays.
  Status Select(const std::string& key);

  // With no outputs, the caller takes the results from Output.
  Status CheckCounts(size_t inputs, std::optional<size_t> outputs) const;
  // Hazards are logged as warnings, each once.
  Status Run(std::span<const ByteSpan> inputs, std::optional<std::span<const std::span<uint8_t>>> outputs,
             model::HostCallback callback, const Context& context);
  // Of the last run, with the shape that it gave, in one of FormatTensor's formats.
  StatusOr<std::string> Output(size_t index, const std::string& format) const;

 private:
  Status Enter(model::Entry entry);
  Status AddInnerResults(std::vector<Bytes>& results);

  model::Entry entry_;
  std::optional<std::vector<Bytes>> results_;
  std::vector<Shape> result_shapes_;
  std::map<std::string, std::pair<Shape, Bytes>> inner_;  // The entry's inner tensors that this run has made.
  model::HostCallback callback_;
  std::unique_ptr<model::Session> session_;
  size_t hazards_logged_ = 0;
};

}  // namespace markeb::run
