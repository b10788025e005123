"""`./dev demo`: runs examples/bootstrap_git in a sandbox, and shows that neither an edit nor destroy loses anything."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import data

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/bootstrap_git"
GREETING = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: greeting, namespace: default}
data:
  message: Hello from Git, ${cluster_name}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-${cluster_name}
  namespace: default
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
# The sandbox's own builds cause the warnings, and without a terminal Pulumi prints each step twice.
NOISE = re.compile(
    r"from \$PATH at|is expected to have version|^@ |ing \(0s\)|^Diagnostics:|Stack .*(:|warnings?|running) *$"
)
LOG = ("log", "--oneline", "--name-only")
VERSIONS = "custom-columns=KIND:.kind,NAME:.metadata.name,UID:.metadata.uid,VERSION:.metadata.resourceVersion"


def heading(text):
    bold, plain = ("\033[1m", "\033[0m") if sys.stdout.isatty() else ("", "")
    print(f"\n{bold}== {text}{plain}", flush=True)


def run(*command, shown=None, quiet=False, fails=False):
    """Show the command, run it, and return what it printed."""
    if not quiet:
        print(f"$ {shown or shlex.join(command)}", flush=True)
    lines = []
    with subprocess.Popen(
        ["timeout", "300", *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        for line in child.stdout:
            is_repeated = line in lines
            lines.append(line)
            if not quiet and line.strip() and not is_repeated and not NOISE.search(line):
                print(f"  {line.rstrip()}", flush=True)
    if bool(child.returncode) != fails:
        sys.exit(f"{''.join(lines)}\nThe demo stops: {command[0]} ended with {child.returncode}.")
    return "".join(lines)


def confirm(is_true, claim):
    if not is_true:
        sys.exit(f"The demo stops, because this is not so: {claim}")
    print(f"-> {claim}", flush=True)


def push_greeting():
    Path("repository/apps").mkdir(parents=True)
    Path("repository/apps/greeting.yaml").write_text(GREETING)
    git = ("git", "-C", "repository", "-c", "user.name=Demo", "-c", "user.email=demo@example.test")
    for arguments in (("init",), ("add", "."), ("commit", "-m", "Greet")):
        run(*git, *arguments, quiet=True)
    run(*git, "push", os.environ["SANDBOX_GIT_DIR"], "HEAD:refs/heads/main", quiet=True)
    run("cat", "repository/apps/greeting.yaml")


def make_by_hand():
    run("kubectl", "create", "namespace", "platform")
    shutil.copy(os.environ["SANDBOX_GIT_KEY"], "identity")
    shutil.copy(os.environ["SANDBOX_GIT_KNOWN_HOSTS"], "known_hosts")
    files = ("--from-file=identity", "--from-file=known_hosts")
    run("kubectl", "-n", "platform", "create", "secret", "generic", "git-auth", *files)


def show_what_was_made_by_hand():
    command = ("kubectl", "-n", "platform", "get", "namespace/platform", "secret/git-auth")
    return run(*command, "-o", VERSIONS, shown=f"{shlex.join(command)} -o custom-columns=...")


def show_greeting():
    message = run("kubectl", "get", "configmap", "greeting", "-o", "jsonpath={.data.message}")
    return message == "Hello from Git, demo"


def show_history():
    return run("git", "-C", os.environ["SANDBOX_GIT_DIR"], *LOG, shown=shlex.join(["git", *LOG]))


def main():
    os.environ["PULUMI_SKIP_CONFIRMATIONS"] = "true"
    heading("1. A Git repository holds a ConfigMap and a volume claim")
    push_greeting()

    heading("2. You already have a namespace and a Git credential, made by hand")
    make_by_hand()
    before = show_what_was_made_by_hand()

    heading("3. The Pulumi program bootstraps Flux from that repository, and uses both as Existing")
    run("pulumi", "stack", "init", "demo", quiet=True)
    run("pulumi", "config", "set", "url", os.environ["SANDBOX_GIT_URL"], quiet=True)
    for key, variable in (("pushKey", "SANDBOX_GIT_KEY"), ("knownHosts", "SANDBOX_GIT_KNOWN_HOSTS")):
        run("pulumi", "config", "set", "--secret", key, "--", Path(os.environ[variable]).read_text(), quiet=True)
    if not (data.distribution() / "flux/v2.9.4").is_dir():
        run("pulumi", "config", "set", "version", "2.8.8", quiet=True)
    _, _how_to_run_it, program = Path("__main__.py").read_text().split('"""', 2)
    print(program.lstrip(), flush=True)

    heading("4. The preview lists everything that will be made, what will be committed, and what Flux will then do")
    run("pulumi", "preview")

    heading("5. Up commits and installs Flux, and ends once Flux has applied the repository")
    run("pulumi", "up", "--skip-preview")
    confirm(show_greeting(), "Flux delivered the ConfigMap, with our variable filled in.")
    history = show_history()

    heading("6. Another value of the variable would rename the volume claim, so the forecast refuses it")
    run("pulumi", "config", "set", "clusterName", "prod")
    refusal = run("pulumi", "preview", fails=True)
    confirm('allow_prune=["PersistentVolumeClaim/default/data-demo"]' in refusal, "Flux would have deleted the data.")
    run("pulumi", "config", "rm", "clusterName", quiet=True)

    heading("7. Destroy removes Flux, and nothing else")
    run("pulumi", "destroy", "--skip-preview")
    left = run("kubectl", "-n", "platform", "get", "customresourcedefinitions,deployments")
    confirm("No resources found" in left, "Flux is gone.")
    confirm(show_what_was_made_by_hand() == before, "Same UIDs and versions: nothing ever wrote to these two.")
    confirm(show_greeting(), "What Flux delivered is still there.")
    confirm(run("git", "-C", os.environ["SANDBOX_GIT_DIR"], *LOG, quiet=True) == history, "Git is as it was.")

    heading("8. Up works again")
    print("$ pulumi up --skip-preview", flush=True)
    run("pulumi", "up", "--skip-preview", quiet=True)
    status = run("kubectl", "-n", "platform", "get", "kustomizations")
    confirm("Applied revision" in status, "Flux is back. To try things yourself, run ./dev sandbox.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="flux-demo-") as folder:
        os.chdir(shutil.copytree(EXAMPLE, Path(folder) / "program"))
        main()
