from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from cmape import catalogue
from cmape.service.metrics import Metrics

DOCS = Path(__file__).parents[2] / "docs" / "metrics.md"


def row(name, type, labels, help):
    return f"| `{name}` | {type} | {', '.join(f'`{label}`' for label in labels)} | {help} |".replace("  ", " ")


def declared():
    for metric in vars(Metrics()).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + "_total" * (family.type == "counter")
            yield row(name, family.type, metric._labelnames, family.documentation)
    for app in sorted(catalogue.installed("apps")):
        for gauge in catalogue.plugin("apps", app).gauges:
            yield row(f"cmape_{gauge.name}", "gauge", gauge.labels, gauge.help)


def test_the_docs_list_exactly_the_declared_metrics():
    assert [line for line in DOCS.read_text().splitlines() if line.startswith("| `cmape_")] == list(declared())
