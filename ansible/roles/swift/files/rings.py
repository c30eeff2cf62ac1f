"""Builds Swift's rings if there are none. Usage: rings.py PORTS_AS_JSON ADDRESS..."""

import json
import os
import sys

from swift.common.ring import RingBuilder, RingData

addresses: list[str] = sorted(sys.argv[2:])
for kind, port in json.loads(sys.argv[1]).items():
    path = f"/etc/swift/{kind}.ring.gz"
    if os.path.exists(path):
        if sorted(device["ip"] for device in RingData.load(path).devs) != addresses:
            sys.exit(f"{path} lists other nodes. No replicator runs, so objects would be lost: restore swift_nodes, or empty Swift and remove the rings.")
        continue
    builder = RingBuilder(part_power=10, replicas=min(3, len(addresses)), min_part_hours=1)
    for zone, address in enumerate(addresses):
        builder.add_dev({"region": 1, "zone": zone, "ip": address, "port": port, "device": "disk", "weight": 1})
    builder.rebalance(seed=1)
    builder.get_ring().save(path)
    print("built", path)
