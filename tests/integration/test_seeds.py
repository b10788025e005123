import json

import pytest

from flux_components import ClusterError
from flux_components.bootstrap.seeds import create_missing
from flux_components.model.connection import Connection
from flux_components.model.objects import Ref
from flux_components.model.publishing import SeedRecord
from flux_components.run.run import Run
from tests.e2e import story


def test_the_refusal_of_a_seed_is_quoted_only_if_no_secret_went_into_it(api_server):
    invalid = story.config_map("settings")
    invalid["metadata"]["labels"] = {"login": "pa55 word"}
    for has_secrets in (False, True):
        record = SeedRecord(
            connection=Connection(kubeconfig=str(api_server.kubeconfig)),
            cluster=story.uid(api_server.get("Namespace", "kube-system")),
            root=Ref.of(story.kustomization("flux-system", ".")),
            objects=json.dumps([invalid]),
            has_secrets=has_secrets,
        )
        with pytest.raises(ClusterError, match="settings") as caught:
            create_missing(Run(), record)
        assert ("pa55 word" in str(caught.value)) != has_secrets
