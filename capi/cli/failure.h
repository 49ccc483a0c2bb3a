// How the command line ends. docs/command-line.md lists the exit codes.
#pragma once

#include "markeb/markeb.hpp"

namespace markeb::cli {

// Beside the library's error codes.
inline constexpr int32_t kErrorUsage = -1;
inline constexpr int32_t kErrorFile = -2;

enum ExitCode : int {
  kExitSuccess = 0,
  kExitFailure = 1,
  kExitUsage = 2,
  kExitInvalidModel = 3,
  kExitOverBudget = 4,
  kExitUnsupported = 5,
  // Of emulate. Few programs use these themselves.
  kExitTimeout = 124,
  kExitFirmwareFaults = 125,
};

inline int ExitCodeOf(int32_t error_code) {
  switch (error_code) {
    case kErrorUsage:
    case MARKEB_ERROR_INVALID_ARGUMENT:
    case MARKEB_ERROR_INVALID_CONFIG:
      return kExitUsage;
    case MARKEB_ERROR_INVALID_MODEL:
    case MARKEB_ERROR_LIMIT_EXCEEDED:
      return kExitInvalidModel;
    case MARKEB_ERROR_OVER_BUDGET:
      return kExitOverBudget;
    case MARKEB_ERROR_UNSUPPORTED:
      return kExitUnsupported;
    default:
      return kExitFailure;
  }
}

[[noreturn]] inline void FailUsage(const std::string& message) { throw Error(kErrorUsage, message); }

// Prefixes the path to a failure of `function`.
template <typename Function>
auto ForFile(const std::string& path, Function function) {
  try {
    return function();
  } catch (const Error& error) {
    throw Error(error.code(), path + ": " + error.what(), error.remedy());
  }
}

}  // namespace markeb::cli
