import fcntl
import sys
from pathlib import Path

from tensorboardX import SummaryWriter

import settings

seed = int(sys.argv[1])
# tensorboardX fails if another process creates its log directory at the same moment.
with open(__file__) as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    writer = SummaryWriter()
with writer:
    for step in range(3):
        writer.add_scalar("loss", seed / (step + 1), step)
Path(sys.argv[2]).write_text(f"{seed * settings.SCALE}\n")
