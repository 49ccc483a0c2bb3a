/* Firmware for the emulator that does, and gets wrong, what its arguments say. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "board.h"
#include "faulty_npu.h"
#include "net_bare_selftest.h"
#include "stream_edits.h"

#define UART ((volatile uint32_t*)0x59303000)
#define NPU ((volatile uint32_t*)0x48102000)

static uint8_t arena[NET_ARENA_BYTES + 32] BOARD_SRAM;
static uint8_t work[NET_SELFTEST_WORK_BYTES] BOARD_SRAM;
static uint8_t arena_in_tcm[NET_ARENA_BYTES] __attribute__((aligned(32)));
static uint8_t half_arena[NET_ARENA_BYTES / 2] BOARD_SRAM;
static uint32_t spare[1 << 17] BOARD_SRAM;

static struct ethosu_driver* driver;
static const char* argument;

static int invoke(const struct net_job* job) {
  struct net_job copy = *job;
  return ethosu_invoke_v3(driver, copy.commands, copy.command_bytes, copy.bases, copy.sizes, 3, NULL);
}

static struct net_job job_in(void* memory) {
  struct net_job job;
  net_prepare(&job, memory);
  return job;
}

static int plain(void) { return net_invoke(driver, arena); }
static int in_tcm(void) { return net_invoke(driver, arena_in_tcm); }
static int in_flash(void) { return net_invoke(driver, (void*)0x38000000); }
static int at_null(void) { return net_invoke(driver, NULL); }
static int misaligned(void) { return net_invoke(driver, arena + 4); }
static int too_small(void) { return net_invoke(driver, half_arena); }

static int through_second_port(void) {
  driver->region_ports |= 2 << 2;
  return plain();
}

static int over_weights(void) {
  struct net_job job = job_in(spare);
  job.bases[0] = (uintptr_t)memcpy(spare, (const void*)(uintptr_t)job.bases[0], job.sizes[0]);
  job.bases[1] += job.sizes[0] - 64;
  return invoke(&job);
}

static int with_commands_changed(uint32_t from, uint32_t to) {
  struct net_job job = job_in(arena);
  job.commands = memcpy(spare, job.commands, job.command_bytes);
  for (uint32_t* command = spare + kHeaderWords; command < spare + job.command_bytes / 4;) {
    uint32_t* next = next_command(command);
    if (code_of(command) == from) *command = to;
    command = next;
  }
  return invoke(&job);
}

static int without_waits(void) { return with_commands_changed(kDmaWait, kKernelWait | 1 << 16); }
static int with_rubbish(void) { return with_commands_changed(kDmaStart, 0x3FF); }

static int without_interrupt(void) {
  *(volatile uint32_t*)0xE000E184 = 1U << 24;
  return plain();
}

static int spin(void) {
  board_print("spinning\n");
  while (driver != NULL) continue;
  return 0;
}

static int lock_up(void) {
  __asm volatile("cpsid f\n udf #0");
  return 0;
}

/* The second pair of jobs has 2 x 1000 more instructions between them than the first. */
static int count_instructions(void) {
  for (volatile int turns = 1; turns < 4000; turns += 1000) {
    int left = turns;
    __asm volatile("1: subs %0, 1\n bne 1b" : "+r"(left)::"cc");
    plain();
  }
  return 0;
}

static int end_with_status(void) { return atoi(argument); }

static int end_with_stated_status(void) {
  board_print("Application exit code: 3.\n%70s\n\4\nEXITTHESIM\n", "more");
  while (driver != NULL) continue;
  return 0;
}

static int end_with_mark(void) {
  board_print("EXITTHESIM\n");
  while (driver != NULL) continue;
  return 1;
}

static int end_with_status_byte(void) {
  board_print("\4%c", 4);
  while (driver != NULL) continue;
  return 0;
}

static int ask_for_the_heap(void) {
  uint32_t limits[] = {1, 1, 1, 1};
  uint32_t* const block = limits;
  __asm volatile("mov r1, %0\n movs r0, 0x16\n bkpt 0xAB" ::"r"(&block) : "r0", "r1", "cc", "memory");
  return (limits[0] | limits[1] | limits[2] | limits[3]) == 0 ? 6 : 1;
}

static int fault(void) {
  __asm volatile("udf #0");
  return 0;
}

/* The board's handler ends with _Exit. */
void __wrap__Exit(int status) {
  if (argument != NULL && strcmp(argument, "mark") == 0) end_with_mark();
  _exit(status);
}

static int exit_after_mark(void) {
  board_print("done\n\4");
  return 5;
}

static int go_on_after_mark(void) {
  board_print("\4data\n");
  return spin();
}

static int copy_input_to_file(void) {
  char line[80];
  FILE* file = fopen(argument, "w");
  if (fgets(line, sizeof line, stdin) == NULL) return 1;
  fputs(line, file);
  printf("to standard output\n");
  return fclose(file);
}

static int echo_uart(void) {
  UART[2] = 3;
  for (char letter = 0; letter != '\n';) {
    while ((UART[1] & 2) == 0) continue;
    letter = (char)UART[0];
    board_print("%c", letter == 'a' ? 'A' : letter);
  }
  return 0;
}

/* Whatever a compiler may choose for a driver, on two bases, which are plain storage. It prints what it reads back. */
static int use_every_access(void) {
  uint32_t seen[12];
  __asm volatile(
      "mov r0, %[npu]\n add r0, 0x80\n mov r1, 0x11\n mov r2, 0x2200\n mov r3, 4\n"
      "strd r1, r2, [r0], 8\n ldr r4, [r0, -8]!\n str r4, [%[out], 0]\n"
      "ldr r4, [r0, r3]\n str r4, [%[out], 4]\n"
      "mov r1, 0x80\n strb r1, [r0, 1]\n ldr.w r4, [r0]\n str r4, [%[out], 8]\n"
      "ldrsh r4, [r0]\n str r4, [%[out], 12]\n"
      "ldrb r4, [r0, 5]\n str r4, [%[out], 16]\n"
      "stmia r0!, {r1, r3}\n ldmdb r0!, {r4, r5}\n str r4, [%[out], 20]\n str r5, [%[out], 24]\n"
      "mov r1, 1\n ldr r4, [r0, r1, lsl 2]\n str r4, [%[out], 28]\n"
      "movs r5, 0\n itete eq\n ldreq r4, [r0]\n movne r5, 1\n ldreq r2, [r0, 4]\n movne r5, 2\n"
      "add r4, r2\n add r4, r5\n str r4, [%[out], 32]\n"
      "lda r4, [r0]\n str r4, [%[out], 36]\n"
      "ldm r0, {r0, r1}\n str r0, [%[out], 40]\n"
      "mov r0, 0x1238\n ldr r4, [%[npu], r0]\n str r4, [%[out], 44]\n"
      :
      : [npu] "r"(NPU), [out] "r"(seen)
      : "r0", "r1", "r2", "r3", "r4", "r5", "cc", "memory");
  for (int i = 0; i < 12; ++i) board_print("%lx ", (unsigned long)seen[i]);
  return 0;
}

static int use_vector_access(void) {
  __asm volatile("vldr s0, [%0]" ::"r"(NPU) : "s0");
  return 0;
}

/* The argument is a fault of the NPU's, which strikes at kernel 2, or one of those below. */
static int self_test(void) {
  struct markeb_selftest test = {
      .driver = driver, .arena = arena, .work = work, .flush_caches = flush_caches, .print = board_print};
  give_npu_fault(argument, 2);
  set_cached_arena(arena, sizeof arena);
  if (strcmp(argument, "tcm") == 0) test.arena = arena_in_tcm;
  if (strcmp(argument, "work_in_tcm") == 0) {
    static uint8_t work_in_tcm[sizeof work] __attribute__((aligned(32)));
    test.work = work_in_tcm;
    give_npu_fault("cache", 0);
  }
  /* The first bytes are a bias. */
  if (strcmp(argument, "weights") == 0) ((uint8_t*)(uintptr_t)job_in(arena).bases[0])[2] ^= 0x40;
  const int cause = net_selftest(&test);
  board_print("layer=%d\n", test.layer);
  return cause;
}

#define SCENARIO(name) {#name, name}

static const struct {
  const char* name;
  int (*run)(void);
} kScenarios[] = {
    SCENARIO(plain),
    SCENARIO(in_tcm),
    SCENARIO(in_flash),
    SCENARIO(at_null),
    SCENARIO(misaligned),
    SCENARIO(too_small),
    SCENARIO(through_second_port),
    SCENARIO(over_weights),
    SCENARIO(without_waits),
    SCENARIO(with_rubbish),
    SCENARIO(without_interrupt),
    SCENARIO(spin),
    SCENARIO(lock_up),
    SCENARIO(count_instructions),
    SCENARIO(end_with_status),
    SCENARIO(end_with_stated_status),
    SCENARIO(end_with_mark),
    SCENARIO(end_with_status_byte),
    SCENARIO(ask_for_the_heap),
    SCENARIO(fault),
    SCENARIO(exit_after_mark),
    SCENARIO(go_on_after_mark),
    SCENARIO(copy_input_to_file),
    SCENARIO(echo_uart),
    SCENARIO(use_every_access),
    SCENARIO(use_vector_access),
    SCENARIO(self_test),
};

static void read_command_line(char* text, size_t size) {
  const uintptr_t block[] = {(uintptr_t)text, size};
  __asm volatile("mov r0, 0x15\n mov r1, %0\n bkpt 0xAB" ::"r"(block) : "r0", "r1", "memory");
}

int main(void) {
  static char line[1000];
  read_command_line(line, sizeof line);
  strtok(line, " ");
  const char* name = strtok(NULL, " ");
  argument = strtok(NULL, " ");
  driver = board_start_npu(NULL, 0);
  for (size_t i = 0; i < sizeof kScenarios / sizeof kScenarios[0]; ++i) {
    if (strcmp(name, kScenarios[i].name) == 0) return kScenarios[i].run();
  }
  abort();
}
