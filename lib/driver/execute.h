// Running and verifying for loaded models of every format.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "driver/model.h"
#include "driver/options.h"
#include "driver/run.h"
#include "driver/verify.h"

namespace markeb::driver {

// A session whose callback is given with each run.
class Runner {
 public:
  static StatusOr<std::unique_ptr<Runner>> Create(const Model& model, const Options& options);

  // Later runs go through that signature. The state stays.
  Status Select(const std::string& key);

  // With no outputs, the caller takes the results from Output.
  Status CheckCounts(size_t inputs, std::optional<size_t> outputs) const;
  // Hazards are logged as warnings, each once.
  Status Run(std::span<const ByteSpan> inputs, std::optional<std::span<const std::span<uint8_t>>> outputs,
             HostCallback callback, const Context& context);
  // Of the last run, with the shape that it gave, as "raw" or "npy".
  StatusOr<std::string> Output(size_t index, const std::string& format) const;

 private:
  Status Enter(Model model);

  Model model_;
  std::optional<std::vector<Bytes>> results_;
  HostCallback callback_;
  std::unique_ptr<Session> session_;
  size_t hazards_logged_ = 0;
};

// `inputs` has any number of sets, each of one for each of the original's.
StatusOr<Verification> VerifyModels(const Model& original, const Model& compiled, const Options& options,
                                    std::span<const ByteSpan> inputs, const HostCallback& callback,
                                    const Context& context);

// Checks one payload for hazards and runs it. All of the caller's memory counts as written.
Status SimulatePayload(ByteSpan payload, std::span<const std::span<uint8_t>> regions, const Context& context);

}  // namespace markeb::driver
