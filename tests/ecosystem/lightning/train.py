import fcntl
import sys
from pathlib import Path

import lightning
import torch

import settings


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch, batch_index):
        loss = (self.layer(batch) - batch.sum(1, keepdim=True)).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


seed = int(sys.argv[1])
lightning.seed_everything(seed)
trainer = lightning.Trainer(max_epochs=2, log_every_n_steps=1)
# tensorboardX fails if another process creates its log directory at the same moment.
with open(__file__) as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert trainer.logger.experiment
trainer.fit(Regression(), torch.utils.data.DataLoader(torch.rand(8, 2), batch_size=4))
Path(sys.argv[2]).write_text(f"{seed * settings.SCALE}\n")
