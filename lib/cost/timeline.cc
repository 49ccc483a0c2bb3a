#include "cost/timeline.h"

#include <algorithm>
#include <limits>

namespace markeb::cost {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// The kernel pipeline or the DMA engine. Each works through its steps in order, one at a time.
struct Engine {
  std::vector<TimedStep*> issued;
  size_t working = 0;   // The first whose work is not done.
  size_t finished = 0;  // The first that has not drained.
  double free_at = 0;   // When the last work ended.

  int unfinished() const { return static_cast<int>(issued.size() - finished); }
};

// One of the three things that can be under way.
struct Activity {
  const Work* work = nullptr;
  double left = 0;  // In cycles at full speed.
  double speed = 1;

  void Begin(const Work& next) { *this = {&next, next.cycles}; }
  double Demand(int port) const { return work != nullptr && work->cycles > 0 ? work->port[port] / work->cycles : 0; }
};

class Timeline {
 public:
  explicit Timeline(std::vector<TimedStep>& steps) : steps_(steps) {}

  double Play() {
    if (!steps_.empty()) activities_[kReader].Begin(steps_[0].commands);
    while (true) {
      Retire(engines_[TimedStep::kKernel]);
      Retire(engines_[TimedStep::kDma]);
      Issue();
      const double alarm = std::min(StartWork(TimedStep::kKernel), StartWork(TimedStep::kDma));
      if (!Advance(alarm)) return now_;
    }
  }

 private:
  static constexpr int kReader = 2;  // The engines' activities come first.

  void Retire(Engine& engine) const {
    while (engine.finished < engine.working && engine.issued[engine.finished]->end <= now_) ++engine.finished;
  }

  void Issue() {
    if (next_ == steps_.size() || activities_[kReader].work != nullptr) return;
    TimedStep& step = steps_[next_];
    Engine& engine = engines_[step.kind == TimedStep::kDma || step.kind == TimedStep::kDmaWait];
    if (engine.unfinished() > step.allowed) return;
    step.start = step.end = now_;
    if (step.kind == TimedStep::kKernel || step.kind == TimedStep::kDma) engine.issued.push_back(&step);
    if (++next_ < steps_.size()) activities_[kReader].Begin(steps_[next_].commands);
  }

  // Returns the next time at which the engine changes for any reason but the end of its work.
  double StartWork(int index) {
    const Engine& engine = engines_[index];
    double alarm = engine.finished < engine.working ? engine.issued[engine.finished]->end : kNever;
    if (activities_[index].work != nullptr || engine.working == engine.issued.size()) return alarm;
    TimedStep& step = *engine.issued[engine.working];
    const double ready = std::max(step.start + step.lead_in, engine.free_at + step.gap);
    if (ready > now_) return std::min(alarm, ready);
    step.start = std::max(step.start, now_ - step.lead_in);
    activities_[index].Begin(step.work);
    return alarm;
  }

  // The bus takes turns: whoever asks for less than an equal share gets all it asks for.
  void ShareBandwidth() {
    for (Activity& activity : activities_) activity.speed = 1;
    for (int port = 0; port < 2; ++port) {
      std::array<std::pair<double, int>, 3> demands;
      for (int i = 0; i < 3; ++i) demands[i] = {activities_[i].Demand(port), i};
      if (demands[0].first + demands[1].first + demands[2].first <= 1) continue;
      std::sort(demands.begin(), demands.end());
      double left = 1;
      int askers = 3;
      for (const auto& [demand, i] : demands) {
        const double granted = std::min(demand, left / askers--);
        left -= granted;
        if (granted < demand) activities_[i].speed = std::min(activities_[i].speed, granted / demand);
      }
    }
  }

  // Moves to the next event. False if there is none.
  bool Advance(double alarm) {
    ShareBandwidth();
    int first = -1;
    double span = alarm - now_;
    for (int i = 0; i < 3; ++i) {
      const Activity& activity = activities_[i];
      if (activity.work == nullptr || activity.left / activity.speed > span) continue;
      span = activity.left / activity.speed;
      first = i;
    }
    if (first < 0 && alarm == kNever) return false;
    Charge(span);
    now_ = first < 0 ? alarm : now_ + span;
    for (Activity& activity : activities_) activity.left = std::max(0.0, activity.left - span * activity.speed);
    if (first >= 0) Finish(first);
    return true;
  }

  void Charge(double span) {
    for (const Engine& engine : engines_) {
      if (engine.unfinished() == 0) continue;
      engine.issued[engine.finished]->busy += span;
      return;
    }
    if (next_ < steps_.size()) steps_[next_].idle += span;
  }

  void Finish(int index) {
    activities_[index].work = nullptr;
    if (index == kReader) return;
    Engine& engine = engines_[index];
    TimedStep& step = *engine.issued[engine.working++];
    engine.free_at = now_;
    step.end = now_ + step.drain;
  }

  std::vector<TimedStep>& steps_;
  size_t next_ = 0;  // The step that the reader is fetching or waiting at.
  double now_ = 0;
  std::array<Engine, 2> engines_;
  std::array<Activity, 3> activities_;
};

}  // namespace

TimedStep KernelStep(const Breakdown& kernel, const Breakdown& previous, int block_dependency) {
  const double hidden = block_dependency * previous.total / std::max(previous.blocks, 1.0);
  return {.kind = TimedStep::kKernel,
          .allowed = 1,
          .lead_in = kernel.fill,
          .gap = std::max(0.0, previous.drain + kernel.fill - hidden),
          .work = {kernel.total, kernel.port},
          .drain = kernel.drain};
}

double PlayTimeline(std::vector<TimedStep>& steps) { return Timeline(steps).Play(); }

}  // namespace markeb::cost
