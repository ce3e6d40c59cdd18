"""How much one person may ask of the server, and of ZeroGPU."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """On everyone but the owner."""

    default_seconds: int = 20
    seconds: int = 120
    replay_seconds: int = 30  # for the original recipe, whose buffer adds 38 MB or more in each iteration
    transitions: int = 4096  # in one iteration, which the clock cannot cut short; fewer for a costlier model
    runs_kept: int = 10
    hours_kept: int = 24
    disk_bytes: int = 4 * 10**9  # for all visitors together
    copies_of_weights: int = 6  # that a run comes to hold: the model, its start, and four in the state to resume from


@dataclass(frozen=True)
class GpuQuota:
    """ZeroGPU refuses a request unless `charge` times its duration is left of the person's daily time."""

    daily_seconds: int = 120  # for someone who is not logged in
    charge: float = 1.5  # the highest duration_factor in spaces/zero/configs.json
    margin_seconds: int = 15  # asked for beyond the run's length, for CUDA to start and for the verdict

    @property
    def seconds(self) -> int:
        """The longest run, in whole tens so that it does not hang on the day's last second."""
        return int(self.daily_seconds / self.charge - self.margin_seconds) // 10 * 10

    @property
    def rule(self) -> str:
        return (
            f"ZeroGPU needs {self.charge:g} × (a run's length + {self.margin_seconds} s) of your daily GPU time, "
            f"which is {self.daily_seconds} s unless you log in to Hugging Face"
        )


LIMITS, GPU_QUOTA = Limits(), GpuQuota()
