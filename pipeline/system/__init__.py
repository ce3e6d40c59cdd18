"""Files, folders, processes, devices and torch's settings: what any part may need of the machine."""
