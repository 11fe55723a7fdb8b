"""Renders the Helm chart."""

import subprocess
from typing import Any

import yaml

from support.containers import ROOT

CHART = ROOT / "docker/helm/cuckood"


def helm(*words: object, values: object = None) -> subprocess.CompletedProcess[str]:
    more = [] if values is None else ["--values=-"]
    return subprocess.run(["helm", *map(str, words), *more], input=yaml.safe_dump(values),
                          text=True, capture_output=True)


def render(release: str = "cache", **values: object) -> list[Any]:
    run = helm("template", release, CHART, values=values)
    if run.returncode != 0:
        raise ValueError(run.stderr)
    return [each for each in yaml.safe_load_all(run.stdout) if each]


def of_kind(objects: list[Any], kind: str) -> list[Any]:
    return [each for each in objects if each["kind"] == kind]
