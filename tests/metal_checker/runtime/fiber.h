// Stacks that take turns on one x86-64 CPU thread. swapcontext would make a system call each turn.

#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <new>

// Saves the callee-saved registers and the stack pointer in *from, and resumes `to`.
extern "C" void checker_switch(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl checker_switch
  .hidden checker_switch
checker_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

class Fiber {
 public:
  Fiber() {
    void* mapping = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, kGuardBytes, PROT_NONE)) throw std::bad_alloc();
    bottom_ = reinterpret_cast<uintptr_t>(mapping) + kGuardBytes;
    // Stacks that all began on a page boundary would compete for the same few cache sets.
    top_ = bottom_ + kStackBytes - bottom_ / kGuardBytes % 64 * 64;
  }

  // Makes the next resume() call `body`, which must not return.
  void reset(void (*body)()) {
    // What checker_switch pops: five registers, the frame pointer, and where to go.
    void** saved = reinterpret_cast<void**>(top_) - 8;
    saved[5] = nullptr;
    saved[6] = reinterpret_cast<void*>(body);
    stack_pointer_ = saved;
  }

  void resume() { checker_switch(&resumer_, stack_pointer_); }

  [[gnu::noinline]] void suspend() {
    frame_ = static_cast<const Frame*>(__builtin_frame_address(0));
    checker_switch(&stack_pointer_, resumer_);
    asm volatile("");  // A tail call would give up the frame.
  }

  bool owns(uintptr_t address) const { return address - bottom_ < kStackBytes; }

  // Visits the return addresses of a suspended fiber, innermost first.
  template <typename Visit>
  void walk_calls(Visit visit) const {
    for (const Frame* frame = frame_; frame->caller; frame = frame->caller) {
      visit(frame->return_address);
    }
  }

 private:
  struct Frame {
    const Frame* caller;
    uintptr_t return_address;
  };

  static constexpr size_t kGuardBytes = 4 << 10;
  static constexpr size_t kStackBytes = 256 << 10;

  uintptr_t bottom_, top_;
  void* stack_pointer_ = nullptr;
  void* resumer_ = nullptr;
  const Frame* frame_ = nullptr;
};
