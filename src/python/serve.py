"""The script that the kernelgate command starts to run a Python kernel."""

import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    from kernelgate.worker.main import main

    main()
