#include "support/status.h"

#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_split.h"

namespace markeb {
namespace {

// The option, its two values, and the length of the advice, which stays at the end of a message that gains a prefix.
constexpr char kRemedyPayload[] = "markeb/remedy";

}  // namespace

std::string MessageOf(const Status& status) { return std::string(status.message()); }

Status Prefixed(const Status& status, const std::string& where) {
  Status prefixed(status.code(), where + ": " + MessageOf(status));
  if (const auto remedy = status.GetPayload(kRemedyPayload)) prefixed.SetPayload(kRemedyPayload, *remedy);
  return prefixed;
}

Status NoPlanFits(const Remedy& remedy, const std::string& advice) {
  Status status(error::kOverBudget, remedy.cause + " " + advice);
  const std::string payload =
      safe::StrFormat("%s %d %d %d", remedy.option, remedy.given, remedy.needed, advice.size() + 1);
  // GCC and Clang name Cord's constructor from a string differently.
  status.SetPayload(kRemedyPayload, absl::Cord(absl::string_view(payload)));
  return status;
}

std::optional<Remedy> RemedyOf(const Status& status) {
  const auto payload = status.GetPayload(kRemedyPayload);
  if (!payload) return std::nullopt;
  const std::vector<std::string> words = absl::StrSplit(std::string(*payload), ' ');
  const std::string message = MessageOf(status);
  return Remedy{words[0], std::stoll(words[1]), std::stoll(words[2]),
                message.substr(0, message.size() - std::stoul(words[3]))};
}

}  // namespace markeb
