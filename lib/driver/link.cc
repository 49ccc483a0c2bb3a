#include "driver/link.h"

#include <algorithm>
#include <map>

#include "driver/artifacts.h"
#include "driver/formats.h"
#include "front/choose.h"
#include "front/together.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

constexpr size_t kMostModels = 64;

// One model, as far as it has come. The later fields refer to the earlier.
struct Member {
  Member(const LinkPart& part, const Context& caller)
      : model(*part.model), options(part.options), log(caller, Printable(options.name) + ": ") {}

  Job job() const { return {model, options, target}; }

  const model::Model& model;
  Options options;
  WarningLog log;
  target::Target target;
  std::unique_ptr<model::Source> source;
  std::unique_ptr<front::Offers> offers;
  front::Choice choice;
};

Status CheckNames(std::span<const LinkPart> parts, const Options& options) {
  std::map<std::string, std::string> owners = {{report::Identifier(options.name), "the whole"}};
  for (const LinkPart& part : parts) {
    const std::string label = "the model '" + part.options.name + "'";
    const auto [owner, is_new] = owners.emplace(report::Identifier(part.options.name), label);
    if (!is_new)
      return InvalidConfig("%s and %s would both get the C name %s; give one another name", owner->second, label,
                           owner->first);
  }
  return OkStatus();
}

// Only the commands of bare output are an array for each model.
Status InheritSections(const emit::Sections& whole, bool is_bare, emit::Sections& own) {
  const std::string& wanted = is_bare ? own.constants : own.model;
  if (!wanted.empty() && wanted != (is_bare ? whole.constants : whole.model))
    return InvalidConfig("linked models have their weights in one array, so name the section %s for all of them",
                         wanted);
  if (own.commands.empty()) own.commands = whole.commands;
  return OkStatus();
}

// Each model's own checks cannot see another's weights.
Status CheckResidentWeights(std::span<const report::Report* const> models) {
  for (const report::Report* owner : models) {
    if (!owner->resident) continue;
    const Range weights{owner->resident->offset, owner->resident->offset + owner->resident->size_bytes};
    for (const report::Report* other : models) {
      const auto meets = [&](const report::Buffer& buffer) {
        return buffer.region == owner->resident->region &&
               weights.Meets({buffer.offset, buffer.offset + buffer.size_bytes});
      };
      if (other != owner && std::ranges::any_of(other->plan->buffers, meets))
        return Internal("the plan of '%s' overwrites the resident weights of '%s'", other->name, owner->name);
    }
  }
  return OkStatus();
}

class Linker {
 public:
  Linker(std::span<const LinkPart> parts, const Options& options, const Context& context)
      : options_(options), context_(context), is_bare_(options.source.no_interpreter) {
    for (const LinkPart& part : parts) members_.emplace_back(part, context);
  }

  StatusOr<std::unique_ptr<Linked>> Run() {
    MARKEB_RETURN_IF_ERROR(ForEach(&Linker::ImportOne));
    MARKEB_RETURN_IF_ERROR(ForEach(&Linker::PlanOne));
    MARKEB_ASSIGN_OR_RETURN(team_, front::PickTogether(contenders_, options_.request, context_));
    MARKEB_RETURN_IF_ERROR(ForEach(&Linker::LowerOne));
    MARKEB_RETURN_IF_ERROR(ForEach(&Linker::PackageOne));
    MARKEB_RETURN_IF_ERROR(CheckResidentWeights(linked_->report.models));
    MARKEB_RETURN_IF_ERROR(AddUp());
    MARKEB_RETURN_IF_ERROR(CheckBudgets());
    return std::move(linked_);
  }

 private:
  Status ForEach(Status (Linker::*stage)(Member&, size_t)) {
    for (size_t m = 0; m < members_.size(); ++m) {
      const Status status = (this->*stage)(members_[m], m);
      if (status.code() == error::kCancelled) return status;
      MARKEB_RETURN_IF_ERROR(WithContext(status, "%s", members_[m].options.name));
    }
    return OkStatus();
  }

  Status ImportOne(Member& member, size_t) {
    model::SourceOptions& source = member.options.source;
    const char* bare_option = source.separate_io_regions ? "separate-io-regions" : source.OptionForBareAlone();
    if (!is_bare_ && bare_option != nullptr)
      return Unsupported("linked models can have %s only in bare output", bare_option);
    MARKEB_RETURN_IF_ERROR(InheritSections(options_.sections, is_bare_, member.options.sections));
    if (!is_bare_ && source.state_in_arena)
      member.log.context.Log(Severity::kWarning,
                             "state-in-arena has no effect: state must lie outside the part that is shared");
    source.shares_arena = true;
    source.no_interpreter = is_bare_;
    // Nothing of a linked model goes to the Linux delegate.
    source.cop2 = member.options.asks_for_cop2;
    MARKEB_ASSIGN_OR_RETURN(member.target, Prepare(member.model, member.options, member.log.context));
    const target::Target& first = members_.front().target;
    if (member.target.npu.name != first.npu.name || !member.target.HasSameMemories(first)) {
      return InvalidConfig("linked models need one NPU, system and memory mode; give it those of '%s': %s, %s and %s",
                           members_.front().options.name, first.npu.name, first.system_config, first.memory_mode);
    }
    MARKEB_ASSIGN_OR_RETURN(member.source, Import(member.job(), lasting_bytes_, member.log.context));
    lasting_bytes_ = member.source->lasting_bytes;
    return OkStatus();
  }

  Status PlanOne(Member& member, size_t) {
    member.source->lasting_bytes = lasting_bytes_;
    MARKEB_ASSIGN_OR_RETURN(member.offers, MakeOffers(member.job(), *member.source, member.log.context));
    MARKEB_ASSIGN_OR_RETURN(front::Offer alone,
                            front::PickOffer(*member.offers, member.options.request, member.log.context));
    contenders_.push_back({member.offers.get(), member.options.request, std::move(alone)});
    return OkStatus();
  }

  Status LowerOne(Member& member, size_t index) {
    MARKEB_ASSIGN_OR_RETURN(member.choice, member.offers->Take(team_[index], member.log.context));
    return Lower(member.job(), *member.source, member.choice, constants_, member.log.context);
  }

  Status PackageOne(Member& member, size_t) {
    Compiled& compiled = linked_->parts.emplace_back();
    compiled.options = member.options;
    MARKEB_ASSIGN_OR_RETURN(compiled.main, Package(member.job(), *member.source, std::move(member.choice),
                                                   constants_.bytes, member.log.context));
    MARKEB_RETURN_IF_ERROR(is_bare_ ? WithContext(NeedsNoInterpreter(compiled), "cannot make bare output")
                                    : compiled.main.starts_on_micro);
    report::Report& report = compiled.main.report;
    for (const std::string& warning : report.warnings) member.log.context.Log(Severity::kWarning, warning);
    report.warnings = std::move(member.log.warnings);
    for (const std::string& warning : report.warnings) linked_->report.warnings.push_back(report.name + ": " + warning);
    linked_->report.models.push_back(&report);
    return OkStatus();
  }

  Status AddUp() {
    linked_->options = options_;
    report::Linked& report = linked_->report;
    report.name = Printable(options_.name);
    report.lasting_bytes = lasting_bytes_;
    for (const report::Report* model : report.models) report.use.Join(model->Use());
    if (is_bare_) {
      const int64_t constant_bytes = target::WholeLines(std::ssize(report.models.front()->constants));
      report.use.flash_bytes -= (std::ssize(members_) - 1) * constant_bytes;
    } else {
      std::vector<ByteSpan> files;
      for (const Compiled& part : linked_->parts) files.emplace_back(*part.main.file);
      MARKEB_ASSIGN_OR_RETURN(linked_->files.bytes, JoinFiles(files, linked_->files.starts));
      report.use.flash_bytes = std::ssize(linked_->files.bytes);
    }
    int64_t apart_bytes = 0;
    for (const front::Offer& offer : team_) apart_bytes += offer.use.flash_bytes;
    report.saved_flash_bytes = std::max<int64_t>(0, apart_bytes - report.use.flash_bytes);
    return OkStatus();
  }

  Status CheckBudgets() {
    const front::Request& asked = options_.request;
    const target::Target& target = members_.front().target;
    const model::BoardUse& use = linked_->report.use;
    const auto check = [&](int64_t bytes, std::optional<int64_t> limit, const std::string& what, const char* option) {
      if (bytes <= limit.value_or(bytes)) return OkStatus();
      Status refusal = NoPlanFits(
          {option, *limit, bytes,
           safe::StrFormat("the models need at least %d bytes of %s, and the budget is %d.", bytes, what, *limit)},
          safe::StrFormat("Raise --%s to %d", option, bytes));
      if (!asked.allow_over_budget) return refusal;
      context_.Log(Severity::kWarning, linked_->report.warnings.emplace_back(MessageOf(refusal)));
      return OkStatus();
    };
    MARKEB_RETURN_IF_ERROR(
        check(use.SramBytes(target), asked.board_sram_bytes, "SRAM (" + use.DescribeSram(target) + ")", "sram-budget"));
    return check(use.flash_bytes, asked.flash_bytes, "flash", "flash-budget");
  }

  const Options& options_;
  const Context& context_;
  const bool is_bare_;
  std::deque<Member> members_;
  int64_t lasting_bytes_ = 0;
  std::vector<front::Contender> contenders_;
  std::vector<front::Offer> team_;
  lowering::ConstantPool constants_{/*shares_weights=*/true};
  std::unique_ptr<Linked> linked_ = std::make_unique<Linked>();
};

}  // namespace

StatusOr<std::unique_ptr<Linked>> Link(std::span<const LinkPart> parts, const Options& options,
                                       const Context& context) {
  if (parts.empty()) return InvalidArgument("there is no model to link");
  if (parts.size() > kMostModels)
    return LimitExceeded("there are %d models to link; the limit is %d", parts.size(), kMostModels);
  MARKEB_RETURN_IF_ERROR(CheckNames(parts, options));
  return Linker(parts, options, context).Run();
}

}  // namespace markeb::driver
