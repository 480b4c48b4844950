"""Progress, signals, threads and the limits of the machine."""
