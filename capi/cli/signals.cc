#include "signals.h"

#include <algorithm>
#include <csignal>
#include <iterator>

namespace markeb::cli {
namespace {

#ifdef _WIN32
constexpr int kEndingSignals[] = {SIGINT, SIGTERM, SIGBREAK};
#else
constexpr int kEndingSignals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
#endif

volatile std::sig_atomic_t arrived[NSIG];

void Note(int number) {
  // Windows puts the default handler back before it calls this one.
  std::signal(number, Note);
  arrived[number] = 1;
}

}  // namespace

HeldSignals::HeldSignals() {
  earlier_handlers_.reserve(std::size(kEndingSignals));
  for (const int number : kEndingSignals) {
    earlier_handlers_.push_back(std::signal(number, Note));
    // As under nohup.
    if (earlier_handlers_.back() == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

bool HeldSignals::HasArrived() {
  return std::ranges::any_of(kEndingSignals, [](int number) { return arrived[number] != 0; });
}

HeldSignals::~HeldSignals() {
  for (size_t i = 0; i < earlier_handlers_.size(); ++i) {
    const int number = kEndingSignals[i];
    std::signal(number, earlier_handlers_[i]);
    if (arrived[number] == 0) continue;
    arrived[number] = 0;
    std::raise(number);
  }
}

}  // namespace markeb::cli
