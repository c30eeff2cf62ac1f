"""Runs Swift from a directory of settings. Its own commands insist on /etc/swift.

Usage: swift.py DIR rings | swift.py DIR KIND NODE
"""
import json
import os
import sys

from swift.common import utils

directory, task = sys.argv[1:3]
# This must come before the imports that read swift.conf.
utils.set_swift_dir(directory)

if task == "rings":
    from swift.common.ring import RingBuilder

    with open(os.path.join(directory, "rings.json")) as file:
        rings = json.load(file)
    for kind, devices in rings.items():
        builder = RingBuilder(part_power=8, replicas=min(3, len(devices)), min_part_hours=0)
        for zone, device in enumerate(devices):
            builder.add_dev(dict(device, region=1, zone=zone, weight=1))
        builder.rebalance(seed=1)
        builder.get_ring().save(os.path.join(directory, kind + ".ring.gz"))
else:
    from swift.common.wsgi import run_wsgi

    settings = os.path.join(directory, f"{task}@{sys.argv[3]}.conf")
    sys.exit(run_wsgi(settings, task + "-server", verbose=True))
