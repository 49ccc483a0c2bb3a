// How the library fails: with a value that names the cause and, where there is one, the remedy.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "support/format.h"

namespace markeb {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;

// The kinds of failure. Each has its own code in the C API.
namespace error {
inline constexpr auto kInvalidArgument = absl::StatusCode::kInvalidArgument;
inline constexpr auto kInvalidModel = absl::StatusCode::kDataLoss;
inline constexpr auto kInvalidConfig = absl::StatusCode::kFailedPrecondition;
inline constexpr auto kUnsupported = absl::StatusCode::kUnimplemented;
inline constexpr auto kOverBudget = absl::StatusCode::kResourceExhausted;
inline constexpr auto kLimitExceeded = absl::StatusCode::kOutOfRange;
inline constexpr auto kCancelled = absl::StatusCode::kCancelled;
inline constexpr auto kInternal = absl::StatusCode::kInternal;
}  // namespace error

#define MARKEB_DEFINE_ERROR(Name)                                                           \
  template <typename... Args>                                                               \
  [[gnu::cold]] Status Name(const absl::FormatSpec<Args...>& format, const Args&... args) { \
    return Status(error::k##Name, safe::StrFormat(format, args...));                        \
  }
MARKEB_DEFINE_ERROR(InvalidArgument)  // The caller's mistake.
MARKEB_DEFINE_ERROR(InvalidModel)     // A damaged or inconsistent file.
MARKEB_DEFINE_ERROR(InvalidConfig)    // A bad option or .ini file.
MARKEB_DEFINE_ERROR(Unsupported)      // Valid, but not for this NPU.
MARKEB_DEFINE_ERROR(LimitExceeded)    // Past one of the documented size limits.
MARKEB_DEFINE_ERROR(Internal)         // A fault in markeb.
#undef MARKEB_DEFINE_ERROR

std::string MessageOf(const Status& status);
Status Prefixed(const Status& status, const std::string& where);

// The value of an option that would end a failure, for hosts that give advice in their own words.
struct Remedy {
  std::string option;
  int64_t given = 0;
  int64_t needed = 0;
  std::string cause;  // The message, without the advice.
};

// Its message is the cause and then `advice`.
Status NoPlanFits(const Remedy& remedy, const std::string& advice);
std::optional<Remedy> RemedyOf(const Status& status);

// Says where a failure happened: "<where>: <message>". Success stays success.
template <typename... Args>
Status WithContext(const Status& status, const absl::FormatSpec<Args...>& format, const Args&... args) {
  return status.ok() ? status : Prefixed(status, safe::StrFormat(format, args...));
}

}  // namespace markeb

#define MARKEB_RETURN_IF_ERROR(expression)                                                        \
  do {                                                                                            \
    if (::markeb::Status markeb_status = (expression); !markeb_status.ok()) return markeb_status; \
  } while (false)

#define MARKEB_PASTE_TOKENS(a, b) a##b
#define MARKEB_PASTE(a, b) MARKEB_PASTE_TOKENS(a, b)
#define MARKEB_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                           \
  if (!result.ok()) return result.status();              \
  target = *std::move(result)
#define MARKEB_ASSIGN_OR_RETURN(target, ...) \
  MARKEB_ASSIGN_OR_RETURN_VIA(MARKEB_PASTE(markeb_result_, __LINE__), target, __VA_ARGS__)
