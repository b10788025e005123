"""`./dev record`: writes the records from the working tree, and prints what they lose."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.compatibility import records
from tests.compatibility.api import public_api
from tests.compatibility.stored import stored_by
from tests.compatibility.world import DEPLOYMENTS, new_world
from tests.sandbox.cache import CHECKOUT

# Only the old CLI gets the step Anchor.
CLIS = {"program": ("3.277", "3.125")}


def deployed(name):
    record = defaultdict(set)
    for cli in CLIS.get(name, ("3.277",)):
        with (
            tempfile.TemporaryDirectory(prefix="flux-record-") as folder,
            new_world(Path(folder).resolve(), name) as world,
        ):
            deployment = DEPLOYMENTS[name](world, CHECKOUT, cli)
            deployment.up()
            for subject, facts in stored_by(deployment, world).items():
                record[subject] |= facts
    return record


def main(names):
    if not set(names) <= set(records.NAMES):
        sys.exit(f"./dev record takes some of: {', '.join(records.NAMES)}.")
    for name in names or records.NAMES:
        print(f"Recording {name}", flush=True)
        record = public_api() if name == "api" else deployed(name)
        for fact in records.lost(records.read(name), record):
            print(f"  lost: {fact}")
        records.write(name, record)


if __name__ == "__main__":
    main(sys.argv[1:])
