"""What the planner knows about a GPU."""

from typing import NamedTuple


class Device(NamedTuple):
    cores: int
    threads_per_core: int  # in flight at once, to keep the memory busy
    max_threads: int  # in one threadgroup
    split_bytes: int  # a threadgroup needs longer to read this much than a second launch takes

    @property
    def threads(self) -> int:
        return self.cores * self.threads_per_core


# MLX does not report the core count, so every NVIDIA card gets the plans tuned on an H100. On a
# smaller card the same threadgroups run in more waves.
NVIDIA = Device(cores=132, threads_per_core=2048, max_threads=512, split_bytes=64 << 10)

# The most cores that each tier has had. Too high a guess costs little, for the same reason.
_APPLE_CORES = {"Ultra": 80, "Max": 40, "Pro": 20}


def apple_device(name: str) -> Device:
    """The device for a name such as "Apple M2 Max"."""
    return apple_cores(_APPLE_CORES.get(name.split()[-1], 10))


def apple_cores(cores: int) -> Device:
    # Not measured. Register pressure can hold M1 and M2 threadgroups to 256 threads.
    return Device(cores, threads_per_core=1024, max_threads=256, split_bytes=64 << 10)
