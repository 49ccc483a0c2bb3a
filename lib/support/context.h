// What long work needs from its host: somewhere to log, and a way to report progress and be cancelled.
#pragma once

#include <functional>
#include <string>

#include "support/status.h"

namespace markeb {

enum class Severity : uint8_t { kDebug, kInfo, kWarning };

// The hooks are called on the thread that called the library, never from a worker.
struct Context {
  std::function<void(Severity, const std::string&)> log;
  // Takes a stage's name and the share of it that is done. Returns false to cancel.
  std::function<bool(const char*, double)> progress;
  int threads = 1;

  void Log(Severity severity, const std::string& message) const {
    if (log) log(severity, message);
  }

  // Call it at least every few milliseconds of work.
  Status Progress(const char* stage, double done) const {
    if (progress && !progress(stage, done)) return Status(error::kCancelled, "cancelled by the caller");
    return OkStatus();
  }
};

// Runs job(0) to job(count - 1) on up to context.threads threads, reporting progress between jobs. The jobs must be
// independent and short. An exception in one, such as a failed allocation, is thrown again on the calling thread.
Status ParallelFor(const Context& context, const char* stage, int64_t count, const std::function<void(int64_t)>& job);

}  // namespace markeb
