"""The switches with which a test has the stand-in node play a slow cluster."""

import re
import threading
from dataclasses import dataclass, field

# Where controller-runtime reads the namespace for its Lease. No flag of Flux's changes that.
NAMESPACE_FILE = b"/var/run/secrets/kubernetes.io/serviceaccount/namespace"
LOCAL_NAMESPACE_FILE = "namespace".rjust(len(NAMESPACE_FILE), "_")
_COPYING = threading.Lock()


@dataclass
class Slowness:
    failing_pulls: set = field(default_factory=set)
    """No pod starts while its image's name holds one of these."""
    elects_leaders: bool = False
    """Controllers that start from now on take their Leases, as in a real cluster."""
    kills_pods: bool = False
    """A pod that ends gets no time to give its Lease up, as on a node that is lost."""

    def why_not_pulled(self, image):
        """A container's waiting state, in the kubelet's words, or None."""
        if re.search(r"[A-Z\s]", re.split("[:@]", image.partition("/")[2])[0]):
            return {"reason": "InvalidImageName", "message": f'couldn\'t parse image name "{image}"'}
        if any(part in image for part in tuple(self.failing_pulls)):
            return {"reason": "ErrImagePull", "message": f'failed to pull image "{image}": 503 Service Unavailable'}
        return None


def electing_copy(program, folder):
    """The sandbox's own build, but reading its namespace from its working directory, as there is no mount for it."""
    copy = folder / f"electing-{program.name}"
    with _COPYING:
        if not copy.exists():
            copy.write_bytes(program.read_bytes().replace(NAMESPACE_FILE, LOCAL_NAMESPACE_FILE.encode()))
            copy.chmod(0o755)
    return copy
