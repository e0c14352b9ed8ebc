"""Checks what the nodes of Ray's launcher are given. No Ray process runs."""

from podscale.provider import Provider
from podscale.ray import _config


def types_with(**node_config):
    return {"w": {"role": "worker", "node_config": {"image": "x", **node_config}}}


def test_a_node_gets_a_token_unless_it_has_its_own():
    with Provider("c") as provider:
        for env, expected in [
            ({}, ("", "PODSCALE_TOKEN")),
            ({"RAY_AUTH_MODE": "token"}, ("RAY_AUTH_TOKEN", "")),
            ({"RAY_AUTH_TOKEN_PATH": "/token"}, ("", "")),
        ]:
            (template,) = _config.templates(provider, types_with(env=env))
            assert (template.process.token_env, template.process.optional_token_env) == expected


def test_the_accelerator_type_comes_from_the_selector():
    types = types_with(gpu=1, node_selector={"cloud.google.com/gke-accelerator": "nvidia-l4"})
    config = {"available_node_types": {"w": {"resources": {}}}}
    with Provider("c") as provider:
        _config.fill_resources(config, _config.inspect(provider, types))
    assert config["available_node_types"]["w"]["resources"] == {"CPU": 1, "GPU": 1, "accelerator_type:L4": 1}
