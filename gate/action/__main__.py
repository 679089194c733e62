import gc
import os
import sys

from gate.action import main

gc.disable()  # as in the CLI: the process is short-lived, and garbage collection would take 10% of its time
exit_code = main(os.environ)
gc.freeze()
sys.exit(exit_code)
