#include "qemu.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "corstone.h"
#include "failure.h"
#include "json.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

constexpr char kProgram[] = "qemu-system-arm";
constexpr uint32_t kUartControl = kUartAddress + 8;
constexpr int kPollMilliseconds = 20;
// The test interface takes longer for each byte the longer its lines are.
constexpr size_t kChunkBytes = 48 * size_t{1024};
constexpr int kDebuggersStatusRegister = 25;

[[noreturn]] void FailAnswer(const std::string& question, const std::string& answer) {
  constexpr size_t kShown = 80;
  throw Error(kErrorFile, "QEMU answered '" + answer.substr(0, kShown) + "' to '" + question.substr(0, kShown) +
                              "'; emulate is made for QEMU 7.2");
}

bool HasInput() {
  int waiting = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

uint32_t WordOf(const std::string& bytes, size_t index) {
  uint32_t word = 0;
  if (4 * index < bytes.size()) bytes.copy(reinterpret_cast<char*>(&word), sizeof word, 4 * index);
  return word;
}

}  // namespace

Qemu::Qemu(const std::vector<std::string>& command_line, Console& console, std::function<void()> check)
    : console_(console), check_(std::move(check)) {
  std::string semihosting = "enable=on,target=native,userspace=on,chardev=semihosting";
  for (const std::string& word : command_line) semihosting += ",arg=" + absl::StrReplaceAll(word, {{",", ",,"}});
  std::vector<std::string> command = {kProgram, "-S", "-nodefaults", "-no-user-config"};
  const std::pair<const char*, std::string> settings[] = {
      {"-machine", "mps3-an547"},
      {"-accel", "tcg"},
      {"-icount", "shift=5"},  // An instruction takes 32 ns, which is about a tick of the board's clock.
      {"-display", "none"},
      {"-nic", "user,restrict=on"},  // It reaches nothing and opens no port. QEMU warns if there is none.
      {"-kernel", command_line[0]},
      {"-gdb", "chardev:debugger"},
      {"-qtest", "chardev:qtest"},
      {"-qtest-log", "none"},
      {"-mon", "chardev=monitor,mode=control"},
      {"-serial", "chardev:uart"},
      {"-semihosting-config", semihosting}};
  for (const auto& [flag, value] : settings) command.insert(command.end(), {flag, value});
  std::vector<Channel*> channels;
  for (const auto& [name, channel] :
       {std::pair("debugger", &debugger_), std::pair("qtest", &tester_), std::pair("monitor", &monitor_),
        std::pair("uart", &uart_), std::pair("semihosting", &semihosting_)}) {
    command.insert(command.end(), {"-chardev", Format("socket,id=%s,fd=%d", name, channel->childs_descriptor())});
    channels.push_back(channel);
  }
  try {
    child_.emplace(std::move(command), channels, fileno(console.output()));
  } catch (const std::system_error& error) {
    throw Error(kErrorFile, std::string(error.what()) +
                                "; install QEMU 7.2 or later and put it on the PATH. Debian's "
                                "package is qemu-system-arm");
  }
}

void Qemu::Connect() {
  AskMonitor("qmp_capabilities");
  // Only then does it serve single registers.
  AskDebugger("qXfer:features:read:target.xml:0,ffb");
  WatchUart(true);
}

void Qemu::WatchUart(bool is_on) {
  for (const uint32_t address : {kUartControl, kUartControl | kSecureBit})
    AskDebugger(Format("%c2,%x,4", is_on ? 'Z' : 'z', address));
}

// Standard input is left to semihosting until the firmware turns the UART's receiver on.
void Qemu::StepOverUartControl() {
  constexpr uint32_t kReceiverOn = 2;
  WatchUart(false);
  AskDebugger("s");
  uart_receives_ = (ReadWord(kUartControl | kSecureBit) & kReceiverOn) != 0;
  if (!uart_receives_) WatchUart(true);
}

void Qemu::Watch(uint32_t address, uint32_t size_bytes) { AskDebugger(Format("Z4,%x,%x", address, size_bytes)); }

// Returns the packet that says why the CPU has stopped, or nothing if the UART has ended the run.
std::optional<std::string> Qemu::Continue() {
  // Each stop and start is an event, which QEMU keeps until it is read.
  monitor_.Receive();
  monitor_.received.erase(0, monitor_.received.rfind('\n') + 1);
  SendPacket("c");
  is_running_ = true;
  std::optional<std::string> stop;
  while (!stop && !console_.HasEnded()) {
    Receive(debugger_);
    stop = TakePacket();
    if (uart_receives_) PassInput();
  }
  is_running_ = !stop;
  return stop;
}

void Qemu::SetBreakpoint(uint32_t address, bool is_on) { AskDebugger(Format("%c1,%x,2", is_on ? 'Z' : 'z', address)); }

Qemu::Stop Qemu::Run() {
  std::optional<std::string> stop = Continue();
  for (; stop && stop->find(";watch:") != std::string::npos; stop = Continue()) StepOverUartControl();
  exit_status_ = console_.stated_status();
  if (!stop) return Stop::kEnded;
  ShowAllOutput();
  console_.NoteActivity();
  if (stop->find(";awatch:") != std::string::npos) return Stop::kBeforeAccess;
  if (stop->starts_with("T05")) return Stop::kAtBreakpoint;
  // A signal that was meant for both may have reached QEMU first.
  check_();
  if (!stop->starts_with('W')) throw Error(kErrorFile, "QEMU was stopped from outside");
  const int status = std::stoi(stop->substr(1), nullptr, 16);
  exit_status_ = status != 0 ? status : console_.stated_status().value_or(0);
  return Stop::kEnded;
}

void Qemu::Halt() {
  if (!std::exchange(is_running_, false)) return;
  Send(debugger_, "\x03");
  while (!TakePacket()) Receive(debugger_);
}

Cpu Qemu::ReadCpu() {
  const std::string bytes = absl::HexStringToBytes(AskDebugger("g"));
  Cpu cpu;
  for (size_t i = 0; i < cpu.registers.size(); ++i) cpu.registers[i] = WordOf(bytes, i);
  return cpu;
}

void Qemu::WriteCpu(const Cpu& before, const Cpu& after) {
  for (int i = 0; i < std::ssize(after.registers); ++i) {
    if (after.registers[i] == before.registers[i]) continue;
    AskDebugger(
        Format("P%x=%08x", i == Cpu::kStatus ? kDebuggersStatusRegister : i, __builtin_bswap32(after.registers[i])));
  }
}

uint32_t Qemu::ReadWord(uint32_t address) {
  const std::string digits = Exchange(Format("m%x,4", address));
  return digits.size() == 8 ? WordOf(absl::HexStringToBytes(digits), 0) : 0;
}

void Qemu::ReadMemory(uint64_t address, char* data, size_t size) {
  for (size_t done = 0; done < size; done += kChunkBytes) {
    const size_t count = std::min(kChunkBytes, size - done);
    const std::string question = "b64read " + std::to_string(address + done) + " " + std::to_string(count);
    const std::string answer = AskTester(question);
    std::string bytes;
    if (!absl::Base64Unescape(answer, &bytes) || bytes.size() != count) FailAnswer(question, answer);
    bytes.copy(data + done, count);
  }
}

void Qemu::WriteMemory(uint64_t address, std::string_view data) {
  for (size_t done = 0; done < data.size(); done += kChunkBytes) {
    const std::string bytes(data.substr(done, kChunkBytes));
    AskTester("b64write " + std::to_string(address + done) + " " + std::to_string(bytes.size()) + " " +
              absl::Base64Escape(bytes));
  }
}

void Qemu::SetInterrupt(int number, bool level) {
  AskTester(Format("set_irq_in /machine/iotkit/cluster0/armv7m0 unnamed-gpio-in %d %d", number, level ? 1 : 0));
}

int64_t Qemu::Instructions() { return Json::parse(AskMonitor("query-replay")).at("return").at("icount"); }

// Shows the firmware's output meanwhile.
void Qemu::Wait(const Channel& channel, short event) {
  check_();
  pollfd waited[] = {
      {channel.descriptor(), event, 0}, {uart_.descriptor(), POLLIN, 0}, {semihosting_.descriptor(), POLLIN, 0}};
  poll(waited, std::size(waited), kPollMilliseconds);
  if ((waited[1].revents | waited[2].revents) != 0) ShowOutput();
}

void Qemu::Send(Channel& channel, std::string_view text) {
  for (channel.Send(text); !text.empty(); channel.Send(text)) Wait(channel, POLLOUT);
}

// It may return with nothing new.
void Qemu::Receive(Channel& channel) {
  if (channel.is_closed()) FailEnded();
  Wait(channel, POLLIN);
  channel.Receive();
}

void Qemu::FailEnded() {
  ShowAllOutput();
  check_();
  const int status = child_->End();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT) {
    throw Error(kErrorFile,
                "QEMU gave up, as it does when the CPU locks up; its message is above. Check the firmware's "
                "vector table, stack and fault handlers");
  }
  throw Error(kErrorFile, "QEMU ended before the firmware did; any message of its own is above");
}

std::string Qemu::ReceiveLine(Channel& channel) {
  size_t end = 0;
  while ((end = channel.received.find('\n')) == std::string::npos) Receive(channel);
  std::string line = channel.received.substr(0, end);
  channel.received.erase(0, end + 1);
  return line;
}

// It starts with the acknowledgement of the last one received. Sent while the CPU runs, that would stop it.
void Qemu::SendPacket(const std::string& packet) {
  Send(debugger_, "+$" + packet + Format("#%02x", std::accumulate(packet.begin(), packet.end(), 0) & 0xFF));
}

std::optional<std::string> Qemu::TakePacket() {
  constexpr size_t kTrailerBytes = 3;
  std::string& text = debugger_.received;
  const size_t begin = text.find('$');
  const size_t end = text.find('#', begin);
  if (end == std::string::npos || end + kTrailerBytes > text.size()) return std::nullopt;
  std::string packet = text.substr(begin + 1, end - begin - 1);
  text.erase(0, end + kTrailerBytes);
  return packet;
}

std::string Qemu::Exchange(const std::string& packet) {
  SendPacket(packet);
  std::optional<std::string> answer;
  while (!(answer = TakePacket())) Receive(debugger_);
  return *answer;
}

std::string Qemu::AskDebugger(const std::string& packet) {
  std::string answer = Exchange(packet);
  if (answer.empty() || answer.starts_with('E')) FailAnswer(packet, answer);
  return answer;
}

std::string Qemu::AskTester(const std::string& command) {
  Send(tester_, command + "\n");
  const std::string answer = ReceiveLine(tester_);
  if (!answer.starts_with("OK")) FailAnswer(command, answer);
  return answer.substr(std::min<size_t>(3, answer.size()));
}

std::string Qemu::AskMonitor(const char* command) {
  Send(monitor_, Json{{"execute", command}}.dump());
  while (true) {
    // Anything else is a greeting or an event.
    std::string line = ReceiveLine(monitor_);
    if (line.starts_with("{\"return\"")) return line;
    if (line.starts_with("{\"error\"")) FailAnswer(command, line);
  }
}

// Returns whether there was any.
bool Qemu::ShowOutput() {
  const bool has_uart = uart_.Receive();
  if (has_uart) console_.ShowUart(std::exchange(uart_.received, {}));
  const bool has_semihosting = semihosting_.Receive();
  if (has_semihosting) console_.Show(std::exchange(semihosting_.received, {}));
  return has_uart || has_semihosting;
}

// For when the firmware can write no more.
void Qemu::ShowAllOutput() {
  while (ShowOutput()) continue;
}

void Qemu::PassInput() {
  if (input_.empty() && HasInput()) {
    char buffer[256];
    input_.assign(buffer, std::max<ssize_t>(0, read(STDIN_FILENO, buffer, sizeof buffer)));
  }
  std::string_view rest = input_;
  if (!rest.empty()) uart_.Send(rest);
  input_.erase(0, input_.size() - rest.size());
}

}  // namespace markeb::cli
