"""`kernelgate.check`: it writes a case, and has a driver that stays alive run it."""
