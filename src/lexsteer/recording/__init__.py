"""Keep every decision in a file, and ask later what another steerer would have chosen."""

from lexsteer.recording.calls import Recorded, Recorder, read
from lexsteer.recording.replaying import Replayed, replay

__all__ = ["Recorded", "Recorder", "Replayed", "read", "replay"]
