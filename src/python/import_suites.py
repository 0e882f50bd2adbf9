"""The script that `kernelgate import` starts."""

import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    from kernelgate.suites.importing import main

    main()
