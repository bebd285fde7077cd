"""Who may reach a cluster, and what is said of one that is missing or unfit."""

import http.client
import re
import shutil
import socket
import ssl
from contextlib import closing, nullcontext
from importlib import import_module
from pathlib import Path

import psutil
import pytest
from daemons import LOOPBACK, PATIENCE, wait_until
from distributed import Client, Security
from distributed.utils import key_split
from jobs import Namespace, family, succeeds

import segvox.pipeline
from segvox.cluster.errors import ClusterError, InputError
from segvox.cluster.workers import pool, remote
from segvox.cluster.workers.local import local_cluster


def listening(process):
    connections = [found for each in family(process) for found in each.net_connections("inet")]
    return [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]


def status_of_page(port, page):
    """None if the port does not speak HTTP."""
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=20)
    try:
        connection.request("GET", page)
        return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def test_a_default_run_listens_on_loopback_and_refuses_clients_without_its_keys(job, daemons):
    job.hold()
    run = daemons.segvox(*job.arguments("--workers", 2))
    job.wait_for(run)
    addresses = listening(run)
    assert {each.ip for each in addresses} == {LOOPBACK}
    pages = ("/", "/json/identity.json", "/info/main/workers.html", "/api/v1", "/metrics")
    answers = {each.port: {status_of_page(each.port, p) for p in pages} for each in addresses}
    assert {status for found in answers.values() for status in found} == {None, 404}
    for port in (port for port, found in answers.items() if found == {None}):
        for scheme, security in (("tcp", None), ("tls", Security.temporary())):
            with pytest.raises(OSError):
                Client(f"{scheme}://{LOOPBACK}:{port}", security=security, timeout=0.3)
        assert not answers_a_client_that_shows_no_certificate(port)
    job.release()
    succeeds(run)
    assert job.scores_are_right()


def answers_a_client_that_shows_no_certificate(port):
    """Unlike Dask's client, this one does not mind whom it talks to. A server greets first."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with context.wrap_socket(socket.create_connection((LOOPBACK, port), 20)) as connection:
            return bool(connection.recv(1))
    except (ssl.SSLError, ConnectionError):
        return False


@pytest.mark.slow
def test_the_dashboard_is_served_when_asked_for(job, daemons):
    pytest.importorskip("bokeh")
    job.hold()
    run = daemons.segvox(*job.arguments("--dashboard"))
    job.wait_for(run)
    port = int(re.search(rf"Dashboard: http://{LOOPBACK}:(\d+)/status", run.output)[1])
    assert status_of_page(port, "/status") == 200
    assert status_of_page(port, "/api/v1") == 404
    assert {each.ip for each in listening(run)} == {LOOPBACK}


def test_the_scheduler_holds_a_window_of_tasks_named_for_their_stage():
    with local_cluster(2) as client:
        tasks, sizes, names = client.cluster.scheduler.tasks, [], set()
        given = remote.RemotePool(lambda: nullcontext(client))
        with closing(given):
            for _ in given.map("ratio-t", abs, range(300)):
                sizes.append(len(tasks))
                names |= {key_split(key) for key in [*tasks]}
    assert len(sizes) == 300 and max(sizes) <= 2 * pool.USUAL_WINDOW
    assert names == {"ratio-t"}


def test_the_window_follows_the_threads():
    taken = []
    with closing(pool.DaskPool(lambda: local_cluster(40))) as wide:
        next(wide.map("wide", abs, (taken.append(n) or n for n in range(1000))))
    assert len(taken) == 40 * pool.TASKS_PER_THREAD


def test_the_python_twin_leaves_a_given_client_open(job):
    with local_cluster(1) as client:
        segvox.pipeline.run("sgmm", job.corpus, job.out, client, settings={"seed.states": 16})
        assert client.submit(abs, -1).result() == 1
    assert job.scores_are_right()


def test_an_unreachable_scheduler_is_reported(job, monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        with pytest.raises(ClusterError, match="cannot connect to the scheduler at tcp://127"):
            job.run(scheduler=f"tcp://{LOOPBACK}:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"scheduler": f"tls://{LOOPBACK}:1"}, "needs keys"),
        ({"scheduler": "nonsense://here"}, "Give one like"),
        ({"scheduler": f"{LOOPBACK}:1", "workers": 2}, "only one of"),
        ({"cluster": Path("absent.yaml")}, "No such file"),
    ],
)
def test_a_wrong_place_is_refused(job, place, message):
    with pytest.raises(InputError, match=message):
        job.run(**place)


@pytest.mark.slow
def test_no_workers_and_each_kind_of_unfit_worker_are_named_before_any_work(job, daemons, tmp_path):
    daemons.scheduler()
    with pytest.raises(ClusterError, match=r"no workers.*dask worker tcp://"):
        job.run(scheduler=daemons.address, wait=0.5)
    edited, absent = tmp_path / "edited" / "segvox", tmp_path / "absent"
    for room in ("cluster", "kernels", "stages"):
        shutil.copytree(Path(import_module(f"segvox.{room}").__file__).parent, edited / room)
    (edited / "kernels" / "more.py").touch()
    absent.mkdir()
    (absent / "segvox.py").write_text("raise ModuleNotFoundError('No module named segvox')")
    workers = [daemons.worker("--name", "fit")]
    workers += [
        daemons.worker("--name", p.name, PYTHONPATH=str(p)) for p in (edited.parent, absent)
    ]
    for name, folder in (("deaf", job.corpus), ("apart", job.out)):
        machine = Namespace(daemons, "--mount")
        machine.cover(folder)
        workers.append(daemons.worker("--name", name, prefix=machine.prefix))
    for worker in workers:
        worker.wait_to_say("Registered to")
    with pytest.raises(ClusterError) as caught:
        job.run(scheduler=daemons.address)
    faults = dict(re.findall(r"^worker (\w+) \(tcp://\S+\): (.*)", str(caught.value), re.MULTILINE))
    assert faults.keys() == {"edited", "absent", "deaf", "apart"}
    assert "segvox source" in faults["edited"] and "same environment" in faults["absent"]
    assert "read the audio" in faults["deaf"] and "does not see the store" in faults["apart"]
    assert [result_group.name for result_group in job.out.glob("store.zarr/*/")] == ["runs"]

    for worker in workers:
        worker.end()
    run = job.start(scheduler=daemons.address)
    wait_until(lambda: (job.out / "run.log").read_text().count("No workers:") == 2)
    daemons.worker("--name", "late", PYTHONPATH=str(edited.parent))
    with pytest.raises(ClusterError, match=r"worker late .*segvox source"):
        run.result(PATIENCE)


@pytest.mark.slow
def test_a_run_across_network_namespaces_with_tls(job, daemons, tmp_path):
    head, node = Namespace(daemons), Namespace(daemons)
    head.run("ip", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", node.pid)
    for side, address in ((head, "192.0.2.1/24"), (node, "192.0.2.2/24")):
        side.run("sh", "-c", f"ip address add {address} dev wire && ip link set wire up")
    security, certificate, key = Security.temporary(), tmp_path / "cert.pem", tmp_path / "key.pem"
    certificate.write_text(security.tls_client_cert)
    key.write_text(security.tls_client_key)
    keys = ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]
    daemons.scheduler(*keys, host="192.0.2.1", prefix=head.prefix)
    assert daemons.address.startswith("tls://192.0.2.1:")
    daemons.worker(*keys, host="192.0.2.2", prefix=node.prefix)
    arguments = job.arguments("--scheduler", daemons.address, *keys)
    succeeds(daemons.segvox(*arguments, prefix=node.prefix))
    assert job.scores_are_right()
