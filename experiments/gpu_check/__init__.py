"""`make gpu-check`: whether training works on this device, and how fast. It needs no network and no data."""
