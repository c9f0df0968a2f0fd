// Launches a kernel: every threadgroup of its grid, one after another.

#include <dlfcn.h>
#include <elf.h>
#include <pmmintrin.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "hooks.h"
#include "memory.h"
#include "threadgroup.h"

using Entry = void (*)(const uintptr_t* buffers, const CheckerIds* ids);

// Read by launch.py. The message stays empty if all went well.
struct Report {
  char message[256];
  // The faulting thread's calls, as offsets into the kernel's library.
  size_t call_count;
  size_t calls[32];
};

namespace {

Entry entry;
std::vector<uintptr_t> addresses;

void run_thread() {
  entry(addresses.data(), &group.running->ids);
  group.wait(Thread::kFinished);
}

unsigned volume(const unsigned* size) { return size[0] * size[1] * size[2]; }

// Sets the ids of one threadgroup's threads, and returns how many there are.
unsigned place_threads(unsigned number, CheckerIds ids, const unsigned* full_size) {
  unsigned origin[3];
  for (int axis = 0; axis < 3; axis++) {
    ids.threadgroup_position_in_grid[axis] = number % ids.threadgroups_per_grid[axis];
    number /= ids.threadgroups_per_grid[axis];
    origin[axis] = ids.threadgroup_position_in_grid[axis] * full_size[axis];
    // Metal trims the threadgroups at the grid's edge.
    ids.threads_per_threadgroup[axis] =
        std::min(full_size[axis], ids.threads_per_grid[axis] - origin[axis]);
  }
  const unsigned size = volume(ids.threads_per_threadgroup);
  ids.simdgroups_per_threadgroup = (size + kSimdWidth - 1) / kSimdWidth;

  for (unsigned index = 0; index < size; index++) {
    CheckerIds& own = group.threads[index].ids = ids;
    own.thread_index_in_threadgroup = index;
    own.thread_index_in_simdgroup = index % kSimdWidth;
    own.simdgroup_index_in_threadgroup = index / kSimdWidth;
    for (unsigned axis = 0, rest = index; axis < 3; axis++) {
      const unsigned position = rest % ids.threads_per_threadgroup[axis];
      rest /= ids.threads_per_threadgroup[axis];
      own.thread_position_in_threadgroup[axis] = position;
      own.thread_position_in_grid[axis] = origin[axis] + position;
    }
  }
  return size;
}

void run_grid(const unsigned* grid, const unsigned* threadgroup) {
  const uint64_t size = uint64_t(threadgroup[0]) * threadgroup[1] * threadgroup[2];
  if (size == 0 || size > kMaxThreads) {
    throw Fault{"a threadgroup must have 1 to 256 threads, not " + std::to_string(size)};
  }
  CheckerIds ids{};
  ids.threads_per_simdgroup = ids.thread_execution_width = kSimdWidth;
  for (int axis = 0; axis < 3; axis++) {
    ids.threads_per_grid[axis] = grid[axis];
    ids.threadgroups_per_grid[axis] = (grid[axis] + threadgroup[axis] - 1) / threadgroup[axis];
  }

  // Out of order, but in the same order every time.
  std::minstd_rand random;
  std::vector<unsigned> order(volume(ids.threadgroups_per_grid));
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  for (unsigned number : order) {
    group.number = number;
    memory.begin_threadgroup();
    group.run(place_threads(number, ids, threadgroup), run_thread, random);
  }
  memory.check_outputs_are_written();
}

// The kernel's library as it is loaded, with its code and its program-scope constants.
Buffer image_of(Entry kernel) {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(kernel), &library);
  const auto begin = reinterpret_cast<uintptr_t>(library.dli_fbase);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(begin);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(begin + header->e_phoff);
  size_t size = 0;
  for (int i = 0; i < header->e_phnum; i++) {
    size = std::max(size, segments[i].p_vaddr + segments[i].p_memsz);
  }
  return {Buffer::kInput, begin, begin, begin + size, size};
}

void describe(const Fault& fault, const Buffer& image, Report* report) {
  std::string message = fault.message;
  if (fault.thread) {
    message += " (threadgroup " + std::to_string(group.number) + ", thread " +
               std::to_string(fault.thread->ids.thread_index_in_threadgroup) + ")";
    fault.thread->fiber.walk_calls([&](uintptr_t return_address) {
      const uintptr_t call = return_address - 1;
      if (image.holds(call, 1) && report->call_count < std::size(report->calls)) {
        report->calls[report->call_count++] = call - image.begin;
      }
    });
  }
  std::snprintf(report->message, sizeof report->message, "%s", message.c_str());
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void checker_launch(Entry kernel, const Buffer* buffers,
                                                              int buffer_count,
                                                              const unsigned* grid,
                                                              const unsigned* threadgroup,
                                                              Report* report) {
  const Buffer image = image_of(kernel);
  entry = kernel;
  addresses.clear();
  for (int i = 0; i < buffer_count; i++) addresses.push_back(buffers[i].address);
  memory.bind(buffers, buffer_count, image);

  // Apple GPUs flush subnormal floats to zero, even to compare them.
  const unsigned float_mode = _mm_getcsr();
  _mm_setcsr(float_mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  try {
    run_grid(grid, threadgroup);
  } catch (const Fault& fault) {
    describe(fault, image, report);
  }
  _mm_setcsr(float_mode);
}
