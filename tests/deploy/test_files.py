"""The deployment files, read by the tools that they are for."""

import json
import os
import re
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer.main
import yaml

from cuspid_cli.main import app
from cuspid_station.settings import StationSettings
from running import tool

DEPLOY = Path(__file__).parents[2] / "deploy"


def parsed(arguments):
    """The settings that `cuspid` takes from these arguments."""
    name, *options = arguments
    return typer.main.get_command(app).commands[name].make_context(name, options).params


@pytest.mark.parametrize("gpu", [False, True])
def test_compose(gpu):
    files = ["compose.yaml", "compose.gpu.yaml"][: 1 + gpu]
    given = {"CUSPID_HOST": "box", "GRAFANA_PASSWORD": "x", "COMPOSE_FILE": ":".join(files)}
    said = tool("docker-compose", "config", "--format=json", cwd=DEPLOY, env=os.environ | given)

    services = json.loads(said)["services"]
    server = services["server"]
    assert all(each["read_only"] and each["restart"] for each in services.values())
    assert int(server["shm_size"]) >= 2**30
    assert ("deploy" in server) == gpu
    assert str(parsed(server["command"])["tls"]) == server["volumes"][0]["target"]
    ports = [port for each in services.values() for port in each["ports"]]
    assert [port["target"] for port in ports if port.get("host_ip") != "127.0.0.1"] == [8001]
    (default,) = re.findall(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)
    assert json.loads(default) == server["command"]


@pytest.mark.parametrize("scaled", [False, True])
def test_helm(scaled, tmp_path):
    values = "image=cuspid" + scaled * ",autoscaling.prometheus=http://p,target=cpu,cacheClaim=c"
    tool("helm", "lint", "--strict", DEPLOY / "helm", "--set", values)
    said = tool("helm", "template", "x", DEPLOY / "helm", "--set", values)

    specs = {each["kind"]: each["spec"] for each in yaml.safe_load_all(said) if each}
    pod = specs["Deployment"]["template"]["spec"]
    (server,) = pod["containers"]
    assert parsed(server["args"])["target"] == ("cpu" if scaled else "tensorrt")
    assert ("nvidia.com/gpu" in server["resources"]["limits"]) != scaled
    assert {v["name"] for v in server["volumeMounts"]} == {v["name"] for v in pod["volumes"]}
    assert ("replicas" in specs["Deployment"]) != ("ScaledObject" in specs)
    if scaled:
        check_queries([specs["ScaledObject"]["triggers"][0]["metadata"]["query"]], tmp_path)


def test_systemd(tmp_path):
    for unit in DEPLOY.glob("systemd/*.service"):
        text = unit.read_text().replace("/opt/cuspid/bin/cuspid", sys.executable)
        (tmp_path / unit.name).write_text(text)
        command = re.search("ExecStart=(.*)", text)[1].replace("/etc/cuspid", str(unit.parent))
        assert parsed(command.removesuffix("$CUSPID_OPTIONS").split()[1:])

    assert tool("systemd-analyze", "verify", *tmp_path.iterdir()) == ""
    assert StationSettings.load(DEPLOY / "systemd" / "station.toml", {}).server


def test_the_windows_service_gives_options_that_exist():
    given = ElementTree.parse(DEPLOY / "windows" / "cuspid-station.xml").findtext("arguments")
    given = given.partition("cuspid_cli")[2].replace("%BASE%\\", f"{DEPLOY}/systemd/")

    assert Path(parsed(shlex.split(given))["state"]).name == "state"


def check_queries(queries, folder):
    rules = [{"record": f"query{n}", "expr": each} for n, each in enumerate(queries)]
    (folder / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules found" in tool("promtool", "check", "rules", folder / "rules")


def test_prometheus_takes_its_settings_and_the_dashboards_queries(tmp_path):
    tool("promtool", "check", "config", DEPLOY / "monitoring" / "prometheus.yml")
    panels = json.loads((DEPLOY / "monitoring/grafana/dashboard.json").read_text())["panels"]

    check_queries([target["expr"] for each in panels for target in each["targets"]], tmp_path)


ALERTS = {
    # The series, its values in health, and in trouble.
    "CuspidDown": ("cuspid_server_ready", "1x8 0 1", "0x10"),
    "CuspidRestarting": ('cuspid_server_restarts_total{fault="hung"}', "0x5 1x5", "0+1x10"),
    "CuspidWrongAnswer": ('cuspid_server_restarts_total{fault="wrong_answer"}', "0x10", "0x5 1x5"),
    "CuspidReleaseRejected": ("cuspid_server_release_rejected", "0x10", "1x10"),
    "CuspidOverloaded": ('nv_inference_pending_request_count{model="m"}', "0x8 99 99", "99x10"),
    "CuspidCertificateExpiring": (
        "cuspid_certificate_expiry_timestamp_seconds",
        "3e6x10",
        "2e6x10",
    ),
    "CuspidImagesWaiting": ("cuspid_station_longest_wait_seconds", "9x10", "0+60x10"),
    "CuspidImageSetAside": ('cuspid_station_backlog{stage="set_aside"}', "0x10", "1x10"),
    "CuspidStationFault": ('cuspid_station_fault{part="pacs"}', "_x8 1 1", "1x10"),
    "CuspidDiskLow": ("cuspid_station_disk_room_bytes", "9e9x10", "1e9x10"),
}


def test_each_alert_fires_in_trouble_and_not_in_health(tmp_path):
    rules = DEPLOY / "monitoring" / "alerts.yml"
    assert set(re.findall(r"alert: (\w+)", rules.read_text())) == ALERTS.keys()
    cases = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{name}",alertstate="firing"}}) or vector(0)',
                    "eval_time": "10m",
                    "exp_samples": [{"labels": "{}", "value": firing}],
                }
            ],
        }
        for name, (series, *both) in ALERTS.items()
        for firing, values in enumerate(both)
    ]
    (tmp_path / "test").write_text(json.dumps({"rule_files": [str(rules)], "tests": cases}))

    assert "SUCCESS" in tool("promtool", "test", "rules", tmp_path / "test")
