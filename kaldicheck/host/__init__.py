"""What the machine says about disks, memory and processes."""
