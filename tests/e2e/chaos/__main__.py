"""A bystander's process: python -m chaos KIND NAME SEED.

It prints a line of counts after each round, and finishes once its standard input has ended.
"""

import importlib
import json
import os
import random
import select
import sys

kind, name, seed = sys.argv[1:]
module = importlib.import_module(f"chaos.{kind}")
bystander = module.Bystander(os.environ["GRD_ADDRESS"], name, random.Random(seed))
while not select.select([sys.stdin], [], [], 0)[0]:
    print(json.dumps(bystander.play_round()), flush=True)
print(json.dumps(bystander.finish()), flush=True)
