#include "board.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NPU ((void*)0x58102000)
#define UART ((volatile uint32_t*)0x59303000)
#define INTERRUPT_ENABLES ((volatile uint32_t*)0xE000E100)
#define COPROCESSOR_ACCESS (*(volatile uint32_t*)0xE000ED88)

enum { kSystemVectors = 16, kNpuInterrupt = 56 };
enum { kUartData, kUartState, kUartControl, kUartDivider = 4 };

/* From link.ld and the C library. */
extern char bss_start[], bss_end[], stack_top[];
void initialise_monitor_handles(void);
void __libc_init_array(void);
int main(void);

static struct ethosu_driver npu;

struct ethosu_driver* board_start_npu(void* fast_memory, size_t fast_memory_size) {
  if (ethosu_init(&npu, NPU, fast_memory, fast_memory_size, 1, 1) != 0) return NULL;
  INTERRUPT_ENABLES[kNpuInterrupt / 32] = 1U << kNpuInterrupt % 32;
  return &npu;
}

int board_print(const char* format, ...) {
  char text[400];
  va_list arguments;
  va_start(arguments, format);
  const int count = vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  for (const char* letter = text; *letter != '\0'; ++letter) {
    UART[kUartData] = *letter;
    while ((UART[kUartState] & 1) != 0) continue;
  }
  return count;
}

/* The C library calls these around constructors and destructors. */
void _init(void) {}
void _fini(void) {}

/* The loader has put .data in its place. */
void board_reset(void) {
  COPROCESSOR_ACCESS |= 0xF << 20; /* Floating point and vectors. */
  __asm volatile("dsb\n isb");
  memset(bss_start, 0, bss_end - bss_start);
  UART[kUartDivider] = 32000000 / 115200;
  UART[kUartControl] = 1; /* Transmit. */
  initialise_monitor_handles();
  __libc_init_array();
  exit(main());
}

static void on_fault(void) {
  board_print("The CPU has faulted.\n");
  _Exit(EXIT_FAILURE);
}

static void on_npu(void) { ethosu_irq_handler(&npu); }

__attribute__((section(".vectors"), used)) static const struct {
  void* stack;
  void (*handlers[kSystemVectors + kNpuInterrupt])(void);
} vectors = {stack_top, {board_reset, on_fault, on_fault, [kSystemVectors + kNpuInterrupt - 1] = on_npu}};
