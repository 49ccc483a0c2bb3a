// The command that runs firmware.
#include <charconv>
#include <chrono>

#include "board.h"
#include "commands.h"
#include "failure.h"
#include "signals.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

using Seconds = std::chrono::duration<double>;

// Ends a run from wherever it is waiting.
struct Cut {
  bool is_timeout = false;
};

class Deadline {
 public:
  explicit Deadline(double seconds) : allowed_(seconds) {}

  void Restart(double seconds) { *this = Deadline(seconds); }
  void Check() const {
    if (HeldSignals::HasArrived()) throw Cut{};
    if (std::chrono::steady_clock::now() - start_ > allowed_) throw Cut{.is_timeout = true};
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Seconds allowed_;
};

double TimeoutOf(const Arguments& arguments) {
  const std::string text = arguments.Last("timeout", "inf");
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error == std::errc() && end == text.data() + text.size() && seconds > 0) return seconds;
  FailUsage("--timeout: '" + text + "' is not a number of seconds above 0, such as 10 or 0.5");
}

std::string JobTable(const Json& jobs) {
  constexpr size_t kJobsShown = 32;
  if (jobs.empty()) return "The firmware started no job on the NPU.\n";
  std::vector<Row> rows;
  for (size_t i = 0; i < std::min(jobs.size(), kJobsShown); ++i) {
    const Json& job = jobs[i];
    rows.push_back({job["number"].dump(), Grouped(job["cpu_instructions"]), Grouped(job["cycles"]),
                    Milliseconds(job["seconds"]), job["outcome"] == "done" ? "" : "stopped by a fault"});
  }
  const std::string rest =
      jobs.size() > kJobsShown ? "  and " + Grouped(std::ssize(jobs) - std::ssize(rows)) + " more; see --json\n" : "";
  return "Jobs, with estimated cycles\n" + Table({"#Job", "#CPU instructions before", "#NPU cycles", "#ms", ""}, rows) +
         rest;
}

// Fills in how it ended, and returns the command's exit code.
int RunFirmware(Qemu& qemu, Board& board, Deadline& deadline, Json& report) {
  constexpr double kSecondsToExplain = 1;
  try {
    board.Run();
  } catch (const Cut& cut) {
    report["ending"] = cut.is_timeout ? "timeout" : "signal";
    if (!cut.is_timeout) return kExitFailure;
    std::string message = "the firmware did not end in time";
    deadline.Restart(kSecondsToExplain);
    try {
      message += ": " + board.ExplainHang();
    } catch (const Cut&) {
      message += ": it seems to wait for input";
    }
    Say("error", message);
    report["message"] = message;
    return kExitTimeout;
  }
  const std::optional<int> status = qemu.exit_status();
  if (status) report["exit_status"] = *status;
  if (!status) Say("note", "the firmware marked its end on the UART, and gave no exit status");
  if (status != 0 && board.has_used_npu() && board.jobs().empty()) {
    Say("note", "the firmware found an " + report["target"]["npu"].get<std::string>() +
                    " and started no job. If it is for another NPU, name that with --accelerator-config");
  }
  // A status of 256 must not look like success.
  if (status.value_or(0) != 0) return *status % 256 != 0 ? *status & 0xFF : kExitFailure;
  // A fault handler may only mark the end.
  if (!status && board.has_cpu_faulted()) return kExitFirmwareFaults;
  if (!board.has_faults()) return kExitSuccess;
  Say("error", "the firmware reports no failure, but its jobs have faults that a board would not forgive");
  return kExitFirmwareFaults;
}

}  // namespace

int EmulateCommand(const Arguments& arguments) {
  if (arguments.paths.empty()) FailUsage("expected the firmware's ELF file; see --help");
  Files files;
  const Config config = ConfigMaker(arguments, files).Make();
  Json report = {
      {"document", "emulation"}, {"version", 1},      {"target", Parse(config.Describe("target.json"))["target"]},
      {"ending", "exit"},        {"message", Json()}, {"exit_status", Json()}};
  const double timeout = TimeoutOf(arguments);
  const std::string content = files.Read(arguments.paths[0]);
  const Firmware firmware = ForFile(arguments.paths[0], [&] { return Firmware(content); });
  if (!firmware.has_symbols() && !arguments.Has("quiet"))
    Say("note", "the firmware has no symbols, so a write past the end of an arena goes unseen");

  // A signal takes its effect last, after QEMU has gone and the jobs are shown.
  const HeldSignals held;
  Deadline deadline(timeout);
  const auto check = [&] { deadline.Check(); };
  Console console(arguments.Has("json") ? stderr : stdout);
  Qemu qemu(arguments.paths, console, check);
  Board board(qemu, firmware, config, check);
  const int code = RunFirmware(qemu, board, deadline, report);
  report["jobs"] = board.jobs();
  if (arguments.Has("json")) {
    PrintJson(report);
  } else if (!arguments.Has("quiet")) {
    Print(JobTable(board.jobs()), stderr);
  }
  std::fflush(stdout);
  return code;
}

}  // namespace markeb::cli
