"""What every layer may use: errors, limits, checks, safe writes and the hardware."""
