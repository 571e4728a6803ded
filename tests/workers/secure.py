"""A certificate authority, and a RabbitMQ node with its own folder, name and loopback ports."""

import shutil
import socket
import subprocess
from contextlib import suppress

from workers.cluster import PASSWORD, free_port, until

# Debian's command of that name runs the system's node, as another user.
RABBITMQ = shutil.which("/usr/lib/rabbitmq/bin/rabbitmq-server")
# One scheduler, which does not spin while it waits.
_ERLANG = "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none"
_ERLANG += " -kernel inet_dist_use_interface {127,0,0,1}"


def make_certificates(folder):
    """The broker's is for `localhost`, and so not for 127.0.0.1."""

    def make(name, *options):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes")
        files = ("-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem")
        command = ("openssl", "req", "-x509", *key, *files, *options)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=keyCertSign")
    names = ("-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE")
    make("broker", "-CA", "ca.pem", "-CAkey", "ca.key", *names)


def start_rabbitmq(cluster, certificates):
    """Give its process, its plain port and its TLS port."""
    folder = cluster.folder
    plain, secure, names, peers = (free_port() for _ in range(4))
    (folder / "plugins").write_text("[].")
    (folder / "env").touch()
    (folder / "rabbitmq.conf").write_text(f"""
listeners.tcp.1 = 127.0.0.1:{plain}
listeners.ssl.1 = 127.0.0.1:{secure}
ssl_options.cacertfile = {certificates}/ca.pem
ssl_options.certfile = {certificates}/broker.pem
ssl_options.keyfile = {certificates}/broker.key
default_user = kgwf
default_pass = {PASSWORD}
max_message_size = {16 * 2**20}
""")  # that size is the default from RabbitMQ 4 on
    cluster.spawn("epmd", "-address", "127.0.0.1", "-port", names)
    node = cluster.spawn(
        RABBITMQ,
        HOME=str(folder),
        ERL_EPMD_ADDRESS="127.0.0.1",
        ERL_EPMD_PORT=str(names),
        RABBITMQ_NODENAME=f"kgwf{plain}@localhost",
        RABBITMQ_DIST_PORT=str(peers),
        RABBITMQ_CONF_ENV_FILE=f"{folder}/env",
        RABBITMQ_CONFIG_FILE=f"{folder}/rabbitmq.conf",
        RABBITMQ_ENABLED_PLUGINS_FILE=f"{folder}/plugins",
        RABBITMQ_MNESIA_BASE=f"{folder}/data",
        RABBITMQ_LOG_BASE=f"{folder}/logs",
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=_ERLANG,
    )

    def listens(port):
        assert node.poll() is None, cluster.log
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    until(lambda: listens(plain) and listens(secure), 120)
    return node, plain, secure
