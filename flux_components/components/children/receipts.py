"""Tells the program whether a step was checked in this run, and what it saw.

A step that `--target` leaves out answers with its old outputs, just as an unchanged one does. So a step that is
checked writes a file, whose name the program has chosen.
"""

import json
import secrets
import tempfile
from pathlib import Path

import pulumi

from flux_components.model.stored import Props, inputs
from flux_components.program import Program


class Receipt:
    def __init__(self) -> None:
        self._file = Path(tempfile.gettempdir(), f"flux-components-receipt-{secrets.token_hex(16)}")
        self._is_mocked = Program.current().is_mocked

    @property
    def inputs(self) -> Props:
        return {} if self._is_mocked else inputs(receipt=str(self._file))

    def of(self, step: pulumi.Resource) -> pulumi.Output[Props | None]:
        """None if the step was not checked. The result depends on no resource."""
        return pulumi.Output.from_input(self._read(step))

    async def _read(self, step: pulumi.Resource) -> Props | None:
        try:
            await step.urn.future()
            return {} if self._is_mocked else dict(json.loads(self._file.read_bytes()))
        except FileNotFoundError:
            return None
        finally:
            self._file.unlink(missing_ok=True)
