#include "vela_summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "files.h"
#include "present.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

struct Area {
  const char* column;
  const char* title;
};

constexpr Area kAreas[] = {
    {"sram", "SRAM"}, {"dram", "DRAM"}, {"on_chip_flash", "On-chip Flash"}, {"off_chip_flash", "Off-chip Flash"}};

using Figures = std::map<std::string, double>;

// Removes and returns the last cell of a line.
std::string_view TakeLastCell(std::string_view& line) {
  const size_t comma = line.rfind(',');
  const std::string_view cell = line.substr(comma + 1);
  line = line.substr(0, comma == std::string_view::npos ? 0 : comma);
  return cell;
}

// Read from the right, since only the names before core_clock can be quoted or hold commas.
Figures FiguresOf(std::string_view csv) {
  const size_t line_end = csv.find("\r\n");
  std::string_view titles = csv.substr(0, line_end);
  std::string_view cells = csv.substr(line_end + 2);
  Figures figures;
  while (!titles.empty() && !figures.contains("core_clock")) {
    const std::string title(TakeLastCell(titles));
    const Json value = Json::parse(TakeLastCell(cells), nullptr, /*allow_exceptions=*/false);
    if (value.is_number()) figures[title] = value.get<double>();
  }
  return figures;
}

std::string NameLine(const char* label, const std::string& name) {
  constexpr size_t kWidth = 20;
  return Format("%-33s", label) + std::string(kWidth - std::min(kWidth, name.size()), ' ') + name + "\n";
}

std::string FigureLine(const std::string& label, double value, int decimals, const char* unit) {
  return Format("%-41s%12.*f %s\n", label.c_str(), decimals, value, unit);
}

// "ethos-u55-128" as "Ethos_U55_128".
std::string AcceleratorName(const std::string& npu) {
  std::string name = "Ethos_U" + npu.substr(std::string_view("ethos-u").size());
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

bool IsOnAPort(const Json& target, const Area& area) {
  // "Off-chip Flash" is the port's "OffChipFlash".
  std::string kind = area.column;
  std::erase(kind, '_');
  const Json& ports = target["ports"];
  return std::any_of(ports.begin(), ports.end(), [&](const Json& port) { return LowerCase(port["kind"]) == kind; });
}

std::string SystemLines(const Json& report, const Figures& figures) {
  const Json& target = report["target"];
  std::string text = "Network summary for " + report["name"].get<std::string>() + "\n" +
                     NameLine("Accelerator configuration", AcceleratorName(target["npu"])) +
                     NameLine("System configuration", target["system_config"]) +
                     NameLine("Memory mode", target["memory_mode"]) +
                     FigureLine("Accelerator clock", std::floor(figures.at("core_clock") / 1e6), 0, "MHz");
  for (const Area& area : kAreas) {
    if (!IsOnAPort(target, area)) continue;
    text += FigureLine(Format("Design peak %s bandwidth", area.title), figures.at(Format("%s_bandwidth", area.column)),
                       2, "GB/s");
  }
  return text;
}

std::string UsageLines(const Figures& figures) {
  std::string text;
  for (const Area& area : kAreas) {
    const double kibibytes = figures.at(Format("%s_memory_used", area.column));
    // Rounded up, because scripts size the arena by it.
    if (kibibytes > 0 || &area == kAreas) {
      text += FigureLine(Format("Total %s used", area.title), std::ceil(kibibytes * 100) / 100, 2, "KiB");
    }
  }
  return text;
}

std::string OperatorLines(const Json& report) {
  const Json& counts = report["operator_counts"];
  const auto cpu = static_cast<double>(counts["cpu"].get<int64_t>() + StateCopies(report));
  const double npu = counts["npu"];
  const double percent = 100 / std::max(cpu + npu, 1.0);
  return Format("CPU operators = %.0f (%.1f%%)\nNPU operators = %.0f (%.1f%%)\n", cpu, cpu * percent, npu,
                npu * percent);
}

std::string TrafficLines(const Figures& figures) {
  std::string text;
  for (const Area& area : kAreas) {
    const double bytes = figures.at(Format("%s_total_bytes", area.column));
    if (bytes == 0) continue;
    text += FigureLine(Format("Average %s bandwidth", area.title),
                       std::ldexp(bytes * figures.at("inferences_per_second"), -30), 2, "GB/s") +
            FigureLine(Format("Total   %s bandwidth", area.title), std::ldexp(bytes, -20), 2, "MB/batch");
  }
  return text;
}

std::string WorkLines(const Figures& figures) {
  return FigureLine("Original Weights Size", figures.at("total_original_weights") / 1024, 2, "KiB") +
         FigureLine("NPU Encoded Weights Size", figures.at("total_npu_encoded_weights") / 1024, 2, "KiB") +
         FigureLine("Neural network macs", figures.at("nn_macs"), 0, "MACs/batch") +
         FigureLine("Network Tops/s", figures.at("nn_tops"), 2, "Tops/s");
}

std::string CycleLines(const Figures& figures) {
  std::string text = FigureLine("NPU cycles", figures.at("cycles_npu"), 0, "cycles/batch");
  for (const Area& area : kAreas) {
    text += FigureLine(Format("%s Access cycles", area.title), figures.at(Format("cycles_%s_access", area.column)), 0,
                       "cycles/batch");
  }
  return text + FigureLine("Total cycles", figures.at("cycles_total"), 0, "cycles/batch") +
         Format("Batch Inference time %20.2f ms, %7.2f inferences/s (batch size 1)\n",
                figures.at("inference_time") * 1e3, figures.at("inferences_per_second"));
}

}  // namespace

std::string VelaSummary(const Json& report, std::string_view summary_csv) {
  const Figures figures = FiguresOf(summary_csv);
  return "\n" + SystemLines(report, figures) + "\n" + UsageLines(figures) + "\n" + OperatorLines(report) + "\n" +
         TrafficLines(figures) + WorkLines(figures) + "\n" + CycleLines(figures);
}

}  // namespace markeb::cli
