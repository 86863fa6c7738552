"""From an item of X to a mono waveform."""
