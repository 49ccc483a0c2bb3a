// The stages of a compile, each over all of a model's subgraphs. compile.cc runs them in order for one model, and
// link.cc for several side by side.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "driver/options.h"
#include "front/offers.h"
#include "model/model.h"
#include "report/report.h"

namespace markeb::driver {

struct Job {
  const model::Model& model;
  const Options& options;
  const target::Target& target;
  bool is_bare = false;  // This and the next are as in model::ImportRequest.
  bool keeps_loops = false;
};

// One pass through the stages.
struct Build {
  report::Report report;
  StatusOr<Bytes> file;  // This and the next are as in model::Package.
  Status starts_on_micro;
  bool has_bare_form = false;
};

// Passes each warning on once, as printable text, and keeps it for the report.
class WarningLog {
 public:
  WarningLog(const Context& caller, std::string prefix);
  WarningLog(const WarningLog&) = delete;

  Context context;
  std::vector<std::string> warnings;

 private:
  std::set<std::string> said_;
};

// Checks that the model can be compiled at all, and logs what its reader and the .ini files have to say.
StatusOr<target::Target> Prepare(const model::Model& model, const Options& options, const Context& context);

// Gives each operator to the NPU or the CPU. The source's lasting tensors lie from `lasting_offset` on.
StatusOr<std::unique_ptr<model::Source>> Import(const Job& job, int64_t lasting_offset, const Context& context);

// Leaves only primitive operators, in as few runs on the NPU as possible, and makes plans of many sizes for them. The
// result refers to all the arguments.
StatusOr<std::unique_ptr<front::Offers>> MakeOffers(const Job& job, const model::Source& source,
                                                    const Context& context);

// Writes the commands and the constants, and checks them.
Status Lower(const Job& job, const model::Source& source, front::Choice& choice, lowering::ConstantPool& constants,
             const Context& context);

// Makes the file and the report.
StatusOr<Build> Package(const Job& job, const model::Source& source, front::Choice choice, Bytes constants,
                        const Context& context);

}  // namespace markeb::driver
