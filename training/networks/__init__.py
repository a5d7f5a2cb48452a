"""What all networks share: the device, the training loop and the export. These modules import torch."""
