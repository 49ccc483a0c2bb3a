// A Corstone-300 under QEMU, which lacks the NPU. Its debugger stops the CPU before each access to the NPU's registers,
// and its test interface stands in for the NPU's bus and interrupt.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "console.h"
#include "process.h"
#include "thumb.h"

namespace markeb::cli {

// Any call below may throw an Error if QEMU fails, or what `check` throws.
class Qemu {
 public:
  // `command_line` is the firmware's path and its arguments. `check` is called often while QEMU is waited for.
  Qemu(const std::vector<std::string>& command_line, Console& console, std::function<void()> check);

  // The first call.
  void Connect();
  void Watch(uint32_t address, uint32_t size_bytes);
  void SetBreakpoint(uint32_t address, bool is_on);
  enum class Stop : uint8_t { kBeforeAccess, kAtBreakpoint, kEnded };
  Stop Run();
  // Of firmware that has ended, if it gave one.
  std::optional<int> exit_status() const { return exit_status_; }
  // Stops the CPU wherever it is, for good.
  void Halt();

  // These are for while the CPU is stopped.
  Cpu ReadCpu();
  void WriteCpu(const Cpu& before, const Cpu& after);
  // As the CPU sees it, so its own registers too. 0 if it cannot.
  uint32_t ReadWord(uint32_t address);
  void ReadMemory(uint64_t address, char* data, size_t size);
  void WriteMemory(uint64_t address, std::string_view data);
  void SetInterrupt(int number, bool level);
  int64_t Instructions();

 private:
  void Wait(const Channel& channel, short event);
  void Send(Channel& channel, std::string_view text);
  void Receive(Channel& channel);
  [[noreturn]] void FailEnded();
  std::string ReceiveLine(Channel& channel);

  std::optional<std::string> Continue();
  void SendPacket(const std::string& packet);
  std::optional<std::string> TakePacket();
  std::string Exchange(const std::string& packet);
  std::string AskDebugger(const std::string& packet);
  std::string AskTester(const std::string& command);
  std::string AskMonitor(const char* command);

  bool ShowOutput();
  void ShowAllOutput();
  void WatchUart(bool is_on);
  void StepOverUartControl();
  void PassInput();

  Console& console_;
  const std::function<void()> check_;
  Channel debugger_;
  Channel tester_;
  Channel monitor_;
  Channel uart_;
  Channel semihosting_;
  std::optional<Child> child_;
  bool is_running_ = false;
  bool uart_receives_ = false;
  std::string input_;  // For the UART, which has had no room for it yet.
  std::optional<int> exit_status_;
};

}  // namespace markeb::cli
