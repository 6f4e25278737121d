import logging
from pathlib import Path

import hydra

import settings


@hydra.main(version_base=None, config_path="conf", config_name="config")
def train_model(config):
    logging.getLogger(__name__).info("seed %d", config.seed)
    Path(config.result).write_text(f"{config.seed * settings.SCALE}\n")


train_model()
