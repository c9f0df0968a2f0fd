"""What the planner knows about a GPU."""

from typing import NamedTuple


class Device(NamedTuple):
    cores: int
    max_threads: int  # in one threadgroup
    # MLX keeps arrays of up to this size in the host's memory, where a grid's reads take 15 us.
    host_bytes: int = 0
    # What one threadgroup reads in the 8 us that a launch costs the host of a decoding loop.
    launch_bytes: int = 0
    # What it reads in the time that a second launch adds on the GPU. A longer row is split.
    split_bytes: int = 128 << 10

    @property
    def threads(self) -> int:
        """Enough threads, with four loads in flight each, to keep the memory busy."""
        return self.cores * 1024


# MLX does not report the core count, so every NVIDIA card gets the plans tuned on an H100. On a
# smaller card the same threadgroups run in more waves.
NVIDIA = Device(cores=132, max_threads=512, host_bytes=8, launch_bytes=512 << 10)

# The most cores that each tier has had. Too high a guess costs little, for the same reason.
_APPLE_CORES = {"Ultra": 80, "Max": 40, "Pro": 20}


def apple_device(name: str) -> Device:
    """The device for a name such as "Apple M2 Max"."""
    return apple_cores(_APPLE_CORES.get(name.split()[-1], 10))


def apple_cores(cores: int) -> Device:
    # Register pressure can hold an M1 or M2 to 256 threads a threadgroup.
    # A dependent dispatch costs 2 to 5 us there, by published figures.
    return Device(cores, max_threads=256, split_bytes=192 << 10)
