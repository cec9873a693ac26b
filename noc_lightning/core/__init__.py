"""What every other package stands on: errors, limits, messages, the machine, and parts."""
