#include "support/context.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace markeb {

Status ParallelFor(const Context& context, const char* stage, int64_t count, const std::function<void(int64_t)>& job) {
  const int64_t helpers = std::max<int64_t>(0, std::min<int64_t>(context.threads, count) - 1);
  std::atomic<int64_t> next = 0;
  std::vector<std::exception_ptr> failures(helpers + 1);
  Status status;
  const auto work = [&](int64_t worker) {
    try {
      for (int64_t i = next++; i < count; i = next++) {
        if (worker == 0) status = context.Progress(stage, static_cast<double>(i) / static_cast<double>(count));
        if (worker == 0 && !status.ok()) break;
        job(i);
      }
    } catch (...) {
      failures[worker] = std::current_exception();
    }
    next = count;
  };

  std::vector<std::thread> threads;
  threads.reserve(helpers);
  try {
    for (int64_t worker = 1; worker <= helpers; ++worker) threads.emplace_back(work, worker);
  } catch (const std::exception&) {
    // A host that cannot start another thread gets the same result from fewer.
  }
  work(0);
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return status;
}

}  // namespace markeb
